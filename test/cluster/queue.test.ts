import { describe, expect, onTestFinished, test } from 'vitest';
import { clientFor, MODEL } from '../support/client.js';
import { ALL_ROLES } from '../support/cluster.js';
import { bash, Conversation, message, ofType, typesOf } from '../support/conversation.js';
import { freePorts } from '../support/ports.js';
import { skipPostgres } from '../support/postgres.js';
import { clusterOf } from './nodes.js';

/** Nodes sweep a few times in each lease. With this one none does before a test times out, so no lost wake is made up for. */
const NO_SWEEPS = { lease_seconds: 600 };

describe.skipIf(skipPostgres)('the queue', () => {
  test('keeps sessions until a harness node comes, and needs nothing at CUTTLE_QUEUE_URL', async () => {
    const [port] = await freePorts(1);
    const cuttle = await clusterOf(['api'], NO_SWEEPS, { CUTTLE_QUEUE_URL: `redis://127.0.0.1:${port}` });
    const conversations = await Promise.all([1, 2, 3].map(() => cuttle.converse()));
    for (const conversation of conversations) await conversation.send(message('Go.'));
    await cuttle.cluster.add('harness');
    for (const conversation of conversations)
      expect(ofType(await conversation.until(), 'agent.message')).toHaveLength(1);
  });

  test.each([
    ['nodes with room', [ALL_ROLES, ALL_ROLES], 100],
    ['full nodes', ['api', 'api,harness', 'harness'], 2],
  ])(
    'loses no wake that comes as a run is ending, and starts no second harness, on %s',
    async (_, nodes, max_sessions) => {
      const cuttle = await clusterOf(nodes, { ...NO_SWEEPS, max_sessions });
      const chat = async () => {
        const conversation = await cuttle.converse();
        for (let turn = 0; turn < 15; turn++) await conversation.turn('Again.');
        return conversation.requests().length;
      };
      expect(await Promise.all(Array.from({ length: 6 }, chat))).toEqual(Array(6).fill(15));
    },
  );

  test('takes back a session from a node that nobody saw go', async () => {
    const cuttle = await clusterOf(['api', 'harness']);
    const [node] = cuttle.cluster.withRole('harness');
    const conversation = await cuttle.converse();
    node.process.kill('SIGSTOP');
    await conversation.send(message('Go.'));
    await cuttle.cluster.query("update sessions set holder = 'node_gone'");
    node.process.kill('SIGCONT');
    expect(ofType(await conversation.until(), 'agent.message')).toHaveLength(1);
  });
});

describe.skipIf(skipPostgres)('a full node', () => {
  test('gives its place up while a retry is far off, and is woken by a timer or an interrupt', async () => {
    const cuttle = await clusterOf([ALL_ROLES], { ...NO_SWEEPS, max_sessions: 1 });
    const refusing = (seconds: string) => {
      const steps = [{ error: { status: 429, headers: { 'retry-after': seconds } } }];
      return cuttle.converse(() => steps.shift() ?? { text: 'Done.' });
    };
    const [long, short] = [await refusing('600'), await refusing('3')];
    await long.send(message('Go.'));
    await long.until('session.status_rescheduled');
    expect(typesOf(await short.turn('Go.'))).toEqual(
      expect.arrayContaining(['session.status_rescheduled', 'agent.message']),
    );
    await long.send({ type: 'user.interrupt' });
    expect((await long.until()).at(-1).stop_reason).toEqual({ type: 'end_turn' });
  });

  test('serves a quiet workspace while a busy one has every place and a backlog', async () => {
    const cuttle = await clusterOf([ALL_ROLES], { max_sessions: 2 });
    const busy = [];
    for (let count = 0; count < 12; count++) {
      busy.push(await cuttle.converse([{ calls: [bash('sleep 600')] }]));
      await busy.at(-1).send(message('Go.'));
    }
    await expect
      .poll(() => cuttle.cluster.query("select 1 from events where type = 'call.started'"))
      .toHaveLength(2);

    const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'quiet' } });
    const client = clientFor(cuttle.url, (await cuttle.newKey({ workspace_id: workspace.id })).key);
    const agent = await client.beta.agents.create({ name: 'quiet', model: MODEL });
    const environment = await client.beta.environments.create({ name: 'quiet' });
    const { id } = await client.beta.sessions.create({ agent: agent.id, environment_id: environment.id });
    const quiet = await new Conversation(client, id).open();
    onTestFinished(() => quiet.close());
    expect(ofType(await quiet.turn('Hello.'), 'agent.message')).toHaveLength(1);
    expect(await cuttle.cluster.query("select 1 from events where type = 'agent.tool_result'")).toEqual([]);
  });
});
