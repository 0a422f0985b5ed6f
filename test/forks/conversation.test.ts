import { expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { CLOSE, forever, message, ofType, text, typesOf } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { newSkill } from '../support/skills.js';
import { forkOf, logOf, obey, requestFork, run } from './forking.js';

const cuttle = useDeployment();
const lastSent = (conversation) => JSON.stringify(conversation.requests().at(-1).messages);
const wake = ({ client, id }) => client.post(`/v1/sessions/${id}/wake`);

test('a fork has the history, no usage and a record of its origin, and then each goes its own way', async () => {
  const parent = await cuttle.converse(obey, {}, { title: 'Mine', metadata: { team: 'a' } });
  const end = (await parent.turn('One.')).at(-1);
  const fork = await forkOf(parent);
  const [session, original] = [await fork.retrieve(), await parent.retrieve()];
  expect(Object.keys(session)).toEqual(Object.keys(original));
  expect(session).toMatchObject({
    status: 'idle',
    title: 'Mine',
    metadata: { team: 'a' },
    agent: original.agent,
    usage: { input_tokens: 0, output_tokens: 0, active_seconds: 0 },
  });
  expect(await fork.history()).toEqual(await parent.history());
  expect(await logOf(fork, { types: 'session.forked' })).toMatchObject([
    { session_id: parent.id, event_id: end.id },
  ]);
  expect((await wake(fork)).status).toBe('idle');

  await parent.turn('Left.');
  await fork.turn('Right.');
  expect(lastSent(fork)).toMatch(/One.*Right/);
  expect(lastSent(fork)).not.toContain('Left');
  expect(JSON.stringify(await parent.history())).not.toContain('Right');

  const history = await fork.history();
  await fork.open({}, { headers: { 'last-event-id': history[1].id } });
  expect([...(await fork.until()), ...(await fork.until())]).toEqual(history.slice(2));
});

test('a fork at a message waits, and a wake has the model answer it again, once', async () => {
  const parent = await cuttle.converse(() => ({ text: 'An answer.' }));
  const [asked] = ofType(await parent.turn('Well?'), 'user.message');
  const fork = await forkOf(await forkOf(parent, { event_id: asked.id }));
  expect(typesOf(await fork.history()).slice(-4)).toEqual(['user.message', ...CLOSE]);
  expect(parent.requests()).toHaveLength(1);

  await wake(fork);
  expect(ofType(await fork.until(), 'agent.message')).toHaveLength(1);
  expect(parent.requests()[1]).toEqual(parent.requests()[0]);
  expect((await wake(fork)).status).toBe('idle');
});

test('a fork inside a response has all of it, and its calls are closed and never run', async () => {
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const parent = await cuttle.converse(obey, { tools });
  const events = await parent.turn('$ touch never');
  const [use] = ofType(events, 'agent.tool_use');
  for (const { id } of [...ofType(events, 'agent.message'), events.at(-1)]) {
    const fork = await forkOf(parent, { event_id: id });
    const history = await fork.history();
    expect(ofType(history, 'agent.tool_use')).toEqual([use]);
    expect(ofType(history, 'span.model_request_end')).toEqual(ofType(events, 'span.model_request_end'));
    expect(history.at(-1).stop_reason).toEqual({ type: 'end_turn' });

    await fork.send({ type: 'user.tool_confirmation', tool_use_id: use.id, result: 'allow' });
    await wake(fork);
    await fork.until();
    expect(lastSent(fork)).toContain('outcome is unknown');
    expect(await logOf(fork, { types: 'call.started' })).toEqual([]);
  }
});

test('a request in flight, a wait for a retry and waiting input all stay with the parent', async () => {
  const steps = [
    { text: 'Slow', midStream: forever },
    { error: { status: 529, headers: { 'retry-after': '50' } } },
  ];
  const script = () => steps.shift() ?? { text: 'Done.' };
  const parents = [];
  for (const until of ['span.model_request_start', 'session.status_rescheduled']) {
    const parent = await cuttle.converse(script);
    await parent.send(message('First.'));
    await parent.until(until);
    await expect.poll(parent.requests).toHaveLength(1);
    parents.push(parent);
  }
  for (const parent of parents) {
    const [waiting] = await parent.send(message('Waiting.'));
    await expectRefusal(requestFork(parent, { event_id: waiting.id }), 400, 'has not taken up');
    const fork = await forkOf(parent);
    expect(ofType(await fork.history(), 'span.model_request_end')).toHaveLength(1);
    expect(ofType(await fork.turn('Second.'), 'agent.message')).toHaveLength(1);
    expect(lastSent(fork)).not.toContain('Waiting');
    await parent.send({ type: 'user.interrupt' });
  }
});

test('a fork has the title, metadata and tools of its point, unless it is given others', async () => {
  const parent = await cuttle.converse(obey, {}, { title: 'Before', metadata: { at: 'first' } });
  const before = await parent.retrieve();
  const end = (await parent.turn('One.')).at(-1);
  await cuttle.beta.sessions.update(parent.id, {
    title: 'Between',
    metadata: { at: null },
    agent: { tools: [] },
  });
  await cuttle.beta.sessions.update(parent.id, { title: 'After' });
  const [updated] = ofType(await parent.history(), 'session.updated');

  const at = ({ id }, more = {}) => requestFork(parent, { event_id: id, ...more });
  expect(await at(end)).toMatchObject({ title: 'Before', metadata: { at: 'first' }, agent: before.agent });
  expect(await at(updated)).toMatchObject({ title: 'Between', agent: { tools: [] } });
  expect((await at(end, { title: 'Given' })).title).toBe('Given');
  expect((await at(end, { title: null })).title).toBeNull();
  expect((await requestFork(parent)).title).toBe('After');
});

test('a fork of a fork has the agent and skills of its point, though the first session is deleted', async () => {
  const parent = await cuttle.converse(obey, { skills: [await newSkill(cuttle)] }, { title: 'First' });
  const { agent } = await parent.retrieve();
  const early = await run(parent, 'echo early > note');
  await cuttle.beta.sessions.update(parent.id, { title: 'Second' });
  const late = (await parent.turn('Two.')).at(-1);
  const newer = await cuttle.agent(obey, { name: 'newer' });
  const child = await forkOf(parent, { agent: newer.id, title: 'Third' });
  const own = (await child.turn('Three.')).at(-1);
  const grandchild = await forkOf(child);
  await cuttle.beta.sessions.delete(parent.id);

  for (const heir of [child, grandchild]) {
    expect(await requestFork(heir, { event_id: early.id })).toMatchObject({ agent, title: 'First' });
    expect(await requestFork(heir, { event_id: late.id })).toMatchObject({ agent, title: 'Second' });
    expect((await requestFork(heir, { event_id: own.id })).agent.id).toBe(newer.id);
  }
  const rewound = await forkOf(grandchild, { event_id: late.id });
  expect((await run(rewound, 'cat note; ls skills')).text).toBe('early\nnotes');
});

test('another agent or model carries on, without the thinking of the first', async () => {
  const parent = await cuttle.converse(obey);
  await run(parent, 'echo kept > kept');
  expect(lastSent(parent)).toContain('"thinking"');
  const { id } = (await parent.retrieve()).agent;
  const onOpus = await forkOf(parent, {
    agent: { type: 'agent_with_overrides', id, model: 'claude-opus-5-5' },
  });
  await onOpus.turn('And?');
  expect(parent.requests().at(-1).model).toBe('claude-opus-5-5');
  expect(lastSent(parent)).not.toContain('"thinking"');

  const agent = await cuttle.agent(obey);
  expect((await run(await forkOf(parent, { agent: agent.id }), 'cat kept')).text).toBe('kept');
  expect(lastSent(agent)).toContain('echo kept');
  expect((await cuttle.beta.sessions.list({ agent_id: agent.id })).data).toHaveLength(1);
});

test('a fork after a compaction has the summary, and one before it has what was summarised', async () => {
  const parent = await cuttle.converse(() => ({ text: 'word '.repeat(1000) }), {
    tools: [],
    metadata: { 'cuttle.context.window': '8000' },
  });
  const first = (await parent.turn('The very first.')).at(-1);
  while (!typesOf(await parent.turn('More.')).includes('agent.thread_context_compacted'));
  await (await forkOf(parent)).turn('After.');
  expect(lastSent(parent)).toContain('The notes.');
  await (await forkOf(parent, { event_id: first.id })).turn('Before.');
  expect(lastSent(parent)).toContain('The very first.');
  expect(lastSent(parent)).not.toContain('The notes.');
});

test('one Idempotency-Key makes one fork, of an empty session too', async () => {
  const parent = await cuttle.converse();
  const twins = await Promise.all(
    [1, 2, 3].map(() => requestFork(parent, {}, { 'idempotency-key': parent.id })),
  );
  expect(new Set(twins.map(({ id }) => id)).size).toBe(1);
  expect((await cuttle.beta.sessions.list({ agent_id: twins[0].agent.id })).data).toHaveLength(2);
});

test('what cannot be forked is refused, with the reason', async () => {
  const [parent, other] = [await cuttle.converse(), await cuttle.converse()];
  const [foreign] = await other.turn('Hello.');
  await parent.send(message('Hello.'), { type: 'system.message', content: text('Be brief.') });
  await parent.until();
  const older = {
    type: 'agent_with_overrides',
    id: (await parent.retrieve()).agent.id,
    model: 'claude-haiku-4-5',
  };

  for (const event_id of [foreign.id, '', 'nul \0'])
    await expectRefusal(requestFork(parent, { event_id }), 400, 'This session has no event');
  await expectRefusal(requestFork(parent, { agent: older }), 400, 'takes no system.message');
  await expectRefusal(requestFork(parent, { agent: 'agent_01none' }), 404, 'agent_01none');
  await expectRefusal(requestFork(parent, { environment_id: 'env_01' }), 400, 'environment_id');
  await cuttle.beta.sessions.delete(other.id);
  await expectRefusal(requestFork(other), 404, other.id);
});

test('a fork has its budget to spend afresh, and needs a price for its model unless it gives that up', async () => {
  const budget = { type: 'limit', max_list_cost: { amount: '10', currency: 'USD' } };
  const parent = await cuttle.converse([{ text: 'Dear.', usage: { output_tokens: 20_000 } }], {}, { budget });
  await parent.turn('Go.');
  expect(await requestFork(parent)).toMatchObject({ budget, usage: { list_cost: { amount: '0' } } });
  const agent = { type: 'agent_with_overrides', id: (await parent.retrieve()).agent.id, model: 'homemade' };
  await expectRefusal(requestFork(parent, { agent }), 400, 'model_not_budgetable');
  expect((await requestFork(parent, { agent, budget: null })).usage).not.toHaveProperty('list_cost');
});
