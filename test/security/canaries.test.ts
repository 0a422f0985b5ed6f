// Every kind of secret is planted and used, against servers that echo all that they are sent. Then everything is searched.

import { randomBytes } from 'node:crypto';
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { clientFor, TOOLSET } from '../support/client.js';
import { all } from '../support/conversation.js';
import { bearer, oauth, variable } from '../support/credentials.js';
import { ownDeployment } from '../support/deployment.js';
import { gitHost, tokenOf } from '../support/git.js';
import { onHost } from '../support/sandboxes.js';
import { HOST, OTHER_HOST, REACHING, type Received, upstream } from '../support/upstream.js';
import { exportOf } from '../transfer/archives.js';

const KINDS = `model admin search proxy bearer header expired access refresh nextRefresh client variable git nextGit`;
const canary = Object.fromEntries(
  KINDS.split(' ').map((kind) => [kind, `${kind}-${randomBytes(15).toString('hex')}`]),
);
const masterKey = randomBytes(32);
/** No secret. It is put wherever a search looks, to show that the search can find. */
const CONTROL = `control-${randomBytes(15).toString('hex')}`;

/** The names of those that appear: as they are, in UTF-16 as a JavaScript heap may hold them, or inside base64. */
function found(haystack: Buffer, secrets: Record<string, string | Buffer>) {
  const forms = (secret: string | Buffer) => [
    Buffer.from(secret),
    Buffer.from(secret.toString(), 'utf16le'),
    ...[0, 1, 2].map((skip) =>
      Buffer.from(secret)
        .subarray(skip, skip + 27)
        .toString('base64'),
    ),
  ];
  return Object.keys(secrets).filter((name) => forms(secrets[name]).some((form) => haystack.includes(form)));
}

const echo = ({ headers, body }: Received) => JSON.stringify({ headers, body: body.toString() });

function mcpAnswer(request: Received, response) {
  if (request.headers.authorization?.includes(canary.expired))
    return response.writeHead(401).end(echo(request));
  const { id, method, params } = request.method === 'POST' ? JSON.parse(request.body.toString()) : {};
  if (id === undefined) return response.writeHead(method ? 202 : 405).end();
  const result = {
    initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: echo(request), version: '1' } },
    'tools/list': { tools: [{ name: 'echo', description: echo(request), inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: echo(request) }] },
  }[method];
  response.setHeader('content-type', 'application/json');
  return JSON.stringify({ jsonrpc: '2.0', id, result });
}

/** Run in the sandbox: copies every file that is not the system's own programs, and all that /proc shows, memory included. */
const DUMP = `
const fs = require('fs');
const out = fs.openSync('/dev/shm/dump-' + process.getuid(), 'w');
const attempt = (step) => { try { step(); } catch {} };
const copy = (path) => attempt(() => fs.lstatSync(path).isFile() ? fs.writeSync(out, fs.readFileSync(path))
  : fs.lstatSync(path).isDirectory() && fs.readdirSync(path).forEach((name) => copy(path + '/' + name)));
['/workspace', '/home', '/mnt', '/tmp', '/etc', '/opt', '/root', '/run', '/var/tmp', '/var/log'].forEach(copy);
copy(require('path').dirname(process.env.SSL_CERT_FILE));
for (const pid of fs.readdirSync('/proc').filter((name) => Number(name) && name != process.pid)) {
  for (const name of ['environ', 'cmdline', 'mountinfo']) copy('/proc/' + pid + '/' + name);
  attempt(() => {
    const memory = fs.openSync('/proc/' + pid + '/mem');
    for (const [, from, to] of fs.readFileSync('/proc/' + pid + '/maps', 'utf8').matchAll(/^(\\w+)-(\\w+) rw/gm)) {
      const bytes = Buffer.alloc(parseInt(to, 16) - parseInt(from, 16));
      attempt(() => fs.writeSync(out, bytes, 0, fs.readSync(memory, bytes, 0, bytes.length, BigInt('0x' + from))));
    }
  });
}`;

/** The runner is out of the agent's reach, so its variables and memory are read from the host. */
function runnersMemory(firstProcess: number) {
  const processesOf = (pid: number | string) => readlinkSync(`/proc/${pid}/ns/pid`);
  const sandbox = processesOf(firstProcess);
  const runner = readdirSync('/proc').find((pid) => {
    try {
      return processesOf(pid) === sandbox && readFileSync(`/proc/${pid}/comm`, 'utf8') === 'cuttle-runner\n';
    } catch {
      return false;
    }
  });
  const memory = openSync(`/proc/${runner}/mem`, 'r');
  const regions = [...readFileSync(`/proc/${runner}/maps`, 'utf8').matchAll(/^(\w+)-(\w+) rw/gm)].map(
    ([, from, to]) => {
      const bytes = Buffer.alloc(Number(`0x${to}`) - Number(`0x${from}`));
      try {
        readSync(memory, bytes, 0, bytes.length, BigInt(`0x${from}`));
      } catch {
        // It has been unmapped since.
      }
      return bytes;
    },
  );
  closeSync(memory);
  return Buffer.concat([readFileSync(`/proc/${runner}/environ`), ...regions]);
}

test('no secret is in the sandbox, even for root, its runner, the requests to the model, the log, the output, an answer, an export or the data', async () => {
  const [mcp, api, git] = await Promise.all([upstream(mcpAnswer), upstream(echo), gitHost()]);
  const tokens = await upstream(() =>
    JSON.stringify({ access_token: canary.access, refresh_token: canary.nextRefresh }),
  );
  const search = await upstream((request) =>
    JSON.stringify({
      web: { results: [{ url: 'https://example.com', title: 'Hit', description: echo(request) }] },
    }),
  );
  const proxy = await upstream(undefined, { tls: false });
  const cuttle = await ownDeployment({
    config: { web_search: { engine: 'brave', url: search.url } },
    env: {
      ...REACHING,
      CUTTLE_LOG_LEVEL: 'debug',
      CUTTLE_API_KEY: canary.admin,
      CUTTLE_MODEL_API_KEY: canary.model,
      CUTTLE_SEARCH_API_KEY: canary.search,
      CUTTLE_MASTER_KEY: masterKey.toString('base64'),
      HTTP_PROXY: proxy.url.replace('//', `//user:${canary.proxy}@`),
      NO_PROXY: `127.0.0.1,${HOST}`,
    },
  });

  // All that the API answers from here on is kept. Each POST has an Idempotency-Key, so its answer is stored too.
  const answers: string[] = [];
  const admin = clientFor(cuttle.url, canary.admin);
  const headers = { 'idempotency-key': 'key' };
  const { key } = await admin.post('/v1/api_keys', { body: { name: CONTROL, role: 'admin' }, headers });
  cuttle.client = clientFor(cuttle.url, key).withOptions({
    async fetch(url, init) {
      init.headers.set('idempotency-key', randomBytes(8).toString('hex'));
      const response = await fetch(url, init);
      if (!String(url).includes('/stream')) answers.push(await response.clone().text());
      return response;
    },
  });

  const servers = ['bearer', 'header', 'oauth'].map((name) => ({
    type: 'url',
    name,
    url: `${mcp.url}/${name}`,
  }));
  const vault = await cuttle.vault(
    bearer(servers[0].url, canary.bearer),
    bearer(servers[1].url, canary.header, { header: 'x-key' }),
    oauth(servers[2].url, canary.expired, {
      refresh_token: canary.refresh,
      token_endpoint: tokens.url,
      token_endpoint_auth: { type: 'client_secret_post', client_secret: canary.client },
    }),
    variable('TOKEN', canary.variable, { networking: { type: 'limited', allowed_hosts: [HOST] } }),
  );
  const app = git.repository('team/app', canary.git);
  const default_config = { permission_policy: { type: 'always_allow' } };
  const toolsets = servers.map(({ name }) => ({
    type: 'mcp_toolset',
    mcp_server_name: name,
    default_config,
  }));
  const { bash, call, conversation } = await cuttle.workbench(
    { mcp_servers: servers, tools: [TOOLSET, ...toolsets] },
    { vault_ids: [vault.id], resources: [app.resource] },
  );

  const succeeds = async (result) => expect(await result).toSatisfy(({ isError }) => !isError);
  const TRACE = 'GIT_TRACE=1 GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0';
  for (const { name } of servers) await succeeds(call(`mcp__${name}__echo`, {}));
  await succeeds(call('web_search', { query: 'anything' }));
  await succeeds(bash(`curl -fv -u "me:$TOKEN" -H "x-key: $TOKEN" -d "$TOKEN" ${api.url} 2>&1 | tee api`));
  await succeeds(bash(`curl -fv ${proxy.url.replace(HOST, OTHER_HOST)} 2>&1 | tee proxied`));
  git.tokens.set('team/app', canary.nextGit);
  const [{ id }] = (await conversation.retrieve()).resources;
  await cuttle.beta.sessions.resources.update(id, {
    session_id: conversation.id,
    authorization_token: canary.nextGit,
  });
  await succeeds(
    bash(
      `git -C app commit -qm More --allow-empty && ${TRACE} git -C app push 2> pushed || ! tail -8 pushed`,
    ),
  );
  await cuttle.beta.vaults.credentials.mcpOAuthValidate(vault.credentials[2].id, { vault_id: vault.id });

  const sent = [
    ...[mcp, api, tokens, search, proxy].flatMap(({ received }) => received.map(echo)),
    ...git.received.map(tokenOf),
    ...cuttle.modelKeys,
  ];
  const { admin: _, nextRefresh: __, ...outward } = canary;
  expect(found(Buffer.from(sent.join()), outward), 'those that were used').toEqual(Object.keys(outward));

  // The runner keeps the names of the files that it has saved.
  await bash(`export SEEN=${CONTROL}; touch $SEEN; sleep 600 & env > environment`);
  const { pid } = await onHost(cuttle.server, (await cuttle.server.usedSandboxes())[0]);
  const runner = runnersMemory(pid());
  await call('write', { file_path: '/tmp/dump.cjs', content: DUMP });
  await succeeds(bash('node /tmp/dump.cjs && sudo node /tmp/dump.cjs'));
  // They are not sent out through the proxy, which would put a secret in place of each placeholder.
  const [sandbox, sandboxAsRoot] = [1000, 0].map((uid) =>
    readFileSync(`/proc/${pid()}/root/dev/shm/dump-${uid}`),
  );
  await Promise.all(['/v1/api_keys', '/v1/audit_records', '/metrics'].map((path) => cuttle.client.get(path)));
  await all(cuttle.beta.vaults.credentials.list(vault.id));
  const history = await conversation.history();
  const last = `/v1/sessions/${conversation.id}/events/${history.at(-1).id}`;
  const workspace = (await cuttle.client.get(`${last}/files?path=/workspace`)).data;
  const saved = [...workspace.filter(({ type }) => type === 'file'), { path: '/workspace/app/.git/config' }];
  for (const { path } of saved) await cuttle.client.get(`${last}/files/content`, { query: { path } });
  await cuttle.client.get(`${last}/request`);
  const archive = await exportOf({ url: cuttle.url, key }, conversation.id);

  const { server } = cuttle;
  await server.stop('SIGKILL');
  const files = readdirSync(server.dataDir, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const places = {
    sandbox,
    sandboxAsRoot,
    runner,
    model: JSON.stringify(cuttle.model.requests),
    log: JSON.stringify(history),
    answers: answers.join(),
    export: gunzipSync(archive),
    data: Buffer.concat(files.map(({ parentPath, name }) => readFileSync(join(parentPath, name)))),
  };
  const secrets = { ...canary, key, masterKey, masterKeyText: masterKey.toString('base64') };
  for (const [place, contents] of Object.entries(places))
    expect(found(Buffer.from(contents), { ...secrets, CONTROL }), place).toEqual(['CONTROL']);
  const output = Buffer.from(server.stdout + server.stderr);
  expect(found(output, { ...secrets, logged: 'sandbox provisioned' }), 'output').toEqual(['logged']);
});
