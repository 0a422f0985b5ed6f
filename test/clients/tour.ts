// One pass over every operation that Cuttle supports, as a program would make it, with whichever SDK it is given.

import { expect } from 'vitest';
import { MODEL, TOOLSET } from '../support/client.js';
import { all, bash, Conversation, forever, message } from '../support/conversation.js';
import { childrenIn, delegate, doing } from '../support/team.js';

const idsOf = async (list) => (await all(list)).map(({ id }) => id);

/** Retrieves, updates and lists an item of a resource that has all three. */
async function look(resource, { id }, change = { metadata: { seen: 'yes' } }) {
  const updated = await resource.update(id, change);
  expect(updated).toMatchObject(change);
  expect((await resource.retrieve(id)).id).toBe(id);
  expect(await idsOf(resource.list())).toContain(id);
}

export async function tour(client, cuttle) {
  const { agents, environments } = client.beta;
  const agent = await agents.create({ name: 'tour', model: MODEL });
  const environment = await environments.create({ name: 'tour' });
  await look(agents, agent);
  await look(environments, environment);
  expect(await all(agents.versions.list(agent.id))).toHaveLength(2);

  const place = { agent: agent.id, environment_id: environment.id };
  cuttle.scripts.set('', (request) =>
    JSON.stringify(request.messages).includes('Hold.') ? forever() : { text: 'Done.' },
  );
  await Promise.all([
    sessions(client, cuttle, place),
    work(client, place),
    deployments(client, place),
    vaults(client),
    memory(client),
    dreams(client, place),
    skills(client),
  ]);
  await agents.archive(agent.id);
  await environments.archive(environment.id);
  await environments.delete(environment.id);
}

async function sessions(client, cuttle, { environment_id }) {
  const { sessions, files } = client.beta;
  const upload = await files.upload({ file: new File(['Some text.'], 'in.txt', { type: 'text/plain' }) });
  expect((await files.retrieveMetadata(upload.id)).size_bytes).toBe(10);
  const worker = await cuttle.agent(
    doing(bash('cp /mnt/session/uploads/in.txt /mnt/session/outputs/out.txt')),
    { name: 'worker' },
  );
  const lead = await cuttle.agent([{ calls: [delegate('worker')] }], {
    tools: [TOOLSET],
    multiagent: { type: 'coordinator', agents: [worker.id] },
  });
  const session = await sessions.create({ agent: lead.id, environment_id });
  const within = { session_id: session.id };
  await look(sessions, session);

  const mounted = await sessions.resources.add(session.id, {
    type: 'file',
    file_id: upload.id,
    mount_path: '/in.txt',
  });
  expect(await all(sessions.resources.list(session.id))).toEqual([
    await sessions.resources.retrieve(mounted.id, within),
  ]);
  const conversation = await new Conversation(client, session.id).open();
  const [child] = childrenIn(await conversation.turn('Go.'));
  conversation.close();
  expect((await conversation.history()).at(-1).type).toBe('session.status_idle');
  const output = (await all(files.list({ scope_id: session.id }))).find(
    ({ filename }) => filename === 'out.txt',
  );
  expect(await (await files.download(output.id)).text()).toBe('Some text.');
  await sessions.resources.delete(mounted.id, within);
  await files.delete(upload.id);

  const { threads } = sessions;
  expect((await all(threads.list(session.id)))[1].id).toBe((await threads.retrieve(child, within)).id);
  expect(await all(threads.events.list(child, within))).not.toEqual([]);
  const stream = await threads.events.stream(child, within);
  await threads.archive(child, within);
  expect(await all(stream)).toMatchObject([{ type: 'session.thread_status_terminated' }]);
  await sessions.archive(session.id);
  await sessions.delete(session.id);

  // It runs no tool, so nothing is cloned.
  const repository = {
    type: 'github_repository',
    url: 'https://git.example.test/a/b',
    authorization_token: 'first-token',
  };
  const { id: session_id, resources } = await sessions.create({
    agent: lead.id,
    environment_id,
    resources: [repository],
  });
  await sessions.resources.update(resources[0].id, { session_id, authorization_token: 'second-token' });
}

async function work(client, { agent }) {
  const { environments, sessions } = client.beta;
  const { id: environment_id } = await environments.create({ name: 'site', config: { type: 'self_hosted' } });
  const session = await sessions.create({ agent, environment_id });
  const { work } = environments;
  expect((await work.stats(environment_id)).depth).toBe(1);
  const { key } = await client.post(`/v1/environments/${environment_id}/keys`);
  const asWorker = { headers: { authorization: `Bearer ${key}`, 'x-api-key': null } };
  const { id, data } = await work.poll(environment_id, {}, asWorker);
  expect([data.id, await idsOf(work.list(environment_id, {}, asWorker))]).toEqual([session.id, [id]]);
  await work.ack(id, { environment_id }, asWorker);
  await work.heartbeat(id, { environment_id }, asWorker);
  await work.update(id, { environment_id, metadata: { seen: 'yes' } });
  await work.stop(id, { environment_id, force: true });
  expect((await work.retrieve(id, { environment_id })).state).toBe('stopped');
}

async function deployments({ beta: { deployments, deploymentRuns } }, place) {
  const schedule = { type: 'cron', expression: '0 0 29 2 *', timezone: 'Europe/Oslo' };
  const deployment = await deployments.create({
    ...place,
    name: 'tour',
    schedule,
    initial_events: [message('Go.')],
  });
  await look(deployments, deployment);
  expect((await deployments.pause(deployment.id)).status).toBe('paused');
  await deployments.unpause(deployment.id);
  const run = await deployments.run(deployment.id);
  expect(await all(deploymentRuns.list({ deployment_id: deployment.id }))).toEqual([
    await deploymentRuns.retrieve(run.id),
  ]);
  await deployments.archive(deployment.id);
}

async function vaults({ beta: { vaults } }) {
  const vault = await vaults.create({ display_name: 'tour' });
  const { credentials } = vaults;
  const within = { vault_id: vault.id };
  await look(vaults, vault);
  // The server refuses to reach a private address, so validating this sends nothing.
  const auth = { type: 'mcp_oauth', mcp_server_url: 'https://127.0.0.4:1/mcp', access_token: 'a-token' };
  const { id } = await credentials.create(vault.id, { auth });
  await credentials.update(id, { ...within, display_name: 'renamed' });
  expect(await all(credentials.list(vault.id))).toEqual([await credentials.retrieve(id, within)]);
  expect((await credentials.mcpOAuthValidate(id, within)).status).not.toBe('valid');
  await credentials.archive(id, within);
  await credentials.delete(id, within);
  await vaults.archive(vault.id);
  await vaults.delete(vault.id);
}

async function memory({ beta: { memoryStores } }) {
  const store = await memoryStores.create({ name: 'tour' });
  const { memories, memoryVersions } = memoryStores;
  const within = { memory_store_id: store.id };
  await look(memoryStores, store);
  const { id, memory_version_id } = await memories.create(store.id, { path: '/a.md', content: 'One.' });
  await memories.update(id, { ...within, content: 'Two.' });
  expect([(await memories.retrieve(id, within)).content, await idsOf(memories.list(store.id))]).toEqual([
    'Two.',
    [id],
  ]);
  expect(await all(memoryVersions.list(store.id))).toHaveLength(2);
  await memoryVersions.redact(memory_version_id, within);
  expect((await memoryVersions.retrieve(memory_version_id, within)).content).toBeNull();
  await memories.delete(id, within);
  await memoryStores.archive(store.id);
  await memoryStores.delete(store.id);
}

async function dreams({ beta: { dreams, memoryStores, sessions } }, place) {
  const inputs = [
    { type: 'memory_store', memory_store_id: (await memoryStores.create({ name: 'dreamt' })).id },
    { type: 'sessions', session_ids: [(await sessions.create(place)).id] },
  ];
  const { id } = await dreams.create({ inputs, model: MODEL, instructions: 'Hold.' });
  expect(await idsOf(dreams.list())).toContain(id);
  await dreams.cancel(id);
  await dreams.archive(id);
  expect((await dreams.retrieve(id)).status).toBe('canceled');
}

async function skills({ beta: { skills } }) {
  const files = () => [new File(['---\nname: tour\ndescription: Tours.\n---\n'], 'tour/SKILL.md')];
  const { id: skill_id } = await skills.create({ files: files() });
  const { id } = await skills.versions.create(skill_id, { files: files() });
  expect([
    (await skills.retrieve(skill_id)).latest_version_id,
    (await skills.versions.retrieve('latest', { skill_id })).id,
  ]).toEqual([id, id]);
  expect(await idsOf(skills.list())).toContain(skill_id);
  expect(await all(skills.versions.list(skill_id))).toHaveLength(2);
  expect((await (await skills.versions.download(id, { skill_id })).text()).slice(0, 2)).toBe('PK');
  await skills.versions.delete(id, { skill_id });
  await skills.delete(skill_id);
}
