// The routes come from the route table, so a new one is tested as soon as it exists.

import { beforeAll, describe, expect, test } from 'vitest';
import { apiRoutes } from '../../src/api/routes/index.js';
import { runsOf, setDue } from '../deployments/due.js';
import { bearer, mcpServer, PATIENT, sessionWith } from '../mcp/servers.js';
import { clientFor } from '../support/client.js';
import { message } from '../support/conversation.js';
import { oauth, variable } from '../support/credentials.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { deploy, FAR_OFF } from '../support/schedules.js';
import { parts, skillMd } from '../support/skills.js';
import { REACHING } from '../support/upstream.js';

const cuttle = useDeployment({ env: REACHING, config: PATIENT });

async function user(name: string, role = 'member') {
  const { id, key } = await cuttle.newKey({ name, role });
  const client = clientFor(cuttle.url, key);
  return { id, key, client, beta: client.beta };
}

let owner: Awaited<ReturnType<typeof user>>;
let [member, admin]: (typeof owner)[] = [];
let base: { agent: string; environment_id: string };

beforeAll(async () => {
  [owner, member, admin] = await Promise.all([user('owner'), user('member'), user('admin', 'admin')]);
  base = { agent: (await cuttle.agent()).id, environment_id: (await newEnvironment()).id };
});

const newEnvironment = (config?) => cuttle.beta.environments.create({ name: 'test', config });
const privateVault = (who = owner) => who.beta.vaults.create({ display_name: 'mine', private: true });
const sessionOf = (who, ...vaults) =>
  who.beta.sessions.create({ ...base, vault_ids: vaults.map(({ id }) => id) });
const refusal = (vault) => `The vault "mine" (${vault.id}) is private to "owner" (${vault.owner.id})`;
const expectPrivate = (request, vault) => expectRefusal(request, 403, refusal(vault));

test('a case saved from a private session is used only by its owner, and deleted also by an admin', async () => {
  const vault = await privateVault();
  const from = { session: (await sessionOf(owner, vault)).id };
  const body = { name: 'mine', from, prompt: 'Go.', check: 'true' };
  await expectPrivate(member.client.post('/v1/eval_cases', { body }), vault);
  const { id } = await owner.client.post('/v1/eval_cases', { body });
  const using = { cases: [{ name: 'c', saved: id }], variants: [{ name: 'v' }] };
  for (const { client } of [member, admin])
    await expectPrivate(client.post('/v1/evals', { body: using }), vault);
  await expectPrivate(member.client.delete(`/v1/eval_cases/${id}`), vault);
  expect(await admin.client.delete(`/v1/eval_cases/${id}`)).toMatchObject({ id });
});

describe("on another's private vault, session, deployment and file", () => {
  const routes = apiRoutes({})
    .filter(({ url }) => /^\/v1\/(sessions|deployments|vaults|files)\/:/.test(url))
    .map((route) => ({ ...route, name: `${route.method} ${route.url}` }));
  const isOpen = ({ name }) => /^GET (?!.*\/(visit|connection)$)/.test(name);
  const isEnding = ({ name }) =>
    /^DELETE \/v1\/(sessions\/:id$|vaults)|^POST (?!.*threads).*\/(archive|pause)$/.test(name);

  async function belongings() {
    const { beta } = owner;
    const vault = await privateVault();
    // Cuttle's own address, which it refuses to call.
    const credential = await beta.vaults.credentials.create(vault.id, { auth: oauth(cuttle.url) });
    const upload = await beta.files.upload({ file: new File(['x'], 'file') });
    const params = { ...base, vault_ids: [vault.id] };
    const session = await beta.sessions.create({
      ...params,
      resources: [{ type: 'file', file_id: upload.id }],
    });
    const ids = {
      vaults: vault.id,
      credentials: credential.id,
      sessions: session.id,
      files: session.resources[0].file_id,
      deployments: (await deploy(cuttle, params, owner)).id,
    };
    return { vault, ids };
  }

  async function ask({ method, url }, { key }, ids) {
    const path = url.replace(/(\w+)\/:\w+/g, (_, kind) => `${kind}/${ids[kind] ?? 'other'}`);
    const body =
      method === 'POST'
        ? JSON.stringify(url.endsWith('events') ? { events: [message('Hi.')] } : {})
        : undefined;
    const response = await fetch(cuttle.url + path, { method, headers: { 'x-api-key': key }, body });
    if (response.status === 403) return (await response.json()).error.message;
    await response.body?.cancel();
    return response.status;
  }

  test.for(routes.filter((route) => !isOpen(route)))('$name is for its owner', async (route) => {
    const { vault, ids } = await belongings();
    expect(await ask(route, member, ids)).toContain(refusal(vault));
    expect(await ask(route, admin, ids)).toEqual(
      isEnding(route) ? 200 : expect.stringContaining(refusal(vault)),
    );
    expect([200, 400, 404]).toContain(await ask(route, owner, ids));
  });

  test('everyone may read', async () => {
    const { ids } = await belongings();
    for (const route of routes.filter(isOpen))
      expect([200, 400, 404], route.name).toContain(await ask(route, member, ids));
  });

  test('an admin may interrupt, with no other event beside', async () => {
    const { vault, ids } = await belongings();
    const send = (who, ...more) =>
      who.beta.sessions.events.send(ids.sessions, { events: [{ type: 'user.interrupt' }, ...more] });
    await expectPrivate(send(member), vault);
    await expectPrivate(send(admin, message('Hi.')), vault);
    expect((await send(admin)).data).toMatchObject([{ type: 'user.interrupt' }]);
  });
});

test('a private vault names its owner, who can share it again', async () => {
  const vault = await privateVault();
  const update = (params) => owner.beta.vaults.update(vault.id, params);
  expect(vault).toMatchObject({ private: true, owner: { type: 'api_key', id: owner.id, name: 'owner' } });
  expect(await update({ metadata: { a: 'b' } })).toMatchObject({ owner: vault.owner });
  const earlier = await sessionOf(owner, vault);
  expect(await update({ private: false })).not.toHaveProperty('owner');
  expect(await sessionOf(member, vault)).not.toHaveProperty('privacy');
  await expectPrivate(member.beta.sessions.update(earlier.id, { title: 'ours' }), vault);
});

test('only its owner attaches it, and a fork or an import that holds it is theirs too', async () => {
  const vault = await privateVault();
  const params = { ...base, vault_ids: [vault.id] };
  const session = await sessionOf(owner, vault);
  const archive = await (await admin.client.get(`/v1/sessions/${session.id}/export`).asResponse()).blob();
  const importAs = ({ client }) =>
    client.post('/v1/sessions/import', { query: { vault_ids: [vault.id] }, body: archive });
  const shared = await deploy(cuttle, base);
  const check = { ...params, name: 'check', initial_events: [message('Hi.')], assume: {} };

  await expectPrivate(sessionOf(admin, vault), vault);
  await expectPrivate(importAs(admin), vault);
  await expectPrivate(deploy(cuttle, params, admin), vault);
  await expectPrivate(admin.beta.deployments.update(shared.id, { vault_ids: [vault.id] }), vault);
  await expectPrivate(admin.client.post('/v1/deployment_checks', { body: check }), vault);
  for (const made of [
    session,
    await importAs(owner),
    await owner.client.post(`/v1/sessions/${session.id}/fork`),
  ]) {
    expect(made.privacy).toEqual({ owner: vault.owner, vault_id: vault.id, vault_name: 'mine' });
    await expectPrivate(admin.beta.sessions.events.send(made.id, { events: [message('Hi.')] }), vault);
  }
});

test('/mcp is no way round', async () => {
  const vault = await privateVault();
  const { id } = await sessionOf(owner, vault);
  const params = { name: 'steer_task', arguments: { session_id: id, message: 'Hi.' } };
  const response = await fetch(`${cuttle.url}/mcp`, {
    method: 'POST',
    headers: {
      'x-api-key': admin.key,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params }),
  });
  expect(await response.text()).toContain(`(${vault.id}) is private to`);
});

test("hands are shared only among one owner's private sessions, and none is a worker's", async () => {
  const vault = await privateVault();
  const [first, second, open] = await Promise.all([
    sessionOf(owner, vault),
    sessionOf(owner, vault),
    sessionOf(member),
  ]);
  const add = (who, { id }, body) =>
    who.client.post(`/v1/sessions/${id}/hands`, { body: { name: 'other', ...body } });
  const handOf = async ({ id }) => ({
    hand_id: (await cuttle.client.get(`/v1/sessions/${id}/hands`)).data[0].id,
  });
  const environment_id = (await newEnvironment({ type: 'self_hosted' })).id;

  await expectPrivate(add(member, open, await handOf(first)), vault);
  await expectPrivate(add(owner, first, await handOf(open)), vault);
  await expectPrivate(add(owner, first, { environment_id }), vault);
  await expectPrivate(owner.beta.sessions.create({ ...base, environment_id, vault_ids: [vault.id] }), vault);
  expect(await add(owner, second, await handOf(first))).toMatchObject({ vault_ids: [vault.id] });
});

test('a vault that is made private leaves the sessions that were open to everyone', async () => {
  const server = await mcpServer();
  const vault = await cuttle.vault(bearer(server, 'a-token'), variable('TOKEN'));
  const tokenSentBy = async (session) => {
    await session.act();
    return server.ran.at(-1).headers.authorization;
  };
  const open = await sessionWith(cuttle, server, vault);
  const newShell = () => cuttle.workbench({}, { vault_ids: [vault.id] });
  const openShell = await newShell();
  expect(await tokenSentBy(open)).toBe('Bearer a-token');

  await cuttle.beta.vaults.update(vault.id, { private: true });
  const own = await sessionWith(cuttle, server, vault);
  expect(await tokenSentBy(open)).toBeUndefined();
  expect(await tokenSentBy(own)).toBe('Bearer a-token');
  expect((await openShell.bash('echo "[$TOKEN]"')).text).toContain('[]');
  expect((await (await newShell()).bash('echo "[$TOKEN]"')).text).toContain('PLACEHOLDER');
});

describe("a deployment's run", () => {
  const errorOf = async ({ id }, who = owner) => (await who.beta.deployments.run(id)).error;
  const approve = ({ id, vault_ids }) => owner.beta.deployments.update(id, { vault_ids });

  test("is its owner's, and waits for them to approve what others have edited", async () => {
    const [vault, environment] = [await privateVault(), await newEnvironment()];
    const skill = await cuttle.beta.skills.create(parts({ 'SKILL.md': skillMd() }));
    const agent = await cuttle.agent([], { skills: [{ type: 'custom', skill_id: skill.id }] });
    const deployment = await deploy(
      cuttle,
      { agent: agent.id, environment_id: environment.id, vault_ids: [vault.id] },
      owner,
    );
    const { session_id } = await owner.beta.deployments.run(deployment.id);
    expect((await member.beta.sessions.retrieve(session_id)).privacy.owner).toEqual(vault.owner);

    for (const edit of [
      () => member.beta.environments.update(environment.id, { config: { type: 'cloud', env: { A: 'b' } } }),
      () =>
        member.beta.skills.versions.create(skill.id, parts({ 'SKILL.md': skillMd(), 'more.md': 'More.' })),
    ]) {
      await edit();
      await owner.beta.deployments.update(deployment.id, { name: 'Renamed' });
      expect((await errorOf(deployment)).message).toContain('have changed since they saved it');
      await approve(deployment);
      expect(await errorOf(deployment)).toBeNull();
    }
  });

  test("on a schedule uses the vault until its owner's key is revoked", async () => {
    const leaver = await user('leaver');
    const params = { ...base, schedule: FAR_OFF, vault_ids: [(await privateVault(leaver)).id] };
    const [deployment, bystander] = [
      await deploy(cuttle, params, leaver),
      await deploy(cuttle, { ...base, schedule: FAR_OFF }),
    ];
    const run = async (count: number) => {
      await setDue(cuttle, Date.now(), deployment);
      await cuttle.beta.deployments.update(bystander.id, {});
      await expect.poll(() => runsOf(cuttle, deployment), { timeout: 30_000 }).toHaveLength(count);
      return (await runsOf(cuttle, deployment)).at(-1);
    };
    expect((await run(1)).error).toBeNull();
    await cuttle.client.delete(`/v1/api_keys/${leaver.id}`);
    expect((await run(2)).error.message).toContain('who has no access');
    expect((await cuttle.beta.deployments.retrieve(deployment.id)).status).toBe('paused');
  });

  test('fails once its vault is made private, until the owner takes the deployment over', async () => {
    const { id } = await owner.beta.vaults.create({ display_name: 'mine' });
    const deployment = await deploy(cuttle, { ...base, vault_ids: [id] }, member);
    await expectRefusal(member.beta.vaults.update(id, { private: true }), 403, 'Only whoever made');
    const vault = await owner.beta.vaults.update(id, { private: true });
    const error = { type: 'vault_not_found_error', message: expect.stringContaining(refusal(vault)) };
    expect([await errorOf(deployment, member), await errorOf(deployment)]).toEqual([error, error]);
    expect((await approve(deployment)).privacy.owner).toEqual(vault.owner);
    expect(await errorOf(deployment)).toBeNull();
    expect(await owner.beta.deployments.update(deployment.id, { vault_ids: [] })).not.toHaveProperty(
      'privacy',
    );
  });
});
