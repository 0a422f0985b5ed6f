// Generated from the route table, so a new route is tested as soon as it exists.

import { describe, expect, test } from 'vitest';
import { apiRoutes } from '../../src/api/routes/index.js';
import { operationRoutes } from '../../src/api/routes/operations.js';
import { clientFor } from '../support/client.js';
import { message } from '../support/conversation.js';
import { oauth } from '../support/credentials.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { inputsFor } from '../support/dreams.js';
import { newTenant } from '../support/tenant.js';

const cuttle = useDeployment({ config: { rate_limits: { failed_sign_ins_per_minute: 1000 } } });
const routes = [...apiRoutes({}), ...operationRoutes({})].map((route) => ({
  ...route,
  name: `${route.method} ${route.url}`,
}));

/** For the routes that take no empty body. */
const BODIES = {
  'POST /v1/sessions/:id/events': { events: [message('Hello.')] },
  'POST /v1/sessions/:id/resources/:innerId': { authorization_token: 'new' },
  'POST /v1/sessions/:id/resources': (ids) => ({ type: 'file', file_id: ids.files }),
  'POST /v1/sessions/:id/hands': (ids) => ({ name: 'other', environment_id: ids.environments }),
  'POST /v1/sessions/:id/preview_links': { port: 8000 },
  'POST /v1/memory_stores/:id/memories': { path: '/new', content: '' },
  'POST /v1/vaults/:id/credentials': { auth: oauth('https://other.example.com') },
};

const QUERIES = { 'GET /v1/sessions/:id/ports/connection': '?port=8000' };

/** A poll needs a worker's key, no worker has joined here, and no sandbox runs. */
const OWNERS_GET = {
  'GET /v1/sessions/:id/ports/connection': [409],
  'GET /v1/environments/:id/work/poll': [403],
  'DELETE /v1/environments/:id/workers/:innerId': [404],
};

const tenant = () => newTenant(cuttle);

async function statusOf({ name, method, url }, key: string, ids = {}, innerIds = ids) {
  const path = url.replace(
    /(\w+)\/:(\w+)/g,
    (_, kind, param) => `${kind}/${(param === 'id' ? ids : innerIds)[kind]}`,
  );
  const body = typeof BODIES[name] === 'function' ? BODIES[name](ids) : (BODIES[name] ?? {});
  const response = await fetch(cuttle.url + path + (QUERIES[name] ?? ''), {
    method,
    headers: { 'x-api-key': key },
    body: method === 'POST' ? JSON.stringify(body) : undefined,
  });
  await response.body?.cancel();
  return response.status;
}

/** Every request of theirs is refused, so one will do for all. */
let outsider: ReturnType<typeof tenant>;

// People belong to the server, and not to a workspace.
test.for(routes.filter(({ url }) => url.includes(':') && !url.startsWith('/v1/people')))(
  "$name is 404 for another workspace's object",
  async (route) => {
    outsider ??= tenant();
    const [owner, stranger] = await Promise.all([tenant(), outsider]);
    expect(await statusOf(route, stranger.key, owner.ids)).toBe(404);
    if (route.url.includes(':innerId'))
      expect(await statusOf(route, stranger.key, stranger.ids, owner.ids)).toBe(404);
    // The server's admins manage every workspace and its keys, and see nothing else of it.
    if (!route.audience?.endsWith('admins')) expect(await statusOf(route, cuttle.key, owner.ids)).toBe(404);
    expect(OWNERS_GET[route.name] ?? [200, 400], 'for its owner').toContain(
      await statusOf(route, owner.key, owner.ids),
    );
  },
);

test.for(routes.filter(({ name, audience }) => audience !== 'anyone' && /^GET \/v1\/[^:]+s$/.test(name)))(
  "$name lists nothing of another workspace's",
  async ({ url }) => {
    const [owner, stranger] = await Promise.all([tenant(), tenant()]);
    await owner.client.beta.vaults.credentials.mcpOAuthValidate(owner.ids.credentials, {
      vault_id: owner.ids.vaults,
    });
    const [own, other] = await Promise.all([owner.client.get(url), stranger.client.get(url)]);
    expect(own.data).not.toEqual([]);
    expect(own.data.filter(({ id }) => JSON.stringify(other).includes(id))).toEqual([]);
  },
);

test("a body or a query cannot name another workspace's object", async () => {
  const [{ ids: theirs }, { ids, client }] = await Promise.all([tenant(), tenant()]);
  const create = (params) =>
    client.beta.sessions.create({ agent: ids.agents, environment_id: ids.environments, ...params });
  const query = { workspace_id: theirs.workspaces };
  await expectRefusal(create({ agent: theirs.agents }), 404, theirs.agents);
  await expectRefusal(create({ environment_id: theirs.environments }), 404, theirs.environments);
  await expectRefusal(create({ vault_ids: [ids.vaults, theirs.vaults] }), 404, theirs.vaults);
  await expectRefusal(
    client.post('/v1/api_keys', { body: { name: 'mine', ...query } }),
    404,
    theirs.workspaces,
  );
  const attach = { body: { name: 'theirs', hand_id: theirs.hand } };
  await expectRefusal(client.post(`/v1/sessions/${ids.sessions}/hands`, attach), 404, theirs.hand);
  const dream = (store, session) =>
    client.beta.dreams.create({ inputs: inputsFor({ id: store }, [{ id: session }]), model: 'scripted' });
  await expectRefusal(dream(theirs.memory_stores, ids.sessions), 404, theirs.memory_stores);
  await expectRefusal(dream(ids.memory_stores, theirs.sessions), 404, theirs.sessions);
  await expectRefusal(client.get('/v1/api_keys', { query }), 404, theirs.workspaces);
  await expectRefusal(client.get('/v1/audit_records', { query }), 404, theirs.workspaces);
});

test('an Idempotency-Key belongs to its workspace', async () => {
  const options = { headers: { 'idempotency-key': 'same' } };
  const create = async () => (await tenant()).client.beta.vaults.create({ display_name: 'same' }, options);
  expect((await create()).id).not.toBe((await create()).id);
});

test("one admin key is not given the answer to another's Idempotency-Key", async () => {
  const other = await cuttle.client.post('/v1/api_keys', { body: { name: 'other', role: 'admin' } });
  const same = { body: { name: 'made' }, headers: { 'idempotency-key': 'a new key' } };
  const made = await cuttle.client.post('/v1/api_keys', same);
  await expectRefusal(clientFor(cuttle.url, other.key).post('/v1/api_keys', same), 400, 'another caller');
  expect(await cuttle.client.post('/v1/api_keys', same)).toEqual(made);
});

describe('the routes that refuse', () => {
  const answering = async (status: number, key: string) => {
    const statuses = await Promise.all(routes.map((route) => statusOf(route, key)));
    return routes.filter((_, index) => statuses[index] === status).map(({ name }) => name);
  };
  const names = (pattern: RegExp) => routes.map(({ name }) => name).filter((name) => pattern.test(name));
  const FOR_ADMINS =
    'workspaces|people|keys|audit_records|storage|retention|metrics|model_checks|POST.*spend_limits|DELETE.*workers';

  test('a wrong key are all but the health checks, and those that sign a person in', async () => {
    expect(await answering(401, 'wrong')).toEqual(
      names(/^(?!GET \/(healthz|readyz|v1\/worker_link)$|.*sign_in\/(options|start|finish))/),
    );
  });

  test('a read-only key are those that change or run anything, and those for admins', async () => {
    const { key } = await cuttle.newKey({ role: 'read_only' });
    expect(await answering(403, key)).toEqual(
      names(new RegExp(`^(?!GET|.*/sign_in|POST /mcp)|/visit$|/connection$|${FOR_ADMINS}`)),
    );
  });

  test('a member are those for admins', async () => {
    expect(await answering(403, (await cuttle.newKey()).key)).toEqual(names(new RegExp(FOR_ADMINS)));
  });

  test("a worker's key are all but its own environment's work and sessions", async () => {
    const { client, ids } = await tenant();
    const { key } = await client.post(`/v1/environments/${ids.environments}/keys`);
    const statuses = await Promise.all(routes.map((route) => statusOf(route, key, ids)));
    expect(routes.filter((_, index) => statuses[index] !== 403).map(({ name }) => name)).toEqual(
      names(
        /\/work(\/poll|.*\/(ack|heartbeat|stop))?$|z$|worker_link|POST .*sign_in$|sign_in\/(options|start|finish)/,
      ),
    );
  });

  test("another workspace's admin are those that concern the whole server", async () => {
    expect(await answering(403, (await tenant()).key)).toEqual([
      'POST /v1/workspaces',
      'DELETE /v1/people/:id',
      'POST /v1/people/:id/restore',
      'POST /v1/model_checks',
      'POST /v1/spend_limits',
      'GET /metrics',
    ]);
  });
});
