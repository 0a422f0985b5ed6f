import { describe, expect, test } from 'vitest';
import {
  bash,
  Conversation,
  forever,
  gate,
  message,
  ofType,
  text,
  typesOf,
} from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { ASK, childrenIn, delegate, doing, lastTold } from '../support/team.js';
import { conductor, promptOf, resultsIn, runEventsIn, workflow } from '../support/workflows.js';

const cuttle = useDeployment();
const INTERRUPT = { type: 'user.interrupt' };
const returnedBy = async ({ records }) => JSON.parse((await records('workflow.result')).at(-1).text);

/** A session with a run whose second agent is waiting for its model, until `held` opens. */
async function midRun() {
  const [asked, held] = [gate(), gate()];
  const session = await conductor(cuttle, async (request) => {
    if (promptOf(request) === 'two') {
      asked.open();
      await held.opened;
    }
    return { text: `Did ${promptOf(request)}` };
  });
  session.plan(workflow(`phase('Work'); return [await agent('one'), await agent('two')];`));
  await session.conversation.send(message('Go.'));
  await session.conversation.until('session.thread_status_idle');
  await asked.opened;
  const [{ workflow_run_id }] = await session.records('workflow_run.created');
  return { ...session, held, run_id: workflow_run_id };
}

test('a run goes through its phases, and the agent gets a turn to read what the script returned', async () => {
  const session = await conductor(cuttle);
  const script = `phase('Find');
    const found = await Promise.all(['a', 'b'].map((name) => agent(name, { label: 'finder', system: 'Find.' })));
    phase('Sum');
    return await agent(found.join(' & '));`;
  const phases = ['Find', { name: 'Sum', description: 'd'.repeat(300) }];
  const events = await session.lead(workflow(script, { name: 'n'.repeat(70), phases }));
  expect(runEventsIn(events).join(' ')).toBe(
    'created status_running phase_started phase_ended phase_started phase_ended status_ended',
  );
  const [created] = ofType(events, 'workflow_run.created');
  expect(created).toMatchObject({
    name: 'n'.repeat(64),
    description: null,
    phases: [
      { name: 'Find', description: null },
      { name: 'Sum', description: 'd'.repeat(256) },
    ],
  });
  expect(ofType(events, 'workflow_run.phase_ended').map((end) => end.phase_started_id)).toEqual(
    ofType(events, 'workflow_run.phase_started').map(({ id }) => id),
  );
  expect(resultsIn(events)).toEqual(['completed']);
  expect(typesOf(events).filter((type) => /tool_use|thread_message/.test(type))).toEqual([]);
  expect(session.told()).toMatch(/has completed.*not from the user.*"Did Did a & Did b"/s);

  const { workflow_run_id } = created;
  expect(ofType(events, 'session.thread_created')).toMatchObject(Array(3).fill({ workflow_run_id }));
  const finder = {
    workflow_run_id,
    status: 'terminated',
    agent: { type: 'inline', name: 'finder', system: 'Find.' },
  };
  expect(await session.threads()).toMatchObject([finder, finder, { agent: { system: null } }]);
  expect(await session.records('workflow.script')).toMatchObject([{ workflow_run_id, script }]);
  expect(
    (await session.records('workflow.task')).map((task) => [task.label, task.workflow_run_phase_id]),
  ).toEqual([
    ['finder', created.phases[0].id],
    ['finder', created.phases[0].id],
    [null, created.phases[1].id],
  ]);
});

test('a script can use only the agents of the workflows list, at their own versions', async () => {
  const [worker, other] = [
    await cuttle.agent([{ text: 'Worked.' }], { name: 'worker' }),
    await cuttle.agent(),
  ];
  await cuttle.beta.agents.update(worker.id, { system: 'Later.' });
  const multiagent = {
    type: 'multiagent_20261001',
    subagents: { type: 'enabled', predefined_agents: [other.id, worker.id] },
    workflows: {
      type: 'enabled',
      inline_agents: { type: 'disabled' },
      predefined_agents: [{ type: 'agent', id: worker.id, version: 1 }],
    },
  };
  const session = await conductor(cuttle, undefined, { multiagent });
  await session.lead(
    workflow(`return Promise.all([{ agent: 'worker' }, { agent: 'tester' }, {}, { model: 'x' }]
      .map((options) => agent('Go.', options).catch(String)));`),
  );
  expect(await returnedBy(session)).toEqual([
    'Worked.',
    expect.stringContaining('no agent named "tester". The predefined agents are: "worker"'),
    expect.stringContaining('Inline agents are disabled'),
    expect.stringContaining('options.model: Unknown field'),
  ]);
  expect(await session.threads()).toMatchObject([{ agent: { id: worker.id, version: 1 } }]);
  expect(worker.requests()[0].tools.map(({ name }) => name)).not.toContain('workflow');
});

test('an agent that is listed at two versions has the settings of each, in an import too', async () => {
  const worker = await cuttle.agent(() => ({ text: 'Worked.' }), { name: 'worker' });
  await cuttle.beta.agents.update(worker.id, { metadata: { 'cuttle.context.cache': 'off' } });
  const at = (version) => ({
    type: 'enabled',
    predefined_agents: [{ type: 'agent', id: worker.id, version }],
  });
  const multiagent = { type: 'multiagent_20261001', subagents: at(2), workflows: at(1) };
  const session = await conductor(cuttle, undefined, { multiagent });
  const archive = await (
    await cuttle.client.get(`/v1/sessions/${session.id}/export`).asResponse()
  ).arrayBuffer();
  const { id } = await cuttle.client.post('/v1/sessions/import', { body: Buffer.from(archive) });
  const imported = await new Conversation(cuttle.client, id).open();
  for (const conversation of [session.conversation, imported])
    for (const call of [delegate('worker'), workflow(`await agent('Go.', { agent: 'worker' })`)]) {
      session.plan(call);
      await conversation.turn('Go.');
    }
  await imported.close();
  expect(worker.requests().map((request) => JSON.stringify(request).includes('cache_control'))).toEqual([
    false,
    true,
    false,
    true,
  ]);
});

test('the agent is told what a script printed, and of calls that it did not wait for', async () => {
  const session = await conductor(cuttle);
  await session.lead(
    workflow(`console.log('First:', await agent('a')); console.error(new Error('b')); throw 'Late.'`),
  );
  expect(session.told()).toMatch(/It printed:\nFirst: Did a\nError: b\nLate\./);
  await session.lead(workflow(`async function main() { return (await agent('b')).toUpperCase() }\nmain()`));
  expect(session.told()).toContain('DID B');
  await session.lead(workflow(`agent('a'); return 1`));
  expect(session.told()).toContain('did not wait for 1 of its calls');
});

test('an answer that must be a string is taken whole', async () => {
  const said = ['42', 'See [1].', 'Write:\n```json\n"a"\n```', '"quoted"'];
  const session = await conductor(cuttle, (request) => ({ text: said[promptOf(request)] }));
  await session.lead(
    workflow(`return Promise.all([...'0123'].map((n) => agent(n, { schema: { type: 'string' } })))`),
  );
  expect(await returnedBy(session)).toEqual([...said.slice(0, 3), 'quoted']);
});

test('an answer is asked for again until it fits its schema, and no schema can hang the server', async () => {
  const submit = (result) => ({ calls: [{ name: 'submit_result', input: { result } }] });
  const steps = {
    says: [{ text: '{"n": "one"}' }, { text: 'Here:\n```json\n{"n": 1}\n```' }],
    submits: [submit('{}'), submit({ n: 2 }), { text: 'Done.' }],
    never: Array(4).fill({ text: 'No.' }),
    slow: [{ text: `${'a'.repeat(60)}!` }],
  };
  const told = [];
  const session = await conductor(cuttle, (request) => {
    told.push(lastTold(request));
    return steps[promptOf(request)].shift();
  });
  await session.lead(
    workflow(`const schema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
      const answers = ['says', 'submits', 'never'].map((prompt) => agent(prompt, { schema }).catch(String));
      return Promise.all([...answers, agent('slow', { schema: { pattern: '^(a+)+$' } }).catch(String)]);`),
  );
  expect(await returnedBy(session)).toEqual([
    { n: 1 },
    { n: 2 },
    expect.stringContaining('no usable answer in 4 tries'),
    expect.stringContaining('took more than 3 seconds'),
  ]);
  expect(told).toContainEqual(expect.stringMatching(/^says.*JSON Schema.*"required":\["n"\]/s));
  expect(told).toContainEqual(expect.stringMatching(/#\/n.*integer/));
});

test.each([
  ['return (', 'program_error', 'SyntaxError'],
  [`await agent('a');\nthrow new Error('secret')`, 'program_error', 'secret (line 2)'],
  [
    `const all = []; for (;;) all.push('x'.repeat(1e6) + all.length, new Uint8Array(1e7))`,
    'program_error',
    'memory',
  ],
  [`await Promise.all(Array.from({ length: 1001 }, () => agent('a')))`, 'thread_limit_error', '1,000 agents'],
])('the script %j ends its run with %s, and only the agent is told why', async (script, type, why) => {
  const session = await conductor(cuttle);
  const events = await session.lead(workflow(script));
  expect(runEventsIn(events).slice(-2)).toEqual(['error', 'status_ended']);
  const [{ error }] = ofType(events, 'workflow_run.error');
  expect(ofType(events, 'workflow_run.status_ended')[0].result).toEqual({ type: 'error', error });
  expect(error).toEqual({ type, message: expect.not.stringContaining('secret') });
  expect(session.told()).toContain(why);
});

test('a failed agent is tried once more, on a new thread', async () => {
  let flakes = 0;
  const session = await conductor(cuttle, (request) =>
    promptOf(request) === 'broken' || flakes++ === 0 ? { error: { status: 402 } } : { text: 'Fine.' },
  );
  await session.lead(workflow(`return [await agent('flaky'), await agent('broken').catch(String)]`));
  expect(await returnedBy(session)).toEqual(['Fine.', expect.stringContaining('failed twice')]);
  expect(await session.threads()).toHaveLength(4);
});

test('64 agents work at once, each in a shell that is freed after it', async () => {
  const full = gate();
  let asked = 0;
  const session = await conductor(cuttle, async (request) => {
    if (++asked === 64) full.open();
    await full.opened;
    // The last shells are killed as this call begins, and take a moment to go.
    const count = `while left=$(cat /proc/[0-9]*/comm 2> /dev/null | grep -cx bash); (( left >= 10 && SECONDS < 20 ))
      do sleep 0.05; done; echo $left`;
    return doing(bash(promptOf(request) === 'count' ? count : 'echo $$'))(request);
  });
  const events = await session.lead(
    workflow(`const shells = await Promise.all(Array.from({ length: 70 }, () => agent('pid')));
      return [new Set(shells.map(Number)).size, parseInt(await agent('count'))]`),
  );
  let open = 0;
  const steps = { 'session.thread_created': 1, 'session.thread_status_terminated': -1 };
  expect(Math.max(...events.map(({ type }) => (open += steps[type] ?? 0)))).toBe(64);
  const [shells, left] = await returnedBy(session);
  expect(shells).toBe(70);
  expect(left).toBeLessThan(10);
});

test('an eleventh open run is refused, and a run that ends stops the agents that it leaves', async () => {
  const session = await conductor(cuttle, (request) =>
    promptOf(request) === 'quick' ? { text: 'Ok.' } : forever(),
  );
  const left = await session.lead(workflow(`agent('slow'); return agent('quick')`));
  expect(typesOf(left).filter((type) => /terminated|ended/.test(type))).toEqual([
    'session.thread_status_terminated',
    'session.thread_status_terminated',
    'workflow_run.status_ended',
  ]);
  session.plan(...Array(11).fill(workflow(`await agent('slow')`)));
  await session.conversation.send(message('Go.'));
  const events = await session.conversation.until('workflow_run.error');
  expect(ofType(events, 'workflow_run.created')).toHaveLength(10);
  expect(events.at(-1)).toMatchObject({ workflow_run_id: null, error: { type: 'max_workflow_runs_error' } });
  await session.conversation.send(INTERRUPT);
  await session.conversation.until();
});

test("an agent's call for the client idles the session, once the rest of the run can only wait", async () => {
  const session = await conductor(
    cuttle,
    (request) => (promptOf(request) === 'asks' ? doing({ name: 'ask' })(request) : { text: 'Ok.' }),
    { tools: [ASK] },
  );
  const events = await session.lead(
    workflow(`return Promise.all([agent('asks'), agent('one').then(() => agent('two'))])`),
  );
  const [call] = ofType(events, 'agent.custom_tool_use');
  expect(events.at(-1).stop_reason).toEqual({ type: 'requires_action', event_ids: [call.id] });
  expect(await session.records('workflow.answer')).toHaveLength(2);
  await session.conversation.send({
    type: 'user.custom_tool_result',
    custom_tool_use_id: call.id,
    content: text('Yes.'),
  });
  await session.conversation.until();
  expect(await returnedBy(session)).toEqual(['Yes.', 'Ok.']);
});

test('the budget pauses a run, and raising it resumes the run', async () => {
  const budget = (amount) => ({ type: 'limit', max_list_cost: { amount, currency: 'USD' } });
  const dear = () => ({ text: 'Ok.', usage: { output_tokens: 1_000_000 } });
  const session = await conductor(cuttle, dear, {}, { budget: budget('100') });
  const paused = await session.lead(workflow(`return [await agent('one'), await agent('two')]`));
  expect(runEventsIn(paused)).toEqual(['created', 'status_running', 'status_idle']);
  expect(paused.at(-1).stop_reason.type).toBe('budget_reached');
  await cuttle.beta.sessions.update(session.id, { budget: budget('1000000') });
  const resumed = await session.conversation.until();
  expect(runEventsIn(resumed)).toEqual(['status_running', 'status_ended']);
  expect(childrenIn([...paused, ...resumed])).toHaveLength(2);
});

test('with async tools, the agent reads a report while a call of its own is open', async () => {
  const session = await conductor(cuttle, undefined, { tools: [ASK] }, { async_tools: { type: 'enabled' } });
  const events = await session.lead(workflow(`return agent('one')`), { name: 'ask' });
  expect(events.at(-1).stop_reason.type).toBe('requires_action');
  expect(JSON.stringify(session.conversation.requests().at(-1))).toContain('Did one');
});

test('no grading starts while a run is open', async () => {
  const verdict = { name: 'report_outcome', input: { result: 'satisfied', explanation: 'Good.' } };
  const session = await conductor(cuttle, ({ tools }) =>
    tools.some(({ name }) => name === verdict.name) ? { calls: [verdict] } : { text: 'Ok.' },
  );
  session.plan(workflow(`await agent('one'); await agent('two')`));
  const rubric = { type: 'text', content: 'Done.' };
  await session.conversation.send({ type: 'user.define_outcome', description: 'Do it.', rubric });
  expect(
    typesOf(await session.conversation.until()).filter((type) => /status_ended|evaluation_[se]/.test(type)),
  ).toEqual(['workflow_run.status_ended', 'span.outcome_evaluation_start', 'span.outcome_evaluation_end']);
});

describe('in the middle of a run', () => {
  test('an interrupt pauses it until the agent has answered the user', async () => {
    const { conversation, held, run_id, ...session } = await midRun();
    await conversation.send(INTERRUPT);
    expect(runEventsIn(await conversation.until()).at(-1)).toBe('status_idle');
    held.open();
    const asked = conversation.requests().length;
    const events = await conversation.turn('Go on.');
    expect(lastTold(conversation.requests()[asked])).toMatch(new RegExp(`interrupted.*${run_id}`));
    expect(runEventsIn(events)).toEqual(['status_running', 'phase_ended', 'status_ended']);
    expect(await returnedBy(session)).toEqual(['Did one', 'Did two']);
    expect(await session.threads()).toHaveLength(2);
  });

  test('the agent can look at it, and stop it', async () => {
    const { lead, run_id, records } = await midRun();
    const events = await lead({ name: 'list_workflows' }, { name: 'stop_workflow', input: { run_id } });
    expect(resultsIn(events)).toEqual(['stopped']);
    expect(JSON.parse((await records('harness.result'))[1].content[0].text).runs).toMatchObject([
      { run_id, status: 'running', answered: 1, working: ['agent'] },
    ]);
  });

  test('what would disturb it is refused or does nothing, and archiving the paused session stops it', async () => {
    const { conversation, id, threads, records } = await midRun();
    const { sessions } = cuttle.beta;
    const thread = (await threads()).at(-1).id;
    await conversation.send({ ...INTERRUPT, session_thread_id: thread });
    for (const request of [
      () => sessions.update(id, { agent: { tools: [] } }),
      () => sessions.threads.archive(thread, { session_id: id }),
      () => sessions.archive(id),
      () => sessions.delete(id),
    ])
      expect((await expectRefusal(request(), 400, 'workflow')).error.error.details.error_code).toBe(
        'workflow_run_open',
      );
    expect(await records('user.interrupt')).toEqual([]);
    await conversation.send(INTERRUPT);
    await conversation.until();
    await sessions.archive(id);
    expect(resultsIn(await conversation.history())).toEqual(['stopped']);
    expect((await threads()).map(({ status }) => status)).toEqual(['terminated', 'terminated']);
  });

  test('a fork or an import stops its copy of the run, and a fork at its end keeps the result', async () => {
    const { conversation, id, held, told } = await midRun();
    const fork = (body = {}) => cuttle.client.post(`/v1/sessions/${id}/fork`, { body });
    const archive = await (await cuttle.client.get(`/v1/sessions/${id}/export`).asResponse()).arrayBuffer();
    const imported = await cuttle.client.post('/v1/sessions/import', { body: Buffer.from(archive) });
    const goOn = async (copy) => {
      expect(copy).toMatchObject({ status: 'idle' });
      const other = await new Conversation(cuttle.client, copy.id).open();
      expect(childrenIn(await other.turn('Well?').finally(() => other.close()))).toEqual([]);
      return resultsIn(await other.history());
    };
    for (const copy of [await fork(), imported]) {
      expect(await goOn(copy)).toEqual(['stopped']);
      expect(told()).toContain('copied while it was open');
    }
    held.open();
    const [ended] = ofType(await conversation.until(), 'workflow_run.status_ended');
    expect(await goOn(await fork({ event_id: ended.id }))).toEqual(['completed']);
    expect(told()).toContain('["Did one","Did two"]');
  });
});
