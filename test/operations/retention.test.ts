import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { openPostgres } from '../../src/store/postgres.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { fromNow } from '../../src/wire/time.js';
import { cli } from '../support/cli.js';
import { clientFor, MODEL } from '../support/client.js';
import { ALL_ROLES } from '../support/cluster.js';
import { bash, forever, message } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { skipPostgres } from '../support/postgres.js';
import { newSkill } from '../support/skills.js';
import { caughtUp } from '../transfer/archives.js';

const DAY_MS = 86_400_000;
const WAIT = { timeout: 30_000 };
const config = { retention: { session_days: 30 }, checkpoints: { collect_every_seconds: 0.3 } };

test('retention is off by default, and 0 days is refused rather than taken to mean at once', () => {
  expect(configFrom({}).retention.session_days).toBeNull();
  expect(() => configFrom({ retention: { session_days: 0 } })).toThrow('above 0');
});

function suite(nodes?: string[]) {
  const cuttle = useDeployment({ config, nodes });
  let database;
  beforeAll(async () => {
    database = await (nodes
      ? openPostgres(cuttle.cluster.postgres.url)
      : openSqlite(join(cuttle.server.dataDir, 'cuttle.db')));
  });
  afterAll(() => database.close());

  /** Stands in for the passing of time, by putting the session's own times back. */
  const age = async (id: string, days: number, change = {}) => {
    await database.write(async (sql) => {
      const at = fromNow(-days * DAY_MS);
      const { state } = await database
        .locking(sql.selectFrom('sessions').select('state').where('id', '=', id))
        .executeTakeFirstOrThrow();
      const aged = JSON.stringify({ ...JSON.parse(state), updatedAt: at });
      const row = { created_at: at, state: aged, last_send: null, index_due: 'changed', ...change };
      await sql.updateTable('sessions').set(row).where('id', '=', id).execute();
    });
    await caughtUp(cuttle);
  };
  const statusOf = async (id: string) => (await cuttle.raw('GET', `/v1/sessions/${id}`)).status;
  const erased = (id: string) => expect.poll(() => statusOf(id), WAIT).toBe(404);
  const rowsOf = (table, column, id) =>
    database.read.selectFrom(table).select(column).where(column, '=', id).execute();
  const dryRun = (query = {}, client = cuttle.client) => client.get('/v1/retention', { query });

  async function newWorkspace() {
    const { id } = await cuttle.client.post('/v1/workspaces', { body: { name: 'other' } });
    const { key } = await cuttle.newKey({ workspace_id: id, role: 'admin' });
    const client = clientFor(cuttle.url, key);
    const agent = await client.beta.agents.create({ name: 'agent', model: MODEL });
    const environment = await client.beta.environments.create({ name: 'environment' });
    const create = async (title: string) =>
      (await client.beta.sessions.create({ agent: agent.id, environment_id: environment.id, title })).id;
    return { key, client, create };
  }

  test("the sizes are each workspace's own, and an old session goes whole while its fork keeps what it reads", async () => {
    const source = await cuttle.converse([{ calls: [bash('head -c 300000 /dev/urandom > noise')] }]);
    await source.turn('Make noise.');
    const largest = async () => (await cuttle.client.get('/v1/retention?days=1e-9')).data[0]?.bytes;
    await expect.poll(largest, WAIT).toBeGreaterThan(300_000);
    const fork = await cuttle.client.post(`/v1/sessions/${source.id}/fork`);
    await cuttle.beta.files.upload({ file: new File([randomBytes(5000)], 'upload') });
    await newSkill(cuttle);
    const other = await newWorkspace();
    const theirs = await other.create('theirs');
    const store = await other.client.beta.memoryStores.create({ name: 'store' });
    await other.client.beta.memoryStores.memories.create(store.id, { path: '/note', content: 'seven b' });

    const report = await cuttle.client.get('/v1/storage');
    const { logs } = await database.read
      .selectFrom('events')
      .select(({ fn }) => fn.sum('size').as('logs'))
      .where('segment_id', 'in', [source.id, fork.id])
      .executeTakeFirstOrThrow();
    expect(report.workspace).toMatchObject({ logs: Number(logs), files: 5000, memory: 0 });
    for (const part of ['checkpoints', 'sandboxes']) expect(report.workspace[part]).toBeGreaterThan(300_000);
    expect(report.workspace.skills).toBeGreaterThan(0);
    expect(report.server).toMatchObject({ files: 5000, memory: 7 });
    expect(report.server.database).toBeGreaterThan(Number(logs));
    expect(report.largest_sessions.map(({ id }) => id)).toEqual([source.id, fork.id]);
    expect(await other.client.get('/v1/storage')).toMatchObject({
      workspace: { checkpoints: 0, files: 0, skills: 0, memory: 7, sandboxes: 0 },
      server: null,
      largest_sessions: [{ id: theirs }],
    });

    const history = async () => (await cuttle.beta.sessions.events.list(fork.id)).data;
    const before = await history();
    await age(source.id, 31);
    await erased(source.id);
    await expect.poll(() => rowsOf('session_listings', 'session_id', source.id), WAIT).toEqual([]);
    expect(await rowsOf('hands', 'made_for', source.id)).toEqual([]);
    expect(await history()).toEqual(before);
    const { data } = await cuttle.client.get('/v1/audit_records', { query: { session_id: source.id } });
    expect(data.filter(({ via }) => via === 'retention')).toMatchObject([
      { action: 'session_deleted', actor: { type: 'system' } },
    ]);

    await age(fork.id, 31);
    await expect.poll(() => rowsOf('events', 'segment_id', source.id), WAIT).toEqual([]);
    const { workspace_id } = await cuttle.client.get('/v1/identity');
    await expect.poll(() => rowsOf('objects', 'workspace_id', workspace_id), WAIT).toEqual([]);
  });

  test('what works, or was active lately, stays, and what has waited too long for an answer goes', async () => {
    const running = await cuttle.converse(forever);
    await running.send(message('Go.'));
    await running.until('span.model_request_start');
    const tools = [{ type: 'custom', name: 'ask', description: 'Asks.', input_schema: { type: 'object' } }];
    const waiting = await cuttle.converse([{ calls: [{ name: 'ask', input: {} }] }], { tools });
    await waiting.turn('Ask.');
    const [young, imported, sentTo, revived] = await Promise.all([1, 2, 3, 4].map(() => cuttle.converse()));
    await age(running.id, 40);
    await age(young.id, 29);
    await age(imported.id, 40, { created_at: fromNow(0) });
    await age(sentTo.id, 40, { last_send: JSON.stringify({ digest: '', at: fromNow(0), stamps: [] }) });
    await age(waiting.id, 20);
    expect((await dryRun({ days: 10 })).data).toMatchObject([
      { id: young.id, attention: null },
      { id: waiting.id, attention: 'tool_result' },
    ]);

    // Its listing is as a round would have read it just before the session became active.
    const stale = { active_at: fromNow(-40 * DAY_MS) };
    await database.write((sql) =>
      sql.updateTable('session_listings').set(stale).where('session_id', '=', revived.id).execute(),
    );
    await age(waiting.id, 31);
    await erased(waiting.id);
    for (const { id } of [running, young, imported, sentTo, revived]) expect(await statusOf(id)).toBe(200);
  });

  test('a turn that a monthly limit has paused stays and later goes on, and one that ended at the limit goes', async () => {
    const { workspace_id } = await cuttle.client.get('/v1/identity');
    const setLimit = (max_list_cost) =>
      cuttle.client.post('/v1/spend_limits', { body: { workspace_id, max_list_cost } });
    const idle = await cuttle.converse();
    await idle.turn('Go.');
    const paused = await cuttle.converse([
      { calls: [{ name: 'missing', input: {} }], usage: { output_tokens: 10_000_000 } },
    ]);
    await setLimit({ amount: '1000', currency: 'USD' });
    expect((await paused.turn('Go.')).at(-1).stop_reason.type).toBe('budget_reached');
    const ended = await cuttle.client.post(`/v1/sessions/${idle.id}/fork`);
    expect(await cuttle.client.get(`/v1/sessions/${ended.id}/diagnosis`)).toHaveProperty('spend_limit');
    await age(paused.id, 40);
    await expect
      .poll(
        () => database.read.selectFrom('sessions').select('index_due').where('id', '=', paused.id).execute(),
        WAIT,
      )
      .toEqual([{ index_due: null }]);
    expect((await dryRun()).data.map(({ id }) => id)).not.toContain(paused.id);
    await age(ended.id, 31);
    await erased(ended.id);
    await setLimit(null);
    expect((await paused.until()).at(-1).stop_reason.type).toBe('end_turn');
  });

  test("a dry run lists a workspace's own sessions in pages, and erases none", async () => {
    const { key, client, create } = await newWorkspace();
    const ids = [await create('first \u001b[2J'), await create('second'), await create('third')];
    for (const [index, id] of ids.entries()) await age(id, 25 - index * 10);
    expect(await dryRun({}, client)).toMatchObject({ configured_days: 30, days: 30, data: [], server: null });

    const first = await dryRun({ days: 10, limit: 1 }, client);
    const second = await dryRun({ days: 10, limit: 1, page: first.next_page }, client);
    expect(first).toMatchObject({ data: [{ id: ids[0] }], workspace: { sessions: 2 }, server: null });
    expect(second).toMatchObject({ data: [{ id: ids[1] }], next_page: null });
    const ours = await dryRun({ days: 10 });
    expect(ours.server.sessions).toBe(ours.workspace.sessions + 2);
    expect(JSON.stringify(ours)).not.toContain(ids[0]);

    const { stdout, stderr } = await cli(
      { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: key },
      'retention',
      '--days',
      '10',
    );
    expect(stdout.match(/^sesn_\w+/gm)).toEqual(ids.slice(0, 2));
    expect(stdout).not.toContain('\u001b');
    expect(stderr).toContain('would erase 2 sessions');
    expect((await client.beta.sessions.list()).data).toHaveLength(3);

    for (const days of [0, -1, 'soon', 1e9]) await expectRefusal(dryRun({ days }), 400, 'days: Must be');
    await expectRefusal(dryRun({ page: 'other' }), 400, 'page: Must be');
    expect((await dryRun({ days: 36_500 })).data).toEqual([]);
  });
}

describe('embedded', () => suite());
describe.skipIf(skipPostgres)('in a cluster', () => suite([ALL_ROLES, ALL_ROLES]));
