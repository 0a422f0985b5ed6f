// For each operation of the API, a request that it accepts: a key, the ids of real objects, a query and a body.

import { MODEL, TOOLSET } from '../support/client.js';
import { Conversation, message } from '../support/conversation.js';
import { oauth } from '../support/credentials.js';
import { inputsFor } from '../support/dreams.js';
import { operationsOf } from '../support/openapi.js';
import { FAR_OFF } from '../support/schedules.js';
import { skillMd } from '../support/skills.js';
import { newTenant } from '../support/tenant.js';

const ENDS_AN_OBJECT = /^DELETE|\/(archive|redact|stop|cancel)$/;
const READS_A_TURN = /^GET \/v1\/sessions\/{id}\/(events|log|changes|diff|timeline|export|threads)/;
const FOR_THE_SERVERS_ADMIN = /workspaces|people|api_keys|model_checks|POST.*spend_limits|metrics/;
const FOR_WORKERS = /\/work\/.*(poll|ack|heartbeat)$/;
const URL = 'https://127.0.0.4:1/a';

/** Those that delete or archive come last, inner objects first, and work in a workspace of their own. */
export async function targetsOf(cuttle, document) {
  const [kept, doomed] = await Promise.all([newTenant(cuttle), newTenant(cuttle)]);
  const spare = await cuttle.client.post('/v1/workspaces', { body: { name: 'spare' } });
  const spareIds = { workspaces: spare.id, api_keys: (await cuttle.newKey()).id };
  const turn = await takeTurn(cuttle, kept.client);
  const samples = samplesFor(kept.ids);
  const rank = ({ name, path, method }) =>
    ENDS_AN_OBJECT.test(name) ? 1000 - path.length + Number(method === 'DELETE') : 0;

  return operationsOf(document)
    .sort((one, other) => rank(one) - rank(other))
    .map((operation) => {
      const { name, path } = operation;
      const tenant = ENDS_AN_OBJECT.test(name) ? doomed : kept;
      const ids = { ...tenant.ids, ...spareIds, ...(READS_A_TURN.test(name) && turn.idsFor(path)) };
      const params = [...path.matchAll(/(\w+)\/{(\w+)}/g)].map(([, kind, param]) => [
        param,
        ids[kind] ?? 'none',
      ]);
      const ownKey = FOR_WORKERS.test(name) ? tenant.workerKey : tenant.key;
      const key = FOR_THE_SERVERS_ADMIN.test(name) ? cuttle.key : ownKey;
      return { ...operation, key, ids, params: Object.fromEntries(params), query: {}, ...samples[name] };
    });
}

/** A session whose agent has written a file, so that there is something to inspect. */
async function takeTurn(cuttle, client) {
  cuttle.scripts.set('fuzz', [{ calls: [{ name: 'bash', input: { command: 'echo hello > a' } }] }]);
  const { beta } = client;
  const agent = await beta.agents.create({
    name: 'a',
    model: MODEL,
    system: '[script fuzz]',
    tools: [TOOLSET],
  });
  const environment = await beta.environments.create({ name: 'e' });
  const { id } = await beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const conversation = await new Conversation(client, id).open();
  const events = [...(await conversation.turn('Go.')), ...(await conversation.turn('Again.'))];
  await conversation.close();
  const [thread] = (await beta.sessions.threads.list(id)).data;
  const last = (type) => events.findLast((event) => event.type === type).id;
  const idsFor = (path) => ({
    sessions: id,
    threads: thread.id,
    events: last(path.endsWith('call_start') ? 'agent.tool_use' : 'span.model_request_end'),
  });
  return { idsFor };
}

export function samplesFor(ids) {
  const described = { description: 'd', metadata: { a: 'b' } };
  const named = { name: 'n', ...described };
  const agent = {
    ...named,
    model: { id: MODEL },
    system: 's',
    mcp_servers: [{ type: 'url', name: 'm', url: URL }],
    skills: [{ type: 'custom', skill_id: ids.skills, version: ids.versions }],
    tools: [
      { type: 'mcp_toolset', mcp_server_name: 'm', configs: [{ name: 't' }] },
      { type: 'custom', name: 'c', description: 'd', input_schema: { type: 'object' } },
    ],
  };
  const environment = {
    ...named,
    config: {
      type: 'cloud',
      networking: { type: 'limited', allowed_hosts: ['a.test'] },
      env: { A: 'b' },
      cpus: 1,
    },
  };
  const session = {
    agent: { type: 'agent', id: ids.agents, version: 1 },
    environment_id: ids.cloud,
    vault_ids: [ids.vaults],
    budget: { type: 'limit', max_list_cost: { amount: '100', currency: 'USD' } },
    resources: [
      { type: 'file', file_id: ids.files, mount_path: '/a' },
      { type: 'memory_store', memory_store_id: ids.memory_stores, instructions: 'i' },
    ],
  };
  const deployment = { ...session, ...named, schedule: FAR_OFF, initial_events: [message('Go.')] };
  const prompt = { model: MODEL, system: 's', messages: [{ role: 'user', content: 'Hello.' }] };
  const webhook = { url: URL, description: 'd', event_types: ['vault.deleted'] };
  const refresh = { refresh_token: 'r', scope: 's' };
  const bodies = {
    workspaces: { name: 'n' },
    api_keys: { name: 'n', workspace_id: ids.workspaces, requests_per_minute: 1 },
    'sign_in/start': { client: 'cli' },
    'sign_in/finish': { secret: `cli.${'a'.repeat(43)}`, response: 'code=a' },
    'sign_in/switch': { workspace_id: ids.workspaces },
    spend_limits: { api_key_id: ids.api_keys, max_list_cost: { amount: '100000', currency: 'USD' } },
    agents: agent,
    'agents/{id}': agent,
    environments: environment,
    'environments/{id}': named,
    'environments/{id}/keys': { name: 'n' },
    'environments/{id}/work/{innerId}': { metadata: { a: 'b' } },
    sessions: { ...session, title: 't', metadata: { a: 'b' } },
    'sessions/{id}': { title: 't', metadata: { a: 'b' } },
    'sessions/{id}/events': { events: [message('Hello.')] },
    'sessions/{id}/fork': { event_id: ids.events, title: 't' },
    'sessions/{id}/hands': { name: 'hUNIQUE', environment_id: ids.environments },
    'sessions/{id}/preview_links': { port: 8000, hand: 'main' },
    'sessions/{id}/resources': { type: 'file', file_id: ids.files, mount_path: '/UNIQUE' },
    'sessions/{id}/resources/{innerId}': { authorization_token: 't' },
    deployments: deployment,
    deployment_checks: { ...deployment, assume: {} },
    'deployments/{id}': { ...named, schedule: FAR_OFF },
    dreams: {
      inputs: inputsFor({ id: ids.memory_stores }, [{ id: ids.sessions }]),
      model: MODEL,
      instructions: 'i',
    },
    evals: {
      cases: [{ name: 'c', prompt: 'p', files: { a: 'a' }, rubric: 'r' }],
      variants: [{ name: 'v', agent: ids.agents, skills: [], context: { compaction: 'off' } }],
    },
    eval_cases: { name: 'c', from: { session: ids.plain_session }, check: 'true', check_files: { a: 'a' } },
    memory_stores: named,
    'memory_stores/{id}': named,
    'memory_stores/{id}/memories': { path: '/UNIQUE', content: 'c' },
    'memory_stores/{id}/memories/{innerId}': { path: '/moved', content: 'c' },
    messages: { ...prompt, max_tokens: 100, stop_sequences: ['s'], metadata: { user_id: 'u' } },
    'messages/count_tokens': prompt,
    model_checks: { models: [MODEL] },
    vault_connections: {
      mcp_server_url: URL,
      vault_id: ids.vaults,
      scope: 's',
      client_id: 'c',
      client_secret: 's',
      loopback_port: 1,
    },
    'vault_connections/finish': { callback_url: `${URL}?code=c&state=1.s` },
    vaults: { display_name: 'n', metadata: { a: 'b' } },
    'vaults/{id}': { display_name: 'n' },
    'vaults/{id}/credentials': {
      auth: { ...oauth(`${URL}/UNIQUE`, 't', refresh), expires_at: '2999-01-01T00:00:00Z' },
    },
    'vaults/{id}/credentials/{innerId}': {
      display_name: 'n',
      auth: { type: 'mcp_oauth', access_token: 't' },
    },
    webhook_endpoints: webhook,
    'webhook_endpoints/{id}': webhook,
  };
  const skill = { form: { 'files[]': ['s/SKILL.md', skillMd()] } };
  return {
    ...Object.fromEntries(Object.entries(bodies).map(([path, body]) => [`POST /v1/${path}`, { body }])),
    'POST /mcp': { body: { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'list_agents' } } },
    'POST /v1/files': { form: { file: ['a.txt', 'a'], expires_in_seconds: '3600' } },
    'POST /v1/skills': { form: { ...skill.form, display_name: 'n' } },
    'POST /v1/skills/{id}/versions': skill,
    'GET /v1/schedule_preview': { query: { expression: '0 0 * * *', timezone: 'UTC' } },
    'GET /v1/sessions/{id}/events/{innerId}/files/content': { query: { path: '/workspace/a' } },
    'GET /v1/sessions/{id}/ports/connection': { query: { port: '8000' } },
  };
}
