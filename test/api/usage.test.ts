// Usage and monthly limits, through a real server.

import { expect, onTestFinished, test } from 'vitest';
import { cli } from '../support/cli.js';
import { clientFor, MODEL } from '../support/client.js';
import { wrongClock } from '../support/clock.js';
import { Conversation, message } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { ending, inputsFor, starting } from '../support/dreams.js';
import { exportOf, upload } from '../transfer/archives.js';

/** A token of output costs a cent. */
const config = { prices: { [MODEL]: { input: 0, output: 10_000 } } };
const cuttle = useDeployment({ config });

const DOLLAR = { text: 'Done.', usage: { output_tokens: 100 } };
/** It calls a tool that does not exist, so its turn goes on with no sandbox. */
const GOES_ON = { calls: [{ name: 'missing', input: {} }], usage: { output_tokens: 100 } };
const ASK = { model: MODEL, max_tokens: 100, messages: [{ role: 'user', content: 'Hello.' }] };

const setLimit = (holder, cents, client = cuttle.client) =>
  client.post('/v1/spend_limits', {
    body: { ...holder, max_list_cost: cents === null ? null : { amount: `${cents}`, currency: 'USD' } },
  });
const stopOf = (events) => events.at(-1).stop_reason.type;

/** An admin key of a new workspace, with an agent that plays `script`. */
async function team(script = () => DOLLAR, { on = cuttle, name = 'ci' } = {}) {
  const workspace = await on.client.post('/v1/workspaces', { body: { name: 'Research' } });
  const { key, id } = await on.newKey({ workspace_id: workspace.id, role: 'admin', name });
  const client = clientFor(on.url, key);
  on.scripts.set(id, script).set('', () => DOLLAR);
  const agent = await client.beta.agents.create({ name, model: MODEL, system: `[script ${id}]` });
  const environment = await client.beta.environments.create({ name: 'test' });
  const params = { agent: agent.id, environment_id: environment.id };
  const join = async (session, as = client) => {
    const conversation = await new Conversation(as, session.id).open();
    onTestFinished(() => conversation.close());
    return conversation;
  };
  return {
    client,
    key,
    params,
    join,
    asKey: { api_key_id: id },
    asWorkspace: { workspace_id: workspace.id },
    start: async (as = client) => join(await as.beta.sessions.create(params), as),
    usage: (group_by) => client.get('/v1/usage', { query: { group_by } }),
  };
}

test('sessions, forks, runs and messages add up by each group, and imports and deletions change nothing', async () => {
  const name = '=1+1,"x"';
  const { client, key, params, start, join, usage, asKey } = await team(undefined, { name });
  const first = await start();
  await first.turn('Go.');
  await (await join(await client.post(`/v1/sessions/${first.id}/fork`))).turn('Again.');
  await client.messages.create(ASK);
  const deployment = await client.beta.deployments.create({
    name: 'Nightly',
    ...params,
    initial_events: [message('Go.')],
  });
  const { session_id } = await client.beta.deployments.run(deployment.id);
  await expect.poll(async () => (await client.beta.sessions.retrieve(session_id)).status).toBe('idle');

  const before = await usage('day');
  await upload({ url: cuttle.url, key }, await exportOf({ url: cuttle.url, key }, first.id));
  await client.beta.sessions.delete(first.id);
  expect((await client.beta.sessions.list()).data).toHaveLength(3);
  expect(await usage('day')).toEqual(before);
  expect(before.total).toMatchObject({ output_tokens: 400, list_cost: { amount: '400', currency: 'USD' } });

  const groups = async (by) => (await usage(by)).data.map((row) => [row.id, row.name, row.output_tokens]);
  expect(await groups('agent')).toEqual([
    [params.agent, name, 300],
    [null, null, 100],
  ]);
  expect(await groups('model')).toEqual([[MODEL, MODEL, 400]]);
  expect(await groups('actor')).toEqual([[asKey.api_key_id, name, 400]]);
  expect(await groups('deployment')).toEqual([
    [null, null, 300],
    [deployment.id, 'Nightly', 100],
  ]);

  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: key };
  expect((await cli(env, 'usage', '--by', 'actor', '--csv')).stdout).toContain(`,"'=1+1,""x""",`);
  expect((await cli(env, 'usage', '--by', 'deployment')).stdout).toMatch(/^Nightly\t\d+\t100\t.*\$1\.00$/m);
  await expectRefusal(client.get('/v1/usage?from=2027-02-01&to=2027-01-01'), 400, 'from');
  await expectRefusal(client.get('/v1/usage?to=2027-02-30'), 400, 'date');
});

test('a limit pauses a turn, refuses new work, says which it is, and lets the turn go on once raised', async () => {
  const { client, key, params, start, asWorkspace } = await team([GOES_ON, GOES_ON, DOLLAR]);
  await client.messages.create(ASK);
  expect(await setLimit(asWorkspace, 150)).toMatchObject({ spent: { amount: '100' }, is_reached: false });
  const session = await start();
  expect(stopOf(await session.turn('Go.'))).toBe('budget_reached');
  expect((await session.retrieve()).usage.output_tokens).toBe(100);

  const reached = 'limit of $1.50 for the workspace "Research"';
  await expectRefusal(session.send(message('More.')), 400, reached);
  await expectRefusal(
    client.beta.sessions.create({ ...params, initial_events: [message('Go.')] }),
    400,
    reached,
  );
  await expectRefusal(client.messages.create({ ...ASK, stream: true }), 400, reached);
  const as = (CUTTLE_API_KEY) => ({ CUTTLE_URL: cuttle.url, CUTTLE_API_KEY });
  expect((await cli(as(key), 'sessions', 'why', session.id)).stdout.replace(/\s+/g, ' ')).toContain(reached);

  await setLimit(asWorkspace, 180);
  expect(await client.get(`/v1/sessions/${session.id}/diagnosis`)).toMatchObject({
    attention: 'budget',
    waiting_on: { reason: 'spend_limit' },
    spend_limit: { scope: 'workspace', max_list_cost: { amount: '180' } },
  });
  await cli(as(cuttle.key), 'limits', 'set', '10', '--workspace', asWorkspace.workspace_id);
  expect(stopOf(await session.until())).toBe('end_turn');
  expect((await cli(as(key), 'limits')).stdout).toContain('Research\t$4.00\t$10.00\topen');
});

test('cuttle run names the limit that paused it, and an interrupted turn does not go on', async () => {
  const { client, key, params, asKey } = await team([GOES_ON]);
  await setLimit(asKey, 50);
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: key };
  const run = cli(env, 'run', 'Go.', '--agent', params.agent, '--environment', params.environment_id);
  await expect(run).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('$0.50 for the key "ci"'),
  });
  const [{ id }] = (await client.beta.sessions.list()).data;
  await client.beta.sessions.events.send(id, { events: [{ type: 'user.interrupt' }] });
  await setLimit(asKey, null);
  expect(await client.get(`/v1/sessions/${id}/diagnosis`)).toMatchObject({
    waiting_on: { reason: 'message' },
  });
  expect((await client.beta.sessions.retrieve(id)).usage.output_tokens).toBe(100);
});

test("a key's limit holds for the keys it makes, its forks, runs and dreams, and others' sessions", async () => {
  const { client, params, start, asKey, asWorkspace } = await team();
  const keyOf = async (maker) =>
    clientFor(cuttle.url, (await maker.post('/v1/api_keys', { body: { name: 'made', role: 'admin' } })).key);
  const grandchild = await keyOf(await keyOf(client));
  await (await start(grandchild)).turn('Go.');
  expect(await setLimit(asKey, 100)).toMatchObject({ is_reached: true });

  const reached = 'for the key "ci"';
  const other = await start(clientFor(cuttle.url, (await cuttle.newKey(asWorkspace)).key));
  expect(stopOf(await other.turn('Go.'))).toBe('end_turn');
  const fork = await client.post(`/v1/sessions/${other.id}/fork`);
  for (const id of [other.id, fork.id])
    await expectRefusal(client.beta.sessions.events.send(id, { events: [message('Go.')] }), 400, reached);
  await expectRefusal(client.post(`/v1/sessions/${fork.id}/wake`), 400, reached);
  await expectRefusal(grandchild.messages.create(ASK), 400, reached);
  const deployment = await client.beta.deployments.create({
    name: 'Run',
    ...params,
    initial_events: [message('Go.')],
  });
  expect((await client.beta.deployments.run(deployment.id)).error.message).toContain(reached);
  const store = await client.beta.memoryStores.create({ name: 'store' });
  const dream = await client.beta.dreams.create({ inputs: inputsFor(store, [other]), model: MODEL });
  expect((await ending(client, dream)).error.message).toContain(reached);
  expect(stopOf(await other.turn('Again.'))).toBe('end_turn');
});

test('a dream waits at a limit, and goes on', async () => {
  const { client, start, usage, asKey } = await team();
  const [store, session] = [await client.beta.memoryStores.create({ name: 'store' }), await start()];
  cuttle.scripts.set('', [GOES_ON, DOLLAR]);
  await setLimit(asKey, 50);
  const dream = await client.beta.dreams.create({ inputs: inputsFor(store, [session]), model: MODEL });
  const { session_id } = await starting(client, dream);
  await expect.poll(async () => (await client.beta.sessions.retrieve(session_id)).status).toBe('idle');
  await setLimit(asKey, null);
  expect((await ending(client, dream)).usage.output_tokens).toBe(200);
  expect((await usage('actor')).data).toMatchObject([{ id: asKey.api_key_id, output_tokens: 200 }]);
});

test('a fork or an import is under the limit of whoever made it, and not of whoever paid for its source', async () => {
  const { client, key, start, asKey, asWorkspace } = await team();
  const source = await start();
  await source.turn('Go.');
  await setLimit(asKey, 100);
  const limitOn = async ({ id }) => (await client.get(`/v1/sessions/${id}/diagnosis`)).spend_limit?.id;
  const colleague = clientFor(cuttle.url, (await cuttle.newKey(asWorkspace)).key);
  const theirs = await colleague.post(`/v1/sessions/${source.id}/fork`);
  expect(await limitOn(theirs)).toBeUndefined();
  expect(await limitOn(await client.post(`/v1/sessions/${theirs.id}/fork`))).toBe(asKey.api_key_id);
  const imported = await upload(
    { url: cuttle.url, key },
    await exportOf({ url: cuttle.url, key }, theirs.id),
  );
  expect(await limitOn(imported.body)).toBe(asKey.api_key_id);
});

test("cuttle limits lifts a revoked key's limit, and takes no empty name to mean the workspace", async () => {
  const { start, asKey, asWorkspace } = await team([GOES_ON, DOLLAR]);
  await setLimit(asKey, 50);
  const colleague = clientFor(cuttle.url, (await cuttle.newKey(asWorkspace)).key);
  const session = await start();
  expect(stopOf(await session.turn('Go.'))).toBe('budget_reached');
  await cuttle.client.delete(`/v1/api_keys/${asKey.api_key_id}`);
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  await cli(env, 'limits', 'set', 'none', '--key', asKey.api_key_id);
  await expect
    .poll(async () => (await colleague.beta.sessions.retrieve(session.id)).usage.output_tokens, {
      timeout: 20_000,
    })
    .toBe(200);

  for (const flag of ['--key', '--workspace'])
    await expect(cli(env, 'limits', 'set', '1', flag, '')).rejects.toMatchObject({
      stderr: expect.stringContaining('has the name or id ""'),
    });
  expect((await cuttle.client.get('/v1/spend_limits')).data).toEqual([]);
});

test('a model with no price has tokens and no cost, and is refused under a limit', async () => {
  const { client, params, join, usage, asWorkspace } = await team();
  const unpriced = {
    ...params,
    agent: { type: 'agent_with_overrides', id: params.agent, model: 'claude-own-1' },
  };
  const session = await join(await client.beta.sessions.create(unpriced));
  await session.turn('Go.');
  const { data } = await usage('model');
  expect(data).toMatchObject([{ id: 'claude-own-1', output_tokens: 100, list_cost: null }]);
  expect(data[0].unpriced_tokens).toBeGreaterThan(100);

  await setLimit(asWorkspace, 1000);
  await expectRefusal(client.beta.sessions.create(unpriced), 400, 'model_not_budgetable');
  await expectRefusal(client.messages.create({ ...ASK, model: 'claude-own-1' }), 400, 'model_not_budgetable');
  expect(JSON.stringify(await session.turn('Again.'))).toContain('There is a monthly limit');
  expect((await usage('model')).total.output_tokens).toBe(100);
});

test("only the server's admins set limits, or read another workspace's usage", async () => {
  const [{ client, asKey, asWorkspace }, other] = [await team(), await team()];
  await client.messages.create(ASK);
  await expectRefusal(setLimit(asKey, null, client), 403, 'default workspace');
  await expectRefusal(setLimit({ ...asKey, ...asWorkspace }, 1), 400, 'either');
  await expectRefusal(setLimit({ api_key_id: 'apikey_none' }, 1), 404, 'API key');
  const member = clientFor(cuttle.url, (await cuttle.newKey()).key);
  for (const path of ['/v1/usage', '/v1/usage/csv', '/v1/spend_limits']) {
    await expectRefusal(other.client.get(path, { query: asWorkspace }), 404, 'workspace');
    await expectRefusal(member.get(path, { query: asWorkspace }), 403, 'admin');
  }
  expect((await cuttle.client.get('/v1/usage', { query: asWorkspace })).total.output_tokens).toBe(100);
});

test('a paused turn outlasts a crash and goes on when the month ends, and a schedule is charged to its maker', async () => {
  const { env, setAhead } = wrongClock();
  const own = await ownDeployment({ config, nodes: null, env });
  const { client, params, start, asKey, usage } = await team([GOES_ON, DOLLAR], { on: own });
  const { resets_at } = await setLimit(asKey, 1000, own.client);
  own.scripts.set('', [{ text: 'Dear.', usage: { output_tokens: 950 } }]);
  await client.messages.create(ASK);
  const session = await start();
  expect(stopOf(await session.turn('Go.'))).toBe('budget_reached');
  const schedule = { type: 'cron', expression: '0 0 1 * *', timezone: 'UTC' };
  await client.beta.deployments.create({
    name: 'Monthly',
    ...params,
    initial_events: [message('Go.')],
    schedule,
  });

  await own.server.stop('SIGKILL');
  setAhead(Date.parse(resets_at) - Date.now());
  await own.server.start();
  const sessions = async () => (await client.beta.sessions.list()).data.map(({ status }) => status);
  await expect
    .poll(async () => (await usage('actor')).data, { timeout: 20_000 })
    .toMatchObject([{ id: asKey.api_key_id, output_tokens: 300 }]);
  await expect.poll(sessions).toEqual(['idle', 'idle']);
});
