// The first tests are generated from the route table, so a new route is tested as soon as it exists.

import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { beforeAll, expect, test } from 'vitest';
import { EXCEPTIONS, ruleFor } from '../../src/api/audit-rules.js';
import { apiRoutes } from '../../src/api/routes/index.js';
import { samplesFor } from '../fuzz/targets.js';
import { clientFor, MODEL, TOOLSET } from '../support/client.js';
import { bash, message } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { inputsFor } from '../support/dreams.js';
import { deploy } from '../support/schedules.js';
import { parts, skillMd } from '../support/skills.js';
import { newTenant } from '../support/tenant.js';
import { exportOf, imported } from '../transfer/archives.js';

const cuttle = useDeployment();
const routes = apiRoutes({}).map((route) => ({ ...route, name: `${route.method} ${route.url}` }));
const recorded = routes.filter(({ method, url }) => ruleFor(method, url));

const list = async (query = {}) => (await cuttle.client.get('/v1/audit_records', { query })).data;
const actorOf = ({ id, name }) => ({ type: 'api_key', id, name });
const newSession = async ({ client, ids }) =>
  (
    await client.beta.sessions.create({
      agent: (await client.beta.agents.create({ name: 'a', model: MODEL })).id,
      environment_id: ids.cloud,
    })
  ).id;

/** What a route needs beyond a tenant's objects and its sample in test/fuzz/targets.ts: a `key`, `ids` or a `body`. */
const PREPARED = {
  'POST /v1/sessions/import': async ({ key, ids }) => ({
    body: await exportOf({ url: cuttle.url, key }, ids.sessions),
  }),
  'POST /v1/sessions/:id/workspace': async (tenant) => {
    const tar = pack();
    tar.entry({ name: 'a' }, 'a');
    tar.finalize();
    return { ids: { sessions: await newSession(tenant) }, body: gzipSync(await buffer(tar)) };
  },
  'POST /v1/sessions/:id/events': async (tenant) => ({ ids: { sessions: await newSession(tenant) } }),
  'POST /v1/sessions/:id/fork': () => ({ body: {} }),
  'DELETE /v1/sessions/:id/resources/:innerId': async ({ client, ids }) => ({
    ids: {
      resources: (
        await client.beta.sessions.resources.add(ids.sessions, { type: 'file', file_id: ids.files })
      ).id,
    },
  }),
  'POST /v1/api_keys': () => ({ body: { name: 'n' } }),
  'POST /v1/workspaces/:id/archive': () => ({ key: cuttle.key }),
  'POST /v1/sign_in': async ({ client }) => ({
    key: new URL((await client.post('/v1/sign_in_links')).url).hash.slice(1),
  }),
  'POST /v1/environments/:id/work/:innerId/ack': async ({ workerKey, ids }) => ({
    key: workerKey,
    ids: {
      work: (await clientFor(cuttle.url, workerKey).get(`/v1/environments/${ids.environments}/work/poll`)).id,
    },
  }),
  'DELETE /v1/environments/:id': async ({ client }) => ({
    ids: { environments: (await client.beta.environments.create({ name: 'e' })).id },
  }),
  'DELETE /v1/skills/:id/versions/:innerId': async ({ client, ids }) => {
    await client.beta.skills.versions.create(ids.skills, parts({ 'SKILL.md': skillMd() }));
  },
  'POST /v1/memory_stores/:id/memory_versions/:innerId/redact': async ({ client, ids }) => {
    await client.post(`/v1/memory_stores/${ids.memory_stores}/memories/${ids.memories}`, {
      body: { content: 'new' },
    });
  },
  'POST /v1/dreams/:id/cancel': async ({ client, ids }) => {
    const inputs = inputsFor({ id: ids.memory_stores }, [{ id: ids.sessions }]);
    cuttle.scripts.set('', () => new Promise(() => {}));
    return { ids: { dreams: (await client.beta.dreams.create({ inputs, model: MODEL })).id } };
  },
};

/** These need a joined worker, a child thread, an OAuth server or a person. Here they are refused, and so must leave no record. */
const REFUSED = [
  'POST /v1/sign_in/finish',
  'POST /v1/sign_in/switch',
  'DELETE /v1/people/:id',
  'POST /v1/people/:id/restore',
  'POST /v1/vault_connections',
  'POST /v1/vault_connections/finish',
  'DELETE /v1/environments/:id/workers/:innerId',
  'POST /v1/sessions/:id/threads/:innerId/archive',
];

async function call({ name, method, url, audience }, tenant, given = {}) {
  const ids = { ...tenant.ids, ...given.ids };
  const { body: sample = {}, form } = samplesFor(ids)[name.replace(/:(\w+)/g, '{$1}')] ?? {};
  const fields = new FormData();
  for (const [field, value] of Object.entries(form ?? {}))
    fields.set(field, Array.isArray(value) ? new File([value[1]], value[0]) : value);
  const body = form
    ? fields
    : Buffer.isBuffer(given.body)
      ? given.body
      : JSON.stringify(given.body ?? sample);
  const response = await fetch(
    cuttle.url + url.replace(/(\w+)\/:\w+/g, (_, kind) => `${kind}/${ids[kind]}`),
    {
      method,
      headers: { 'x-api-key': given.key ?? (audience === 'server_admins' ? cuttle.key : tenant.key) },
      body: method === 'POST' ? body : undefined,
    },
  );
  const [request_id, workspace_id] = ['request-id', 'anthropic-workspace-id'].map((header) =>
    response.headers.get(header),
  );
  // The record must be there as soon as the answer begins.
  const records = (await list({ workspace_id, limit: 20 })).filter(
    (record) => record.request_id === request_id,
  );
  return { ids, status: response.status, text: await response.text(), records: records.reverse() };
}

let shared: Awaited<ReturnType<typeof newTenant>>;
beforeAll(async () => {
  shared = await newTenant(cuttle);
});

test('only reads, checks, heartbeats, the start of a sign-in, calls to a model and the envelope of /mcp go unrecorded', () => {
  const unrecorded = routes.filter((route) => route.method !== 'GET' && !recorded.includes(route));
  expect(
    unrecorded.filter(({ url }) => !/_checks$|heartbeat$|sign_in\/start|^\/v1\/messages|^\/mcp$/.test(url)),
  ).toEqual([]);
  expect(routes.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(EXCEPTIONS)));
});

test.for(recorded.filter(({ audience }) => audience !== 'anyone'))('$name is recorded', async (route) => {
  const endsAnObject = /^DELETE.*:|\/(archive|stop)$/.test(route.name);
  const tenant = endsAnObject ? await newTenant(cuttle) : shared;
  const { ids, status, text, records } = await call(route, tenant, await PREPARED[route.name]?.(tenant));
  if (REFUSED.includes(route.name)) return expect([status >= 400, records]).toEqual([true, []]);
  expect(status, `${text}\nGive this route a sample, or a line in PREPARED.`).toBe(200);

  expect(records).toHaveLength(route.url.endsWith('/fork') ? 2 : 1);
  const [{ action, actor, key_id, resource, session_id, ...rest }] = records;
  expect(rest).toMatchObject({ route: route.name, ip: '127.0.0.1', via: 'api' });
  expect([ids.api_keys, ids.keys, 'admin']).toContain(key_id);
  expect(actor).toMatchObject({ type: 'api_key', id: key_id });
  expect(action).toMatch(/^[a-z]+(_[a-z]+)+$/);
  const answered = text.startsWith('{"') && !text.includes('\n') ? JSON.parse(text).id : undefined;
  if (route.url.startsWith('/v1/sessions/:id')) expect(session_id).toBe(ids.sessions);
  if (answered || route.url.includes(':')) expect([answered, ...Object.values(ids)]).toContain(resource.id);
});

test('every refusal for lack of a role is recorded', async () => {
  const reader = await cuttle.newKey({ workspace_id: shared.ids.workspaces, role: 'read_only' });
  const open = ['anyone', 'newcomers', 'also_readers', 'link_holders'];
  const closed = routes.filter(
    ({ method, audience }) =>
      !open.includes(audience) && (method !== 'GET' || /admins|writers/.test(audience)),
  );
  for (const route of closed)
    expect(await call(route, shared, { key: reader.key }), route.name).toMatchObject({
      status: 403,
      records: [{ action: 'access_refused', route: route.name, actor: actorOf(reader) }],
    });
});

test('a rehearsal, a repeat, a retry and an invalid request leave no record', async () => {
  const { id } = await cuttle.converse();
  const key = await cuttle.newKey();
  const client = clientFor(cuttle.url, key.key);
  const body = { display_name: 'v' };
  await client.post('/v1/vaults', { body, query: { dry_run: true } });
  await expectRefusal(client.post('/v1/vaults', { body: {} }), 400, 'display_name');
  const keyed = () => client.post('/v1/vaults', { body, headers: { 'idempotency-key': 'once' } });
  await Promise.all(Array.from({ length: 8 }, keyed));
  await keyed();
  expect(await list({ actor_id: key.id })).toMatchObject([{ action: 'vault_created' }]);

  const held = await cuttle.converse(() => new Promise(() => {}));
  for (const retries of ['0', '1'])
    await client.post(`/v1/sessions/${held.id}/events`, {
      body: { events: [message('Once.')] },
      headers: { 'x-stainless-retry-count': retries },
    });
  expect(await list({ session_id: held.id, action: 'message_sent' })).toHaveLength(1);
  expect(await list({ session_id: id, action: 'message_sent' })).toEqual([]);
});

test("a session's records name each sender, hold no content, and outlive it", async () => {
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const conversation = await cuttle.converse(
    [{ calls: [bash('echo CANARY')] }],
    { tools },
    { title: 'CANARY' },
  );
  const { id } = conversation;
  const asked = (await conversation.turn('CANARY')).find(({ type }) => type === 'agent.tool_use');
  const reviewer = await cuttle.newKey({ name: 'reviewer' });
  const client = clientFor(cuttle.url, reviewer.key);
  const denial = {
    type: 'user.tool_confirmation',
    tool_use_id: asked.id,
    result: 'deny',
    deny_message: 'CANARY',
  };
  await client.beta.sessions.events.send(id, { events: [denial] });
  await conversation.until();
  await expectRefusal(client.delete(`/v1/api_keys/${reviewer.key}`), 403, 'admin');

  const fork = await client.post(`/v1/sessions/${id}/fork`, { body: {} });
  const copy = await imported(cuttle, await exportOf(cuttle, id));
  const query = { types: ['user.message', 'user.tool_confirmation'] };
  for (const each of [fork, copy])
    expect((await client.get(`/v1/sessions/${each.id}/log`, { query })).data).toMatchObject([
      { actor: { id: 'admin' } },
      { actor: actorOf(reviewer) },
    ]);
  expect(await authorshipOf(fork.id)).toMatchObject([{ created_by: actorOf(reviewer) }]);

  await client.beta.sessions.delete(id);
  await cuttle.client.delete(`/v1/api_keys/${reviewer.id}`);
  const records = await list({ session_id: id, order: 'asc' });
  expect(records.map(({ action, actor }) => `${action} ${actor.name}`)).toEqual([
    'session_created The admin key',
    'message_sent The admin key',
    'denial_sent reviewer',
    'session_forked reviewer',
    'session_exported The admin key',
    'session_deleted reviewer',
  ]);
  expect(records[2].call_id).toBe(asked.id);
  expect(JSON.stringify(await list())).not.toMatch(/CANARY|cuttle_/);
  const span = { 'created_at[gt]': records[1].created_at, 'created_at[lte]': records[3].created_at };
  expect(await list({ resource_id: id, ...span })).toEqual([records[3], records[2]]);
});

async function authorshipOf(id, client = cuttle.client) {
  return (await client.get('/v1/authorship', { query: { resource_ids: [id] } })).data;
}

test("a deployment is the actor of its run's session", async () => {
  const deployment = await deploy(cuttle);
  const { session_id } = await cuttle.beta.deployments.run(deployment.id);
  const actor = { type: 'deployment', id: deployment.id, name: deployment.name };
  expect(await list({ session_id })).toMatchObject([{ action: 'session_created', actor }]);
  expect(await authorshipOf(session_id)).toMatchObject([{ created_by: actor }]);
  expect(await authorshipOf(session_id, shared.client)).toEqual([]);
  expect(await authorshipOf(deployment.id)).toMatchObject([
    { created_by: { id: 'admin' }, updated_by: null },
  ]);
});

test('a resource names who made it and who last changed it, until it is deleted', async () => {
  const { id } = await cuttle.vault();
  const editor = await cuttle.newKey();
  await clientFor(cuttle.url, editor.key).beta.vaults.update(id, { display_name: 'new' });
  await cuttle.beta.vaults.update(id, { display_name: 'new' });
  expect(await authorshipOf(id)).toMatchObject([
    { created_by: { id: 'admin' }, updated_by: actorOf(editor) },
  ]);
  expect(await authorshipOf(id, shared.client)).toEqual([]);
  await cuttle.beta.vaults.delete(id);
  expect(await authorshipOf(id)).toEqual([]);
});

test('an export has every record that matches, and a name in a CSV is no formula', async () => {
  const { id } = await cuttle.converse();
  const key = await cuttle.newKey({ name: '=SUM(1,"2")' });
  const events = Array(50).fill({ type: 'user.interrupt' });
  for (let sent = 0; sent < 11; sent++)
    await clientFor(cuttle.url, key.key).beta.sessions.events.send(id, { events });
  const exported = async (format) => {
    const response = await cuttle.client
      .get('/v1/audit_records/export', { query: { format, actor_id: key.id } })
      .asResponse();
    return (await response.text()).trimEnd().split('\n');
  };
  const records = await list({ actor_id: key.id, limit: 1000 });
  expect(records).toHaveLength(550);
  expect((await exported('jsonl')).map((line) => JSON.parse(line))).toEqual(records);
  const [heading, ...rows] = await exported('csv');
  expect([heading.replaceAll('"', ''), rows.length]).toEqual([
    expect.stringMatching(/^id,created_at,action,/),
    550,
  ]);
  expect(rows[0]).toContain(`,"'=SUM(1,""2"")",`);
});

test('a kill loses the record of no change that was acknowledged', async () => {
  const own = await ownDeployment();
  const client = own.client.withOptions({ maxRetries: 0 });
  const acknowledged = [];
  let killed: Promise<unknown>;
  const churn = async () => {
    for (;;) {
      const { id } = await client.beta.vaults.create({ display_name: 'v' });
      acknowledged.push(`vault_created ${id}`);
      await client.beta.vaults.delete(id);
      if (acknowledged.push(`vault_deleted ${id}`) > 60) killed ??= own.server.stop('SIGKILL');
    }
  };
  await Promise.allSettled(Array.from({ length: 8 }, churn));
  await killed;
  await own.server.start();
  const { data } = await clientFor(own.url).get('/v1/audit_records', { query: { limit: 1000 } });
  expect(acknowledged.length).toBeGreaterThan(60);
  expect(data.map(({ action, resource }) => `${action} ${resource.id}`)).toEqual(
    expect.arrayContaining(acknowledged),
  );
});
