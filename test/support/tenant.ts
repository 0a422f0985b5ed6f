import { clientFor, MODEL } from './client.js';
import { oauth } from './credentials.js';
import { inputsFor } from './dreams.js';
import { deploy } from './schedules.js';
import { parts, skillMd } from './skills.js';

/** A new workspace with one object of each kind. `ids` is by the word that comes before the id in a path. */
export async function newTenant(cuttle) {
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'tenant' } });
  const { key, id } = await cuttle.newKey({ workspace_id: workspace.id, role: 'admin' });
  const max_list_cost = { amount: '100000', currency: 'USD' };
  await cuttle.client.post('/v1/spend_limits', { body: { workspace_id: workspace.id, max_list_cost } });
  const client = clientFor(cuttle.url, key);
  const { beta } = client;
  // A private address, which it refuses to call.
  const endpoint = await client.post('/v1/webhook_endpoints', {
    body: { url: 'https://127.0.0.4:1', event_types: ['agent.created'] },
  });
  const agent = await beta.agents.create({ name: 'agent', model: MODEL });
  const environment = await beta.environments.create({ name: 'environment' });
  const vault = await beta.vaults.create({ display_name: 'vault' });
  // Cuttle's own address, which it refuses to call.
  const credential = await beta.vaults.credentials.create(vault.id, { auth: oauth(cuttle.url) });
  const session = await beta.sessions.create({
    agent: agent.id,
    environment_id: environment.id,
    resources: [
      {
        type: 'github_repository',
        url: `${cuttle.url.replace('http', 'https')}/a/b`,
        authorization_token: 'old',
      },
    ],
  });
  const hosted = await beta.environments.create({ name: 'hosted', config: { type: 'self_hosted' } });
  const workerKey = await client.post(`/v1/environments/${hosted.id}/keys`);
  const hand = await client.post(`/v1/sessions/${session.id}/hands`, {
    body: { name: hosted.id, environment_id: hosted.id },
  });
  await beta.sessions.create({ agent: agent.id, environment_id: hosted.id });
  const deployment = await deploy(cuttle, { agent: agent.id, environment_id: hosted.id }, client);
  const store = await beta.memoryStores.create({ name: 'store' });
  const memory = await beta.memoryStores.memories.create(store.id, { path: '/a', content: '' });
  const skill = await beta.skills.create(parts({ 'SKILL.md': skillMd() }));
  const dream = await beta.dreams.create({ inputs: inputsFor(store, [session]), model: MODEL });
  // It may have ended by itself already.
  await beta.dreams.cancel(dream.id).catch(() => {});
  const plain = await beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const judged = { name: 'case', from: { session: plain.id }, prompt: 'Go.', rubric: 'Any.' };
  const savedCase = await client.post('/v1/eval_cases', { body: judged });
  const evaluation = await client.post('/v1/evals', {
    body: { cases: [judged], variants: [{ name: 'same' }] },
  });
  await client.post(`/v1/evals/${evaluation.id}/cancel`);
  const ids = {
    evals: evaluation.id,
    plain_session: plain.id,
    eval_cases: savedCase.id,
    dreams: dream.id,
    deployments: deployment.id,
    deployment_runs: (await beta.deployments.run(deployment.id)).id,
    skills: skill.id,
    versions: skill.latest_version_id,
    memory_stores: store.id,
    memories: memory.id,
    memory_versions: memory.memory_version_id,
    work: (await beta.environments.work.list(hosted.id)).data[0].id,
    keys: workerKey.id,
    files: (await beta.files.upload({ file: new File(['x'], 'file') })).id,
    hands: hand.name,
    hand: hand.id,
    workspaces: workspace.id,
    api_keys: id,
    agents: agent.id,
    environments: hosted.id,
    cloud: environment.id,
    vaults: vault.id,
    credentials: credential.id,
    sessions: session.id,
    events: (await client.get(`/v1/sessions/${session.id}/log`)).data.at(-1).id,
    resources: session.resources[0].id,
    threads: (await beta.sessions.threads.list(session.id)).data[0].id,
    webhook_endpoints: endpoint.id,
    deliveries: (await client.get(`/v1/webhook_endpoints/${endpoint.id}/deliveries`)).data[0].id,
  };
  return { key, workerKey: workerKey.key, client, ids };
}
