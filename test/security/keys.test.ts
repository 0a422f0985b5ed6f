import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { Conversation } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { folderOf } from '../support/skills.js';

const cuttle = useDeployment();
const list = (deployment, key: string) => clientFor(deployment.url, key).beta.agents.list();

/** For a server that is given `env`. It stands at `time` until it is started, and is right from then on. */
function stoppedClock() {
  const time = Date.now();
  const preload = `const { now } = Date; Date.now = () => (require('node:fs').existsSync(__filename) ? ${time} : now());`;
  const file = join(folderOf({ 'clock.cjs': preload }), 'clock.cjs');
  return { time, env: { NODE_OPTIONS: `--require ${file}` }, start: () => rmSync(file) };
}

test('a key is shown once, and is a member by default', async () => {
  const { key, ...record } = await cuttle.newKey();
  expect(record).toMatchObject({ type: 'api_key', role: 'member', requests_per_minute: null });
  expect((await cuttle.client.get('/v1/api_keys')).data).toContainEqual(record);
  const { response } = await list(cuttle, key).withResponse();
  expect(response.headers.get('anthropic-workspace-id')).toBe(record.workspace_id);
});

test('revoking a key refuses it at once, and ends its streams and no others', async () => {
  const { key, id } = await cuttle.newKey({ role: 'read_only' });
  const conversation = await cuttle.converse();
  const watcher = await new Conversation(clientFor(cuttle.url, key), conversation.id).open();

  await cuttle.client.delete(`/v1/api_keys/${id}`);
  await expectRefusal(list(cuttle, key), 401, 'revoked');
  await conversation.turn('Hello.');
  expect(await watcher.rest()).toEqual([]);
  const { data } = await cuttle.client.get('/v1/api_keys', { query: { include_archived: true } });
  expect(data.find((each) => each.id === id).archived_at).not.toBeNull();
});

test("a key's expiry ends it, its streams and the keys that it made", async () => {
  const clock = stoppedClock();
  const own = await ownDeployment({ env: clock.env });
  const { id } = await own.converse();
  await expectRefusal(own.newKey({ expires_at: '2020-01-01T00:00:00Z' }), 400, 'future');
  const brief = await own.newKey({ role: 'admin', expires_at: new Date(clock.time + 100) });
  const client = clientFor(own.url, brief.key);
  const make = (expires_at?) => client.post('/v1/api_keys', { body: { name: 'child', expires_at } });
  const watcher = await new Conversation(client, id).open();
  const child = await make();
  await expectRefusal(make('2999-01-01T00:00:00Z'), 400, 'no later than');

  clock.start();
  await watcher.rest();
  for (const { key } of [brief, child]) await expectRefusal(list(own, key), 401, 'expired');
});

test('archiving a workspace stops its keys, and the default one cannot be archived', async () => {
  const { id } = await cuttle.client.post('/v1/workspaces', { body: { name: 'Équipe' } });
  const { key } = await cuttle.newKey({ workspace_id: id });
  await list(cuttle, key);
  expect(await cuttle.client.post(`/v1/workspaces/${id}/archive`)).toMatchObject({ name: 'Équipe' });
  await expectRefusal(list(cuttle, key), 401, 'revoked');
  await expectRefusal(cuttle.newKey({ workspace_id: id }), 400, 'archived');

  const { workspace_id } = await cuttle.newKey();
  await expectRefusal(cuttle.client.post(`/v1/workspaces/${workspace_id}/archive`), 400, 'default');
});

test("each key has its own allowance: its own, or else the operator's", async () => {
  const own = await ownDeployment({ config: { rate_limits: { requests_per_minute: 3 } } });
  const keys = [await own.newKey({ requests_per_minute: 1 }), await own.newKey()];
  for (const [index, allowed] of [1, 3].entries()) {
    for (let count = 0; count < allowed; count++) await list(own, keys[index].key);
    const error = await expectRefusal(list(own, keys[index].key), 429, `${allowed} a minute`);
    expect(error.error.error.type).toBe('rate_limit_error');
    expect(Number(error.headers.get('retry-after'))).toSatisfy((wait) => wait > 0 && wait <= 60 / allowed);
  }
});

test("a workspace's admin cannot choose a key's limit, and passes on its own", async () => {
  const own = await ownDeployment({ config: { rate_limits: { requests_per_minute: 100 } } });
  const { id } = await own.client.post('/v1/workspaces', { body: { name: 'tenant' } });
  const admin = async (more = {}) =>
    clientFor(own.url, (await own.newKey({ workspace_id: id, role: 'admin', ...more })).key);
  const create = (client, more = {}) => client.post('/v1/api_keys', { body: { name: 'key', ...more } });

  await expectRefusal(create(await admin(), { requests_per_minute: 101 }), 403, 'requests_per_minute');
  expect((await create(await admin({ requests_per_minute: 5 }))).requests_per_minute).toBe(5);
  expect((await own.newKey({ requests_per_minute: 101 })).requests_per_minute).toBe(101);
});

test('by default, guessing keys is soon refused, even a right guess, and keys in use go on working', async () => {
  const own = await ownDeployment();
  await list(own, own.key);
  const guess = (key) =>
    list(own, key).then(
      () => 200,
      ({ status }) => status,
    );
  const statuses = await Promise.all(Array.from({ length: 40 }, (_, index) => guess(`guess-${index}`)));
  expect(new Set(statuses)).toEqual(new Set([401, 429]));

  // The limit allows one more guess every few seconds. If a wrong one is refused, it allowed none just before.
  let answers: number[];
  do answers = [await guess((await own.newKey()).key), await guess(own.key)];
  while ((await guess('wrong')) === 401);
  expect(answers).toEqual([429, 200]);
});
