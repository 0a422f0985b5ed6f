import { EventEmitter } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { variable } from '../support/credentials.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { ASK, delegate, team } from '../support/team.js';
import { REACHING, UNLISTED_HOST, upstream } from '../support/upstream.js';

const cuttle = useDeployment({
  env: REACHING,
  config: { webhooks: { first_retry_seconds: 0.05, retry_for_seconds: 2 } },
});
const ENDPOINTS = '/v1/webhook_endpoints';

async function endpointFor(event_types: string[], answer?, options?) {
  const host = await upstream(answer, options);
  const { id, secret } = await cuttle.client.post(ENDPOINTS, {
    body: { url: `${host.url}/hook`, event_types },
  });
  onTestFinished(() => cuttle.client.delete(`${ENDPOINTS}/${id}`));
  const events = (key = secret) =>
    host.received.map(({ body, headers }) => cuttle.beta.webhooks.unwrap(body.toString(), { headers, key }));
  return {
    path: `${ENDPOINTS}/${id}`,
    host,
    events,
    types: () =>
      events()
        .map(({ data }) => data.type)
        .sort(),
    deliveries: async () => (await cuttle.client.get(`${ENDPOINTS}/${id}/deliveries`)).data,
  };
}

test("a session's life is told once, signed so that the SDK verifies it", async () => {
  const wanted = [
    'deleted',
    'requires_action',
    'status_idled',
    'status_run_started',
    'status_terminated',
    'thread_created',
    'thread_idled',
    'updated',
  ].map((name) => `session.${name}`);
  const hook = await endpointFor(wanted);
  const { session_id, lead } = await team(cuttle, [
    await cuttle.agent([{ calls: [{ name: 'ask' }] }], { name: 'worker', tools: [ASK] }),
  ]);
  await lead(delegate('worker'));
  await cuttle.beta.sessions.update(session_id, { title: 'New' });
  await cuttle.beta.sessions.archive(session_id);
  await cuttle.beta.sessions.delete(session_id);
  await expect.poll(hook.types).toEqual(wanted);
  expect(hook.events()[0]).toMatchObject({
    type: 'event',
    id: expect.stringMatching(/^whe_/),
    data: { id: session_id, session_id },
  });
  expect(await cuttle.client.get(hook.path)).not.toHaveProperty('secret');
});

test('a budget is reached once for each value', async () => {
  const hook = await endpointFor(['session.budget_reached']);
  const budget = { type: 'limit', max_list_cost: { amount: '1', currency: 'USD' } };
  const conversation = await cuttle.converse(
    [{ text: 'Dear.', usage: { output_tokens: 9000 } }],
    {},
    { budget },
  );
  await conversation.turn('Go.');
  await cuttle.beta.sessions.update(conversation.id, { title: 'New' });
  expect(await hook.deliveries()).toHaveLength(1);
});

test('only real changes are told, with their cascades, and only to their workspace', async () => {
  const hook = await endpointFor([
    'agent.updated',
    'environment.created',
    'vault.deleted',
    'vault_credential.deleted',
  ]);
  const { id } = await cuttle.agent();
  for (const name of ['Same', 'Same']) await cuttle.beta.agents.update(id, { name });
  await expectRefusal(cuttle.beta.agents.update(id, { name: 'Stale', version: 1 }), 409, 'version');
  await cuttle.beta.vaults.delete((await cuttle.vault(variable('TOKEN', 'secret-value'))).id);
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'other' } });
  const other = cuttle.client.withOptions({
    apiKey: (await cuttle.newKey({ workspace_id: workspace.id })).key,
  });
  await other.beta.environments.create({ name: 'theirs' });
  await expectRefusal(other.get(hook.path), 404, 'No webhook endpoint');
  expect(await hook.deliveries()).toHaveLength(3);
  await expect.poll(hook.types).toEqual(['agent.updated', 'vault.deleted', 'vault_credential.deleted']);
});

test('a failure is retried until it is given up, and can be redelivered under a new secret', async () => {
  let status = 302;
  const hook = await endpointFor(['vault.created'], (_, response) =>
    response.writeHead(status, { location: '/elsewhere' }).end(),
  );
  await cuttle.vault();
  await expect.poll(hook.deliveries).toMatchObject([{ status: 'failed', next_attempt_at: null }]);
  const [failed] = await hook.deliveries();
  expect(failed.attempts.length).toBeGreaterThan(1);
  expect(
    new Set(hook.host.received.splice(0).map(({ url, headers }) => `${url} ${headers['webhook-id']}`)),
  ).toEqual(new Set([`/hook ${failed.event.id}`]));

  status = 204;
  const { secret } = await cuttle.client.post(`${hook.path}/rotate_secret`);
  await cuttle.client.post(`${hook.path}/deliveries/${failed.id}/redeliver`);
  await expect
    .poll(hook.deliveries)
    .toMatchObject([{ status: 'succeeded', attempts: [{ status_code: 204 }] }, { id: failed.id }]);
  expect(hook.events(secret)).toEqual([failed.event]);
  expect(() => hook.events()).toThrow('signature');
});

test('redelivery while an attempt is in flight sends nothing more', async () => {
  const answering = new EventEmitter();
  const hook = await endpointFor(
    ['vault.created'],
    (_, response) => void answering.once('go', () => response.end()),
  );
  await cuttle.vault();
  await expect.poll(() => hook.host.received).toHaveLength(1);
  const [{ id }] = await hook.deliveries();
  expect(await cuttle.client.post(`${hook.path}/deliveries/${id}/redeliver`)).toMatchObject({
    id,
    status: 'pending',
  });
  answering.emit('go');
  await expect.poll(hook.deliveries).toMatchObject([{ id, status: 'succeeded' }]);
  expect(hook.host.received).toHaveLength(1);
});

test('a private host that the operator has not allowed is not reached', async () => {
  const hook = await endpointFor(['vault.created'], undefined, { host: UNLISTED_HOST });
  await cuttle.vault();
  await expect.poll(async () => (await hook.deliveries())[0].attempts[0]?.error).toContain('private address');
  expect(hook.host.received).toEqual([]);
  await expectRefusal(
    cuttle.client.post(ENDPOINTS, { body: { url: 'http://example.test', event_types: ['vault.created'] } }),
    400,
    'https',
  );
  await expectRefusal(
    cuttle.client.post(hook.path, { body: { event_types: ['session.status_idle'] } }),
    400,
    /^event_types\.0/,
  );
});

test('a memory store has webhooks, and its memories have none', async () => {
  const types = ['created', 'archived', 'deleted'].map((change) => `memory_store.${change}`);
  const hook = await endpointFor(types);
  const { memoryStores } = cuttle.beta;
  const { id } = await memoryStores.create({ name: 'Notes' });
  await memoryStores.update(id, { name: 'Renamed' });
  await memoryStores.memories.create(id, { path: '/a', content: '' });
  await memoryStores.archive(id);
  await memoryStores.delete(id);
  const queued = (await hook.deliveries()).map(({ event }) => event.data).reverse();
  expect(queued).toMatchObject(types.map((type) => ({ type, id, memory_store_id: id })));
});
