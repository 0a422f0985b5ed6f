// Saves a sample of what this version stores, for every later one to open: npx tsx test/formats/save.ts <format>

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startStandIn } from '../../src/testing/index.js';
import { cli } from '../support/cli.js';
import { clientFor, MODEL, TOOLSET } from '../support/client.js';
import { Conversation, message } from '../support/conversation.js';
import { ending, inputsFor } from '../support/dreams.js';
import { uploadTo } from '../support/files.js';
import { MODEL_KEY, TestServer } from '../support/server.js';
import { LIMIT, MASTER_KEY, SKILL, WORDS } from './sample.js';

const archive = join(import.meta.dirname, `${Number(process.argv[2])}.tar.gz`);
if (!Number(process.argv[2]) || existsSync(archive)) throw new Error('Name a format that has no sample yet.');

const workflow = { name: 'workflow', input: { name: 'sample', script: `return await agent('Answer.');` } };
const steps = [{ calls: [workflow] }];
const model = await startStandIn({ script: () => steps.shift() ?? { text: WORDS } });
const env = {
  CUTTLE_MASTER_KEY: MASTER_KEY,
  CUTTLE_MODEL_BASE_URL: model.url,
  CUTTLE_MODEL_API_KEY: MODEL_KEY,
};
const server = await new TestServer({ env }).start();
try {
  const client = clientFor(server.url);
  const { beta } = client;
  const skill = await beta.skills.create({ files: [new File([SKILL], 'notes/SKILL.md')] });
  const skills = [{ type: 'custom' as const, skill_id: skill.id }];
  const agent = await beta.agents.create({ name: 'sample', model: 'scripted', tools: [TOOLSET], skills });
  const environment = await beta.environments.create({ name: 'sample' });
  const upload = await uploadTo(client, 'upload.txt', `uploaded ${WORDS}`);
  const store = await beta.memoryStores.create({ name: 'sample' });
  await beta.memoryStores.memories.create(store.id, { path: '/note.md', content: `remembered ${WORDS}` });
  const vault = await beta.vaults.create({ display_name: 'sample' });
  await beta.vaults.credentials.create(vault.id, {
    auth: { type: 'static_bearer', mcp_server_url: 'https://mcp.example.com/', token: 'sample-token' },
  });
  const place = { agent: agent.id, environment_id: environment.id };
  await beta.deployments.create({ name: 'sample', ...place, initial_events: [message(WORDS)] });
  const { key, id: api_key_id } = await client.post('/v1/api_keys', {
    body: { name: 'sample', role: 'admin' },
  });
  await client.post('/v1/spend_limits', { body: { api_key_id, max_list_cost: LIMIT } });
  const owner = clientFor(server.url, key);
  const privateVault = await owner.post('/v1/vaults', { body: { display_name: 'private', private: true } });

  const lead = await owner.post('/v1/agents', {
    body: { name: 'lead', model: MODEL, multiagent: { type: 'multiagent_20261001' } },
  });
  const led = await owner.beta.sessions.create({ ...place, agent: lead.id });
  const run = await new Conversation(owner, led.id).open();
  await run.turn('Go.');
  run.close();

  const { id } = await beta.sessions.create({
    ...place,
    vault_ids: [vault.id],
    resources: [
      { type: 'file', file_id: upload.id, mount_path: '/mnt/session/uploads/upload.txt' },
      { type: 'memory_store', memory_store_id: store.id },
    ],
  });
  const conversation = await new Conversation(client, id).open();
  await conversation.turn(`$ echo 'written ${WORDS}' | tee file > /mnt/session/outputs/report.txt`);
  conversation.close();
  const fork = await client.post(`/v1/sessions/${id}/fork`);

  const dream = await beta.dreams.create({ inputs: inputsFor(store, [{ id }]), model: 'scripted' });
  await ending(client, dream);
  // Its transcript is erased last.
  const { session_id } = await beta.dreams.retrieve(dream.id);
  while ((await beta.files.list({ scope_id: session_id })).data.length > 0) await sleep(50);

  const response = await client.get(`/v1/sessions/${id}/export`).asResponse();
  const exported = Buffer.from(await response.arrayBuffer());

  const lists = [
    'dreams',
    'agents',
    'environments',
    'deployments',
    'skills',
    'files',
    'vaults',
    'memory_stores',
  ];
  const paths = [
    ...lists.map((name) => `/v1/${name}`),
    `/v1/vaults/${vault.id}/credentials`,
    `/v1/memory_stores/${store.id}/memories`,
    '/v1/usage?from=2000-01-01&to=9999-01-01&group_by=actor',
    '/v1/audit_records?limit=1000',
    `/v1/sessions/${led.id}/events`,
    ...[id, fork.id].flatMap((each) => [`/v1/sessions/${each}/events`, `/v1/sessions/${each}/resources`]),
  ];
  const answers = Object.fromEntries(
    await Promise.all(paths.map(async (path) => [path, await owner.get(path)])),
  );

  const team = { place, limitedKey: api_key_id, privateVault: privateVault.id, workflowSession: led.id };
  const folder = join(server.folder, 'sample');
  mkdirSync(folder);
  writeFileSync(join(folder, 'sample.json'), JSON.stringify({ key, sessions: [id, fork.id], answers, team }));
  writeFileSync(join(folder, 'export.tar.gz'), exported);
  await cli({ CUTTLE_DATA_DIR: server.dataDir }, 'backup', join(folder, 'backup'));
  execFileSync('tar', [
    '--create',
    '--gzip',
    '--numeric-owner',
    '--file',
    archive,
    '--directory',
    folder,
    '.',
  ]);
} finally {
  await server.destroy();
  await model.close();
}
