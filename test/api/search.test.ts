import { beforeAll, describe, expect, test, vi } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { bash, message, ofType } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();

/** A client of an empty workspace, since the deployment may hold other sessions. */
async function newWorkspace() {
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'search' } });
  const { key } = await cuttle.newKey({ workspace_id: workspace.id });
  return cuttle.client.withOptions({ apiKey: key });
}

let stranger;
beforeAll(async () => {
  [cuttle.client, stranger] = [await newWorkspace(), await newWorkspace()];
});

const list = (query, client = cuttle.client) => client.get('/v1/sessions', { query });
const idsOf = async (query) => (await list(query)).data.map(({ id }) => id);
const found = (query) => idsOf({ query });

describe('a query', () => {
  let id: string;
  beforeAll(async () => {
    const agent = await cuttle.agent([
      { text: 'Die Straße in Łódź. ΟΔΟΣ. 请检查数据库连接。ภาษาไทย サーバーを再起動' },
    ]);
    const environment = await cuttle.beta.environments.create({ name: 'e' });
    ({ id } = await cuttle.beta.sessions.create({
      agent: agent.id,
      environment_id: environment.id,
      title: 'Café migration',
      initial_events: [message("Why isn't parse_config() in src/loader.ts near ERR-4711?\0 100% or so")],
    }));
    await vi.waitUntil(async () => (await cuttle.beta.sessions.retrieve(id)).status === 'idle', 10_000);
  });

  test.for([
    ...['CAFE', 'cafe\u0301', 'ｃａｆｅ', 'migr', 'strasse lodz', 'οδος', 'loader café straße', 'in'],
    ...['parse_config', 'config', 'src/loader.ts', 'err-4711', "isn't", '100%', 'why\0near'],
    ...['数据库', '库', '接', 'ไทย', 'サーバー', '再起動'],
    ...['"cafe', 'cafe*', '-cafe', 'cafe OR migration', 'NEAR(cafe)', "cafe':* & !(\\", '  '],
  ])('%j finds the session', async (query) => expect(await found(query)).toEqual([id]));

  test.for([
    'gration',
    'ca',
    'cafe absent',
    'cafe OR absent',
    '数库',
    '据数',
    '%',
    '*',
    '_',
    '"',
    'words:cafe',
  ])('%j does not', async (query) => expect(await found(query)).toEqual([]));

  test("finds nothing of another workspace's", async () => {
    expect((await list({ query: 'cafe' }, stranger)).data).toEqual([]);
  });

  test('is refused if it is too long, as is metadata that is no pair', async () => {
    await expectRefusal(list({ query: [...Array(33).keys()].join(' ') }), 400, 'at most 32 different words');
    await expectRefusal(list({ metadata: 'customer' }), 400, 'key=value');
  });
});

test('forks and imports are found by what they hold, also once the parent is deleted', async () => {
  const parent = await cuttle.converse();
  const point = (await parent.turn('aardvark')).at(-1);
  await parent.turn('buffalo');
  const fork = await cuttle.client.post(`/v1/sessions/${parent.id}/fork`, { body: { event_id: point.id } });
  const archive = await cuttle.client.get(`/v1/sessions/${parent.id}/export`).asResponse();
  const copy = await cuttle.client.post('/v1/sessions/import', {
    body: Buffer.from(await archive.arrayBuffer()),
  });
  expect(await found('aardvark')).toEqual([copy.id, fork.id, parent.id]);
  expect(await found('aardvark buffalo')).toEqual([copy.id, parent.id]);
  await cuttle.beta.sessions.delete(parent.id);
  expect(await found('aardvark')).toEqual([copy.id, fork.id]);
});

test('a session is found by its title and metadata as they are now', async () => {
  const { id } = await cuttle.converse([], {}, { title: 'cheetah', metadata: { team: 'Red', a: 'b=c' } });
  expect(await idsOf({ query: 'cheetah', metadata: ['team=Red', 'a=b=c'] })).toEqual([id]);
  expect(await idsOf({ metadata: 'team=red' })).toEqual([]);
  await cuttle.beta.sessions.update(id, { title: 'dolphin', metadata: { team: 'Blue' } });
  expect([await found('cheetah'), await idsOf({ metadata: 'team=Red' })]).toEqual([[], []]);
  expect(await idsOf({ query: 'dolphin', metadata: 'team=Blue' })).toEqual([id]);
});

test('a search combines with filters, either order and paging', async () => {
  const made = [];
  for (let count = 0; count < 3; count++) made.push(await cuttle.converse([], {}, { title: 'elephant' }));
  const [a, b, c] = made.map(({ id }) => id);
  const query = { query: 'elephant' };
  expect(await idsOf({ ...query, order: 'asc' })).toEqual([a, b, c]);
  await made[0].turn('Hello.');

  const byUpdate = { ...query, order_by: 'updated_at', limit: 2 };
  const first = await list(byUpdate);
  const second = await list({ ...byUpdate, page: first.next_page });
  expect([...first.data, ...second.data].map(({ id }) => id)).toEqual([a, c, b]);
  expect(Object.keys(second).sort()).toEqual(['data', 'next_page', 'prev_page']);
  expect(await idsOf({ ...byUpdate, page: second.prev_page })).toEqual([a, c]);
  await expectRefusal(list({ ...query, page: first.next_page }), 400, 'Not a cursor of this list');

  const { agent, created_at } = await made[1].retrieve();
  expect(await idsOf({ ...query, agent_id: agent.id, agent_version: 1 })).toEqual([b]);
  expect(await idsOf({ ...byUpdate, 'created_at[lte]': created_at })).toEqual([a, b]);
  expect(await idsOf({ ...query, memory_store_id: 'memstore_none' })).toEqual([]);
  await cuttle.beta.sessions.archive(b);
  expect(await idsOf({ ...query, statuses: ['idle'] })).toEqual([c, a]);
  expect(await idsOf({ ...query, statuses: ['terminated'], include_archived: true })).toEqual([b]);
});

test('sessions that need attention are told apart, listed and counted until they are seen to', async () => {
  const ask = { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } };
  const tool = {
    type: 'custom',
    name: 'weather',
    description: 'The weather.',
    input_schema: { type: 'object' },
  };
  const cents = (amount) => ({ budget: { type: 'limit', max_list_cost: { amount, currency: 'USD' } } });
  const steps = [{ error: { status: 400, type: 'invalid_request_error' } }];
  const sessions = {
    approval: await cuttle.converse([{ calls: [bash('true')] }], { tools: [ask] }),
    tool_result: await cuttle.converse([{ calls: [{ name: 'weather', input: {} }] }], { tools: [tool] }),
    failed: await cuttle.converse(() => steps[0] ?? { text: 'Better.' }),
    budget: await cuttle.converse([{ text: 'Dear.', usage: { output_tokens: 5000 } }], {}, cents('1')),
  };
  const counts = async () => (await cuttle.client.get('/v1/sessions/attention')).counts;
  for (const [attention, conversation] of Object.entries(sessions)) {
    await conversation.turn('Go, flamingo.');
    const listed = [{ id: conversation.id, status: 'idle', diagnosis: { attention } }];
    expect((await list({ attention, include: 'diagnosis' })).data).toMatchObject(listed);
    expect(await idsOf({ attention, query: 'flamingo' })).toEqual([conversation.id]);
  }
  expect(await counts()).toEqual({ approval: 1, tool_result: 1, failed: 1, budget: 1 });
  expect((await stranger.get('/v1/sessions/attention')).counts.failed).toBe(0);

  const [use] = ofType(await sessions.approval.history(), 'agent.tool_use');
  await sessions.approval.send({ type: 'user.tool_confirmation', tool_use_id: use.id, result: 'deny' });
  await cuttle.beta.sessions.archive(sessions.tool_result.id);
  steps.pop();
  await sessions.failed.turn('Again.');
  await cuttle.beta.sessions.update(sessions.budget.id, cents('100'));
  expect(await counts()).toEqual({ approval: 0, tool_result: 0, failed: 0, budget: 0 });
});
