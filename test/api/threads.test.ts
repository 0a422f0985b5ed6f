import { describe, expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import {
  all,
  bash,
  forever,
  gate,
  message,
  ofType,
  REQUEST,
  text,
  typesOf,
} from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { ASK, childrenIn, delegate, doing, lastTold, reportsIn, team } from '../support/team.js';

const cuttle = useDeployment();
const member = (script, params = {}) => cuttle.agent(script, { name: 'worker', ...params });
const followUp = (thread_id, message) => ({ name: 'send_to_agent', input: { thread_id, message } });
const create = (agent, message = 'Work.') => ({ name: 'create_agent', input: { agent, message } });
const tell = (message) => ({ name: 'send_to_parent', input: { message } });
const submit = (result) => ({ name: 'submit_result', input: { result } });
const WAIT = { name: 'wait_for_agents' };
const teamToolsIn = ({ tools }) =>
  tools.map(({ name }) => name).filter((name) => /agent|parent|result/.test(name));
const interrupt = (session_thread_id?) => ({ type: 'user.interrupt', session_thread_id });

test('a delegation shows as messages, and the child has its own context, model and stream', async () => {
  const worker = await member([{ text: 'The report.' }, { text: 'More.' }], { model: 'claude-haiku-4-5' });
  const { conversation, session_id, lead, threads, eventsOf } = await team(cuttle, [worker]);
  const events = await lead(delegate('worker', 'The task.'));
  const [child] = childrenIn(events);
  expect(typesOf(events.filter((event) => JSON.stringify(event).includes(child))).sort()).toEqual([
    'agent.thread_message_received',
    'agent.thread_message_sent',
    'session.thread_created',
    'session.thread_status_idle',
    'session.thread_status_running',
  ]);
  expect(ofType(events, 'agent.thread_message_received')).toMatchObject([
    { from_agent_name: 'worker', content: text('The report.') },
  ]);
  expect(ofType(events, 'agent.tool_use')).toEqual([]);
  expect(events).toEqual(await conversation.history());
  expect(lastTold(conversation.requests().at(-1))).toMatch(/"worker".*not from the user.*The report/s);
  expect(worker.requests()).toMatchObject([
    { model: 'claude-haiku-4-5', messages: [{ content: text('The task.') }] },
  ]);
  expect([teamToolsIn(conversation.requests()[0]), teamToolsIn(worker.requests()[0])]).toEqual([
    ['list_agents', 'create_agent', 'send_to_agent', 'wait_for_agents'],
    ['send_to_parent', 'submit_result'],
  ]);
  expect(typesOf(await eventsOf(child))).toEqual([
    'session.thread_status_running',
    'agent.thread_message_received',
    ...REQUEST('agent.message'),
    'agent.thread_message_sent',
    'session.thread_status_idle',
  ]);

  const [primary, listed] = await threads({ limit: 1 });
  expect([primary.parent_thread_id, await eventsOf(primary.id)]).toEqual([null, events]);
  expect(listed).toMatchObject({
    id: child,
    parent_thread_id: primary.id,
    status: 'idle',
    agent: { id: worker.id },
  });
  expect((await conversation.retrieve()).usage.output_tokens).toBe(
    primary.usage.output_tokens + listed.usage.output_tokens,
  );

  const routes = cuttle.beta.sessions.threads;
  const stream = await routes.events.stream(child, { session_id, event_deltas: ['agent.message'] });
  expect(reportsIn(await lead(followUp(child, 'Again.')))).toEqual(['More.']);
  expect(worker.requests()[1].messages).toHaveLength(3);
  const archived = await routes.archive(child, { session_id });
  expect(archived).toMatchObject({ status: 'terminated', archived_at: expect.any(String) });
  expect(typesOf(await all(stream)).slice(-3)).toEqual([
    'agent.thread_message_sent',
    'session.thread_status_idle',
    'session.thread_status_terminated',
  ]);
  expect([await routes.retrieve(child, { session_id })]).toEqual(await threads({ statuses: ['terminated'] }));
  await expectRefusal(conversation.send(interrupt(child)), 400, 'terminated');
  await expectRefusal(routes.retrieve('sthr_missing', { session_id }), 404, 'No thread');
  await expectRefusal(routes.archive(primary.id, { session_id }), 400, 'primary');
});

test('25 children run at once, each reports once, and a 26th is refused', async () => {
  const together = gate();
  let arrived = 0;
  const worker = await member(async (request) => {
    if (++arrived === 25) together.open();
    await together.opened;
    return { text: lastTold(request) };
  });
  const { lead, results } = await team(cuttle, [worker]);
  const tasks = Array.from({ length: 26 }, (_, index) => `Task ${index}.`);
  const events = await lead(...tasks.map((task) => delegate('worker', task)));
  expect(reportsIn(events).sort()).toEqual(tasks.slice(0, 25).sort());
  expect((await results()).at(-1)).toContain('at most 25');
});

test('threads share files and not shells, and a report waits for an open call', async () => {
  const worker = await member(
    doing(bash('until [ -e begun ]; do sleep 0.02; done; echo "[$MINE]"; touch done')),
  );
  const { conversation, plan, threads } = await team(cuttle, [worker]);
  plan(delegate('worker'), bash('MINE=1; touch begun; until [ -e done ]; do sleep 0.02; done'), {
    name: 'list_agents',
  });
  const types = typesOf(await conversation.turn('Go.'));
  expect(types.indexOf('agent.thread_message_received')).toBeGreaterThan(types.indexOf('agent.tool_result'));
  expect(reportsIn(await conversation.history())).toEqual(['[]']);
  expect(await threads()).toHaveLength(2);
});

test('a child sees only the hands that it is passed', async () => {
  const worker = await member(doing(bash('cat file'), bash('ls', { hand: 'main' })));
  const { session_id, conversation, lead } = await team(cuttle, [worker]);
  const { environment_id } = await conversation.retrieve();
  await cuttle.client.post(`/v1/sessions/${session_id}/hands`, { body: { name: 'build', environment_id } });
  await lead(bash('echo built > file', { hand: 'build' }));
  const [report] = reportsIn(await lead(delegate('worker', 'Review.', { hands: ['build'] })));
  expect(report).toMatch(/^built\s+There is no hand named "main". There are: build.$/);
});

test('a child that is passed a hand as it works is offered it with its next request', async () => {
  const [asked, passed] = [gate(), gate()];
  const offered = [];
  const worker = await member(async ({ tools }) => {
    offered.push(tools.some(({ name }) => name === 'bash'));
    asked.open();
    await passed.opened;
    return offered.length === 1 ? { calls: [tell('Working.')] } : { text: 'Done.' };
  });
  const lead = [
    () => ({ calls: [delegate('worker', 'Work.', { hands: [] })] }),
    async (request) => {
      await asked.opened;
      const { thread_id } = JSON.parse(lastTold(request));
      return { calls: [{ name: 'send_to_agent', input: { thread_id, message: 'Here.', hands: ['main'] } }] };
    },
    () => {
      passed.open();
      return { text: 'Passed.' };
    },
  ];
  const conversation = await cuttle.converse((request) => lead.shift()?.(request) ?? { text: 'Noted.' }, {
    multiagent: { type: 'coordinator', agents: [worker.id] },
  });
  await conversation.turn('Go.');
  expect(offered.slice(0, 2)).toEqual([false, true]);
});

test('a wrong call starts nothing, and says why', async () => {
  const roster = [await member([], { description: 'Works.' }), await member([], { name: 'other' })];
  const { lead, results, threads } = await team(cuttle, roster);
  await lead(
    create('nobody'),
    delegate('worker', ''),
    followUp('sthr_x', 'Hi.'),
    delegate('worker', 'Hi.', { hands: ['x'] }),
    { name: 'list_agents' },
  );
  expect(await results()).toEqual([
    expect.stringContaining('There are: worker'),
    expect.stringContaining('message: Required'),
    expect.stringContaining('No open thread'),
    expect.stringContaining('no hand named "x"'),
    '{"agents":[{"name":"worker","description":"Works."},{"name":"other","description":null}],"threads":[]}',
  ]);
  expect(await threads()).toHaveLength(1);
});

test('any name starts the only agent of a roster', async () => {
  const { lead } = await team(cuttle, [await member([{ text: 'Found.' }])]);
  expect(ofType(await lead(create('researcher-1')), 'agent.thread_message_received')).toMatchObject([
    { from_agent_name: 'worker', content: text('Found.') },
  ]);
});

describe('wait_for_agents', () => {
  test('asks the model nothing until a report has come, and lets the calls beside it finish', async () => {
    const held = gate();
    const worker = await member(() => held.opened.then(() => ({ text: 'The report.' })));
    const { conversation, plan } = await team(cuttle, [worker]);
    plan(create('worker'), WAIT, bash('echo beside'));
    await conversation.send(message('Go.'));
    await conversation.until('session.thread_status_idle');
    expect([conversation.requests().length, (await conversation.retrieve()).status]).toEqual([1, 'running']);
    held.open();
    await conversation.until();
    expect(conversation.requests()).toHaveLength(2);
    expect(lastTold(conversation.requests()[1])).toMatch(/wait began: "worker".*beside.*The report/s);
  });

  test('leaves the session idle if the child is interrupted, until the user speaks', async () => {
    const { conversation, plan, lead } = await team(cuttle, [await member(forever)]);
    plan(create('worker'), WAIT);
    await conversation.send(message('Go.'));
    await conversation.send(interrupt(childrenIn(await conversation.until('session.thread_status_idle'))[0]));
    expect((await conversation.until()).at(-1).stop_reason.type).toBe('end_turn');
    expect(conversation.requests()).toHaveLength(1);
    await lead(WAIT);
    expect(lastTold(conversation.requests().at(-1))).toContain('nothing to wait for');
  });

  test('returns at once if no agent is working', async () => {
    const { conversation, lead } = await team(cuttle, [await member([])]);
    await lead(WAIT);
    expect(lastTold(conversation.requests()[1])).toContain('nothing to wait for');
  });

  test("lets the session idle for a child's call, and ends with the report", async () => {
    const { conversation, lead } = await team(cuttle, [
      await member(doing({ name: 'ask' }), { tools: [ASK] }),
    ]);
    const [id] = (await lead(create('worker'), WAIT)).at(-1).stop_reason.event_ids;
    await conversation.send({
      type: 'user.custom_tool_result',
      custom_tool_use_id: id,
      content: text('Yes.'),
    });
    expect([reportsIn(await conversation.until()), conversation.requests().length]).toEqual([['Yes.'], 2]);
  });
});

describe("a child's result", () => {
  test('is what it submits, which ends that turn and no later one', async () => {
    const worker = await member([
      { calls: [submit('')] },
      { text: 'Submitting.', calls: [submit('The findings.')] },
      { text: 'More.' },
    ]);
    const { lead } = await team(cuttle, [worker]);
    const events = await lead(create('worker'), WAIT);
    expect([reportsIn(events), worker.requests().length]).toEqual([['The findings.'], 2]);
    expect(reportsIn(await lead(followUp(childrenIn(events)[0], 'Again.')))).toEqual(['More.']);
  });

  test.each([
    [{ result: { n: 1 } }, '{"n":1}'],
    [{ result: 'pass', why: 'It ran.' }, '{"result":"pass","why":"It ran."}'],
  ])('is JSON if it submits %j', async (input, report) => {
    const { lead } = await team(cuttle, [
      await member([{ calls: [{ name: 'submit_result', input }] }, { text: 'Done.' }]),
    ]);
    expect(reportsIn(await lead(create('worker'), WAIT))).toEqual([report]);
  });

  test('is kept while a call beside it waits for the client', async () => {
    const worker = await member([{ calls: [submit('The findings.'), { name: 'ask' }] }], { tools: [ASK] });
    const { conversation, lead } = await team(cuttle, [worker]);
    const [id] = (await lead(create('worker'))).at(-1).stop_reason.event_ids;
    await conversation.send({ type: 'user.custom_tool_result', custom_tool_use_id: id });
    expect([reportsIn(await conversation.until()), worker.requests().length]).toEqual([['The findings.'], 1]);
  });

  test('that it sends before a closing word reaches the coordinator with that word', async () => {
    const held = gate();
    const worker = await member(async ({ messages }) => {
      await held.opened;
      return messages.length === 1 ? { calls: [tell('The findings.')] } : { text: 'Done.' };
    });
    const { conversation, plan } = await team(cuttle, [worker]);
    plan(create('worker'), WAIT);
    await conversation.send(message('Go.'));
    await conversation.until('session.thread_status_idle');
    held.open();
    expect(reportsIn(await conversation.until())).toEqual(['The findings.', 'Done.']);
    expect(conversation.requests()).toHaveLength(2);
  });

  test.each([
    ['beside it', [{ calls: [tell('Halfway.'), { name: 'ask' }] }]],
    ['after it', [{ calls: [tell('Halfway.')] }, { calls: [{ name: 'ask' }] }]],
  ])('that it sends is read at once if there is another call %s', async (_, steps) => {
    const held = gate();
    const worker = await member(({ messages }) => held.opened.then(() => steps[messages.length >> 1]), {
      tools: [ASK],
    });
    const { conversation, plan } = await team(cuttle, [worker]);
    plan(create('worker'), WAIT);
    await conversation.send(message('Go.'));
    await conversation.until('session.thread_status_idle');
    held.open();
    const events = await conversation.until();
    expect([reportsIn(events), events.at(-1).stop_reason.type]).toEqual([['Halfway.'], 'requires_action']);
  });
});

test('an inline agent has the instructions that it is given', async () => {
  const { system } = await member([{ text: 'Inline.' }]);
  const { lead, threads } = await team(cuttle, [], { multiagent: { type: 'multiagent_20261001' } });
  expect(reportsIn(await lead(delegate('scout', 'Look.', { system })))).toEqual(['Inline.']);
  expect((await threads())[1].agent).toMatchObject({ type: 'inline', name: 'scout', system });
});

test('a child that fails is closed, and tells its coordinator', async () => {
  const { lead, threads } = await team(cuttle, [
    await member([{ error: { status: 402, message: 'No credit' } }]),
  ]);
  const events = await lead(delegate('worker'));
  expect(reportsIn(events)).toEqual([expect.stringContaining('This thread failed')]);
  expect([events.at(-1).stop_reason.type, (await threads())[1].status]).toEqual(['end_turn', 'terminated']);
});

describe("a child's call that needs the client", () => {
  const asking = () =>
    member(doing({ name: 'ask' }, bash('echo ran')), {
      tools: [ASK, { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }],
    });

  test('is cross-posted, and its answer finds its thread', async () => {
    const { conversation, lead, eventsOf } = await team(cuttle, [await asking()]);
    const events = await lead(delegate('worker'));
    const [[child], [custom], [shell]] = [
      childrenIn(events),
      ofType(events, 'agent.custom_tool_use'),
      ofType(events, 'agent.tool_use'),
    ];
    expect([custom.session_thread_id, shell.session_thread_id]).toEqual([child, child]);
    expect(events.at(-1).stop_reason).toEqual({ type: 'requires_action', event_ids: [custom.id, shell.id] });
    expect(ofType(await eventsOf(child), 'agent.custom_tool_use')[0]).not.toHaveProperty('session_thread_id');
    await expectRefusal(conversation.send(message('Hi.')), 400, custom.id);

    const echoes = await conversation.send(
      { type: 'user.custom_tool_result', custom_tool_use_id: custom.id, content: text('answered') },
      { type: 'user.tool_confirmation', tool_use_id: shell.id, result: 'allow', session_thread_id: child },
    );
    expect(echoes).toMatchObject([{ session_thread_id: child }, { session_thread_id: child }]);
    expect(reportsIn(await conversation.until())).toEqual(['answered\nran']);
  });

  test('is closed by an interrupt, with no report', async () => {
    const worker = await asking();
    const { conversation, lead } = await team(cuttle, [worker]);
    const [child] = childrenIn(await lead(delegate('worker')));
    await conversation.send(interrupt(child));
    const events = await conversation.until();
    expect(ofType(events, 'session.thread_status_idle')).toMatchObject([
      { session_thread_id: child, stop_reason: { type: 'end_turn' } },
    ]);
    expect([reportsIn(events), events.at(-1).stop_reason.type, worker.requests().length]).toEqual([
      [],
      'end_turn',
      1,
    ]);
  });
});

test('an interrupt stops the thread that it names, or all', async () => {
  const worker = await member(forever);
  const { conversation, session_id, plan, threads } = await team(cuttle, [worker]);
  plan(delegate('worker'), delegate('worker'), delegate('worker'));
  await conversation.send(message('Go.'));
  const statuses = async () => (await threads()).map(({ status }) => status);
  await expect.poll(statuses).toEqual(['idle', 'running', 'running', 'running']);
  const [, first, second] = await threads();
  await expectRefusal(cuttle.beta.sessions.threads.archive(second.id, { session_id }), 400, 'running');
  await conversation.send(interrupt(first.id));
  await expect.poll(statuses).toEqual(['idle', 'idle', 'running', 'running']);
  await expect
    .poll(() => cuttle.client.get(`/v1/sessions/${session_id}/diagnosis`))
    .toMatchObject({ waiting_on: { part: 'model', session_thread_id: expect.any(String) } });
  await conversation.send(interrupt());
  const events = await conversation.until();
  expect([reportsIn(events), ofType(events, 'user.interrupt').length, await statuses()]).toEqual([
    [],
    2,
    Array(4).fill('idle'),
  ]);
});

test("a child's spending stops every thread at the budget, and raising it resumes them", async () => {
  const limit = (amount) => ({ type: 'limit', max_list_cost: { amount, currency: 'USD' } });
  const worker = await member([
    { calls: [{ name: 'missing' }], usage: { output_tokens: 9000 } },
    { text: 'Finished.' },
  ]);
  const { conversation, session_id, lead, threads } = await team(
    cuttle,
    [worker],
    {},
    { budget: limit('5') },
  );
  expect((await lead(delegate('worker'))).at(-1).stop_reason.type).toBe('budget_reached');
  expect((await threads())[1].usage.list_cost.amount).toBe('9');
  await cuttle.beta.sessions.update(session_id, { budget: limit('50') });
  expect(reportsIn(await conversation.until())).toEqual(['Finished.']);
});
