import { insertHand } from '../../src/hands/hand-rows.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { CACHE_DIR } from '../support/server.js';
// The runtime around a harness, with small harnesses written for the purpose, and real sandboxes.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Metrics } from '../../src/base/metrics.js';
import { configFrom } from '../../src/config/config.js';
import { Checkpoints } from '../../src/hands/checkpoint/checkpoints.js';
import { Bubblewrap } from '../../src/hands/sandbox/bubblewrap/bubblewrap.js';
import { SandboxPool } from '../../src/hands/sandbox/pool.js';
import { digest } from '../../src/model/digest.js';
import { routeModels } from '../../src/model/providers/providers.js';
import { Claim } from '../../src/runtime/claim.js';
import { Orchestrator } from '../../src/runtime/orchestrator.js';
import { receive } from '../../src/session/rules/input.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { startStandIn } from '../../src/testing/index.js';
import { TOOLSET } from '../support/client.js';
import { forever, gate, message, ofType, text } from '../support/conversation.js';

import { definition, logOn } from '../support/store.js';

const question = { type: 'custom', name: 'question', description: 'Asks.', input_schema: { type: 'object' } };
const say = (value) => ({ type: 'agent.message', content: text(value) });

async function runtimeWith(run, { script = () => ({ text: 'An answer.' }), node = undefined } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-runtime-'));
  const { database, log, feed, workspaceId } = await logOn(await openSqlite(join(folder, 'db')));
  const model = await startStandIn({ script });
  const logger = pino({ level: 'silent' });
  const config = configFrom({});
  const provider = new Bubblewrap(join(folder, 'sandboxes'), config.sandboxes, CACHE_DIR);
  await provider.check();
  const checkpoints = new Checkpoints(database, new FolderBlobs(join(folder, 'blobs')), config);
  const hands = new SandboxPool({
    database,
    provider,
    checkpoints,
    network: {
      of: async () => ({ files: {}, env: {}, placeholders: async () => ({}), warnings: async () => [] }),
    },
    config: config.sandboxes,
    logger,
    metrics: new Metrics(),
  });
  const orchestrators = [];
  const newOrchestrator = () => {
    const orchestrator = new Orchestrator(log, {
      harnesses: [{ name: 'test', run }],
      handOf: (hand) => hands.of(hand),
      provider: routeModels({ settings: { modelBaseUrl: model.url, modelApiKey: 'key' }, config, logger }),
      proxy: { canSearch: () => false },
      config,
      metrics: new Metrics(),
      feed,
      logger,
      node,
    });
    orchestrators.push(orchestrator);
    return orchestrator;
  };
  onTestFinished(async () => {
    for (const orchestrator of orchestrators) await orchestrator.close();
    await hands.close();
    for (const id of await provider.list()) await provider.sandbox(id).destroy();
    await Promise.all([database.close(), model.close()]);
    rmSync(folder, { recursive: true });
  });

  const orchestrator = newOrchestrator();
  const { head } = await log.create(
    { workspaceId, definition: definition([TOOLSET, question]) },
    () => {},
    (sql, { head }) => insertHand(sql, head, head.definition.hands[0]),
  );
  const { id } = head;
  const send = async (event) => {
    const events = await log.getEvents(id, {}, AS_SYSTEM);
    await log.commit(id, (draft) => receive(draft, [event], events), AS_SYSTEM);
    orchestrator.wake(id);
  };
  const idle = async () => {
    await expect.poll(async () => (await log.getHead(id, AS_SYSTEM)).state.status).toBe('idle');
    return log.getEvents(id, {}, AS_SYSTEM);
  };
  const answer = async (value) => {
    const custom_tool_use_id = (await idle()).at(-1).stop_reason.event_ids[0];
    await send({ type: 'user.custom_tool_result', custom_tool_use_id, content: text(value) });
  };
  return { id, log, model, hands, orchestrator, newOrchestrator, send, idle, answer };
}

test('a harness that is run again after a wait repeats none of its effects', async () => {
  let runs = 0;
  const { send, answer, idle, model } = await runtimeWith(async ({ session, hands, model }) => {
    runs += 1;
    const counted = await hands.execute('bash', { command: 'echo x >> count; wc -l < count' });
    const { content } = await model.respond({ messages: [{ role: 'user', content: 'Hello?' }] });
    await session.emitEvent(say('Asking.'));
    const [first, second] = [
      await hands.execute('question', { n: 1 }),
      await hands.execute('question', { n: 2 }),
    ];
    await session.emitEvent(say([counted.text, content[0].text, first.text, second.text].join()));
  });
  await send(message('Go.'));
  await answer('yes');
  await answer('no');

  const said = ofType(await idle(), 'agent.message').map(({ content }) => content[0].text);
  expect(said).toEqual(['An answer.', 'Asking.', '1,An answer.,yes,no']);
  expect(runs).toBe(3);
  expect(model.requests).toHaveLength(1);
});

test('keys start afresh with each turn, and one key used twice at once runs once', async () => {
  const { send, idle } = await runtimeWith(async ({ session, hands }) => {
    const count = () =>
      hands.execute('bash', { command: 'echo x >> count; wc -l < count' }, { key: 'count' });
    await session.emitEvent(say((await Promise.all([count(), count()])).map((result) => result.text).join()));
  });
  await send(message('One.'));
  await idle();
  await send(message('Two.'));
  expect(ofType(await idle(), 'agent.message').map(({ content }) => content[0].text)).toEqual(['1,1', '2,2']);
});

test.each([
  ['execute', ({ hands }, value) => hands.execute('bash', { command: `echo ${value}` }, { key: 'k' })],
  ['emitEvent', ({ session }, value) => session.emitEvent(say(value), { key: 'k' })],
  ['respond', ({ model }, content) => model.respond({ messages: [{ role: 'user', content }] }, { key: 'k' })],
])('the same key with other input is an error: %s', async (_, effect) => {
  const { send, idle } = await runtimeWith(async (context) => {
    await effect(context, 'one');
    await effect(context, 'two');
  });
  await send(message('Go.'));
  const events = await idle();
  expect(ofType(events, 'session.error')).toMatchObject([
    { error: { message: expect.stringContaining('"k"') } },
  ]);
  expect(events.at(-1).stop_reason).toEqual({ type: 'retries_exhausted' });
  expect(JSON.stringify(events)).not.toMatch(/\btwo\b/);
});

test('inputs that format 1 logged are not logged again until they change, so its thinking stays valid', async () => {
  const tools = [{ name: 'own', input_schema: { type: 'object' } }];
  const { id, log, send, idle } = await runtimeWith(async ({ model }) => {
    for (const system of ['Old.', 'New.', 'New.'])
      await model.respond({ system, tools, messages: [{ role: 'user', content: 'Hello?' }] });
  });
  const inputs = { model: definition().agent.model.id, system: 'Old.', tools };
  await log.emitEvent(id, { type: 'model.inputs', digest: digest(inputs), ...inputs }, AS_SYSTEM);
  await send(message('Go.'));
  expect(ofType(await idle(), 'model.inputs').map(({ system }) => system)).toEqual(['Old.', 'New.']);
});

test('waking a running session only nudges it', async () => {
  const { open, opened } = gate();
  let runs = 0;
  const { id, send, idle, orchestrator } = await runtimeWith(async () => {
    runs += 1;
    await opened;
  });
  await send(message('Go.'));
  await expect.poll(() => runs).toBe(1);
  for (let wakes = 0; wakes < 20; wakes++) orchestrator.wake(id);
  open();
  // The epoch would not show it, since a wake that came during the turn looks for work once more after it.
  expect((await idle()).map(({ type }) => type)).not.toContain('harness.took_over');
  expect(runs).toBe(1);
});

test('a harness that was taken over can neither write nor run anything when it thaws', async () => {
  const thaw = gate();
  const outcomes = [];
  let runs = 0;
  const { id, send, idle, newOrchestrator } = await runtimeWith(async ({ session, hands }) => {
    if (++runs > 1) return void (await session.emitEvent(say('The new one.')));
    await thaw.opened;
    outcomes.push(
      ...(await Promise.allSettled([
        session.emitEvent(say('The old one.')),
        hands.execute('bash', { command: 'true' }),
      ])),
    );
  });
  await send(message('Go.'));
  await expect.poll(() => runs).toBe(1);
  newOrchestrator().wake(id);
  const events = await idle();
  thaw.open();
  await expect.poll(() => outcomes.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  expect(await idle()).toEqual(events);
  expect(ofType(events, 'agent.message')).toMatchObject([say('The new one.')]);
});

test('the sandbox too refuses an older epoch', async () => {
  const { id, log, hands } = await runtimeWith(forever);
  const [main] = (await log.getHead(id, AS_SYSTEM)).definition.hands;
  const signal = new AbortController().signal;
  const run = (epoch, command) =>
    hands
      .of(main)
      .execute(
        'bash',
        { command },
        { id: command, sessionId: id, threadId: 't', epoch, open: [], signal, starting: async () => {} },
      );
  await run(2, 'touch new');
  expect(await run(1, 'touch old')).toMatchObject({
    isError: true,
    text: expect.stringContaining('newer harness'),
  });
  expect((await run(2, 'ls')).text).toBe('new');
});

test('an interrupt ends the turn of a harness that ignores its signal', async () => {
  let signal;
  const { send, idle } = await runtimeWith((context) => {
    signal = context.signal;
    return forever();
  });
  await send(message('Go.'));
  await expect.poll(() => signal).toBeDefined();
  await send({ type: 'user.interrupt' });
  expect((await idle()).at(-1).stop_reason).toEqual({ type: 'end_turn' });
  expect(signal.aborted).toBe(true);
});

test("a change that cannot be decided is its caller's error, and is not taken for a failure of the store", async () => {
  const { id, log } = await runtimeWith(async () => {});
  await log.commit(id, (draft) => receive(draft, [message('Go.')], []), AS_SYSTEM);
  const claim = await Claim.take(log, id);
  await expect(claim.commit((draft) => draft.append({ type: 'agent.tool_use' }))).rejects.toThrow(TypeError);
  expect(claim.signal.aborted).toBe(false);
  await claim.commit((draft) => draft.append(say('Still here.')));
  expect((await log.getEvents(id, {}, AS_SYSTEM)).slice(-2)).toMatchObject([
    { type: 'user.message' },
    say('Still here.'),
  ]);
});

test('nothing that a harness does to what it is handed, or has handed over, reaches a later turn', async () => {
  const seen = [];
  const scribble = (value) => {
    for (const [key, inner] of Object.entries(value))
      if (inner && typeof inner === 'object') scribble(inner);
      else if (typeof inner === 'string') Reflect.set(value, key, 'scribbled');
  };
  const { send, idle, log, id } = await runtimeWith(async ({ session, hands, model }) => {
    seen.push(structuredClone({ events: session.recentEvents(), tools: hands.tools, agent: session.agent }));
    const request = {
      system: 'Be brief.',
      tools: [{ name: 'own', input_schema: { type: 'object' } }],
      messages: [{ role: 'user', content: text('Hi.') }],
    };
    const note = { type: 'harness.state', data: { note: 'Kept.' } };
    const answers = [await model.respond(request), await session.emitEvent(note), await session.getEvents()];
    scribble([request, note, answers, session.recentEvents(), hands.tools, session.agent]);
    expect(request.tools[0].name).toBe('scribbled');
  });
  for (const each of ['One.', 'Two.', 'Three.']) {
    await send(message(each));
    expect(ofType(await idle(), 'session.error')).toEqual([]);
  }
  expect(JSON.stringify(seen)).not.toContain('scribbled');
  expect(seen[2].events).toEqual(await log.getEvents(id, { to: seen[2].events.length }, AS_SYSTEM));
});

test('a session that leaves its node until a far retry is due at once, if it is woken as it leaves', async () => {
  const { id, orchestrator, send } = await runtimeWith(
    ({ model }) => model.respond({ messages: [{ role: 'user', content: 'Hello?' }] }),
    { script: () => ({ error: { status: 429, headers: { 'retry-after': '600' } } }), node: 'node_1' },
  );
  const secondsUntilNextRun = async () => (Date.parse(await orchestrator.run(id)) - Date.now()) / 1000;
  await send(message('Go.'));
  await orchestrator.run(id);
  expect(await secondsUntilNextRun()).toBeGreaterThan(300);

  const signOff = vi.spyOn(Claim.prototype, 'signOff').mockImplementation(async () => orchestrator.wake(id));
  onTestFinished(() => signOff.mockRestore());
  expect(await secondsUntilNextRun()).toBeLessThanOrEqual(0);
});
