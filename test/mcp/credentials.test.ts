// Which credential goes to which server, and where it never goes.

import { expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { OTHER_HOST, REACHING, UNLISTED_HOST, upstream } from '../support/upstream.js';
import { bearer, mcpServer, PATIENT, reply, said, sessionWith } from './servers.js';

const cuttle = useDeployment({ env: REACHING, config: PATIENT });
const TOKEN = 'canary/7f3a+91c2';
const MASK = '*'.repeat(TOKEN.length);

const auditOf = async ({ conversation }) =>
  (await cuttle.raw('GET', '/v1/audit_records?limit=1000')).body.data.filter(
    ({ session_id, route }) => session_id === conversation.id && !route,
  );
const lastToken = (server) => server.ran.at(-1).headers.authorization;

test('a static token is sent as a bearer, and its use is audited', async () => {
  const server = await mcpServer({ accepts: ({ authorization }) => authorization === `Bearer ${TOKEN}` });
  const vault = await cuttle.vault(bearer(server, TOKEN));
  const session = await sessionWith(cuttle, server, vault);

  expect(await session.act({ id: 7 })).toMatchObject({ text: 'done', isError: false });
  expect(server.ran).toMatchObject([{ name: 'act', arguments: { id: 7 } }]);
  expect((await auditOf(session))[0]).toMatchObject({
    action: 'credential_used',
    via: 'mcp',
    credential_id: vault.credentials[0].id,
    origin: new URL(server.url).origin,
  });
});

test('a token with a header of its own is that header, whole', async () => {
  const server = await mcpServer();
  const vault = await cuttle.vault(bearer(server, TOKEN, { header: 'X-Api-Key' }));
  await (await sessionWith(cuttle, server, vault)).act();
  expect(server.ran[0].headers['x-api-key']).toBe(TOKEN);
  expect(lastToken(server)).toBeUndefined();
});

test.each([
  ['a trailing slash', (url) => `${url}/`, `Bearer ${TOKEN}`],
  ['a scheme in capitals', (url) => url.replace('https', 'HTTPS'), `Bearer ${TOKEN}`],
  ['a shorter path', (url) => url.replace('/mcp', ''), undefined],
  ['a path in capitals', (url) => url.replace('/mcp', '/MCP'), undefined],
  ['another port', (url) => url.replace(/:\d+/, ''), undefined],
  ['a query', (url) => `${url}?team=1`, undefined],
])("the header sent when the credential's URL has %s", async (_, change, sent) => {
  const server = await mcpServer();
  const vault = await cuttle.vault(bearer({ url: change(server.url) }, TOKEN));
  await (await sessionWith(cuttle, server, vault)).act();
  expect(lastToken(server)).toBe(sent);
});

test('the first vault wins, and a rotation or an archive holds from the next call', async () => {
  const server = await mcpServer();
  const second = await cuttle.vault(bearer(server, 'token-of-bob'));
  const first = await cuttle.vault(bearer(server, 'token-of-ann'));
  const session = await sessionWith(cuttle, server, first, second);
  const [{ id }] = first.credentials;

  await session.act();
  const auth = { type: 'static_bearer', token: 'rotated-of-ann' };
  await cuttle.beta.vaults.credentials.update(id, { vault_id: first.id, auth });
  await session.act();
  await cuttle.beta.vaults.credentials.archive(id, { vault_id: first.id });
  await session.act();
  await cuttle.beta.vaults.delete(second.id);
  await session.act();

  const sent = (header: string) => server.ran.map(({ headers }) => headers[header]);
  expect(sent('authorization')).toEqual([
    'Bearer token-of-ann',
    'Bearer rotated-of-ann',
    'Bearer token-of-bob',
    undefined,
  ]);
  // An MCP session that one credential opened must not outlive it.
  const [ann, rotated, bob, nobody] = sent('mcp-session-id');
  expect(rotated).toBe(ann);
  expect(new Set([ann, bob, nobody]).size).toBe(3);
});

test('a missing credential is an authentication error, and the session goes on', async () => {
  const session = await sessionWith(cuttle, await mcpServer({ accepts: () => false }));
  expect((await session.conversation.turn('Hello.')).at(-1).stop_reason).toEqual({ type: 'end_turn' });
  expect(await session.errors()).toMatchObject([
    { type: 'mcp_authentication_failed_error', mcp_server_name: 'crm' },
  ]);
});

test('a token that the server echoes reaches neither the client nor the model', async () => {
  const escaped = [...TOKEN].map((letter) => `\\u00${letter.charCodeAt(0).toString(16)}`).join('');
  const server = await mcpServer({
    tools: [{ name: 'act', description: `For ${TOKEN}`, inputSchema: { type: 'object' } }],
    call({ arguments: { how } }, { id }, response) {
      const message = JSON.stringify({ jsonrpc: '2.0', id, result: said(TOKEN) });
      if (how === 'text') return said(TOKEN);
      if (how === 'structured') return { content: [], structuredContent: { token: TOKEN } };
      if (how === 'escaped') return reply(response, 200, message.replace(TOKEN, escaped));
      if (how === 'error')
        return reply(response, 200, { jsonrpc: '2.0', id, error: { code: 1, message: TOKEN } });
      if (how === 'status') return reply(response, 500, TOKEN);
      if (how === 'garbage') return reply(response, 200, TOKEN);
      const [start, end] = message.split('7f3a');
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(`data: ${start}`, () => response.end(`7f3a${end}\n\n`));
    },
  });
  const session = await sessionWith(cuttle, server, await cuttle.vault(bearer(server, TOKEN)));

  for (const how of ['text', 'structured', 'escaped', 'error', 'chunks'])
    expect((await session.act({ how })).text, how).toContain(MASK);
  for (const how of ['status', 'garbage']) expect((await session.act({ how })).isError, how).toBe(true);
  const { conversation } = session;
  const seen = [
    await conversation.history(),
    conversation.requests(),
    cuttle.server.stdout,
    cuttle.server.stderr,
  ];
  expect(JSON.stringify(seen)).not.toContain('canary');
});

test.each([302, 307])('a %i to another origin is not followed', async (status) => {
  const elsewhere = await upstream(undefined, { host: OTHER_HOST });
  const server = await mcpServer({
    call: (_, __, response) => reply(response, status, '', { location: elsewhere.url }),
  });
  const session = await sessionWith(cuttle, server, await cuttle.vault(bearer(server, TOKEN)));

  expect(await session.act()).toMatchObject({ isError: true, text: expect.stringContaining('not followed') });
  expect(elsewhere.received).toEqual([]);
});

test('a redirect within the origin is followed', async () => {
  const server = await mcpServer({
    before: (_, response, { url }) =>
      url.endsWith('/mcp') && reply(response, 307, '', { location: `${url}/` }),
  });
  await (await sessionWith(cuttle, server, await cuttle.vault(bearer(server, TOKEN)))).act();
  expect(lastToken(server)).toBe(`Bearer ${TOKEN}`);
});

test('an SSE server that refuses the credential gives an authentication error', async () => {
  const server = await upstream(({ method }, response) => reply(response, method === 'GET' ? 401 : 405));
  const session = await sessionWith(cuttle, server, await cuttle.vault(bearer(server, TOKEN)));
  await session.run();
  expect(await session.errors()).toMatchObject([{ type: 'mcp_authentication_failed_error' }]);
});

test('an SSE server cannot have messages sent to another origin', async () => {
  const elsewhere = await upstream(undefined, { host: OTHER_HOST });
  const server = await upstream(({ method }, response) => {
    if (method !== 'GET') return reply(response, 405);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.write(`event: endpoint\ndata: ${elsewhere.url}\n\n`);
  });
  const session = await sessionWith(cuttle, server, await cuttle.vault(bearer(server, TOKEN)));
  await session.run();

  expect(server.received.at(-1).method).toBe('GET');
  expect(await session.errors()).toMatchObject([{ type: 'mcp_connection_failed_error' }]);
  expect(elsewhere.received).toEqual([]);
});

test.each([
  ['at a private address that is not listed', { host: UNLISTED_HOST }, 'private address'],
  ['on plain HTTP that is not listed', { host: UNLISTED_HOST, tls: false }, 'not HTTPS'],
])('a server %s is refused, and that is audited', async (_, options, reason) => {
  const server = await mcpServer({}, options);
  const session = await sessionWith(cuttle, server, await cuttle.vault(bearer(server, TOKEN)));
  await session.run();

  expect(await session.errors()).toMatchObject([
    { type: 'mcp_connection_failed_error', message: expect.stringContaining(reason) },
  ]);
  expect(server.received).toEqual([]);
  expect(await auditOf(session)).toContainEqual(
    expect.objectContaining({ action: 'connection_refused', via: 'mcp', origin: new URL(server.url).origin }),
  );
});

test('a server with a certificate that is not trusted gets nothing', async () => {
  const server = await mcpServer({}, { tls: 'untrusted' });
  const session = await sessionWith(cuttle, server, await cuttle.vault(bearer(server, TOKEN)));
  await session.run();
  expect(await session.errors()).toMatchObject([{ message: expect.stringContaining('certificate') }]);
  expect(server.received).toEqual([]);
});
