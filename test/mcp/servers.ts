// An MCP server and a token endpoint whose every answer a test can change.

import { randomUUID } from 'node:crypto';
import { ofType } from '../support/conversation.js';
import { upstream } from '../support/upstream.js';

export const tool = (name: string, inputSchema: unknown = { type: 'object' }) => ({ name, inputSchema });
export const said = (text: string) => ({ content: [{ type: 'text', text }] });

/** Gives nothing, so that a handler can return it. */
export function reply(response, status: number, body: unknown = '', headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

/**
 * Streamable HTTP, with sessions. `call` gives a result, or writes the response itself.
 * `accepts` judges a request's headers, and `before` may answer in the server's place.
 */
export async function mcpServer(behaviour = {}, options = {}) {
  let issued = 0;
  const server = {
    tools: [tool('act')],
    call: (_params, _request, _response): unknown => said('done'),
    accepts: (_headers) => true,
    before: (_message, _response, _request): unknown => undefined,
    instructions: undefined,
    unknownSession: 404,
    sessions: new Set<string>(),
    /** Every message that came, and the calls that were run. */
    messages: [],
    ran: [],
    got: (method: string) => server.messages.filter((message) => message.method === method),
    ...behaviour,
  };
  const { url, received, close } = await upstream(async (request, response) => {
    const { headers } = request;
    if (request.method !== 'POST') return reply(response, 405);
    const message = JSON.parse(request.body.toString());
    const { id, method, params } = message;
    server.messages.push({ ...message, headers });
    await server.before(message, response, request);
    if (response.headersSent) return;
    if (!server.accepts(headers)) return reply(response, 401, { refused: headers.authorization });

    const answer = (result, more = {}) => reply(response, 200, { jsonrpc: '2.0', id, result }, more);
    if (method === 'initialize') {
      const session = `session-${++issued}`;
      server.sessions.add(session);
      const about = {
        capabilities: { tools: {} },
        serverInfo: { name: 'test', version: '1' },
        instructions: server.instructions,
      };
      return answer({ protocolVersion: '2025-06-18', ...about }, { 'mcp-session-id': session });
    }
    if (!server.sessions.has(headers['mcp-session-id'])) return reply(response, server.unknownSession);
    if (id === undefined) return reply(response, 202);
    if (method === 'tools/list') {
      const from = Number(params?.cursor ?? 0);
      const nextCursor = from + 5 < server.tools.length ? String(from + 5) : undefined;
      return answer({ tools: server.tools.slice(from, from + 5), nextCursor });
    }
    server.ran.push({ ...params, headers });
    const result = await server.call(params, { id, headers }, response);
    if (result) answer(result);
  }, options);
  // A port may be used twice, and lists of tools are cached by URL.
  return Object.assign(server, { url: `${url}/${randomUUID()}/mcp`, received, close });
}

/** Issues `access-1`, `access-2`, … Each refresh token works once. */
export async function tokenEndpoint(behaviour = {}) {
  const endpoint = {
    issued: 0,
    grant: (): object => ({ expires_in: 3600 }),
    before: (_response, _request): unknown => undefined,
    accepts: ({ authorization }) =>
      endpoint.issued > 0 && authorization === `Bearer access-${endpoint.issued}`,
    ...behaviour,
  };
  const { url, received, close } = await upstream(async (request, response) => {
    await endpoint.before(response, request);
    if (response.headersSent) return;
    if (formOf(request).refresh_token !== `refresh-${endpoint.issued}`)
      return reply(response, 400, { error: 'invalid_grant' });
    const next = ++endpoint.issued;
    reply(response, 200, {
      access_token: `access-${next}`,
      refresh_token: `refresh-${next}`,
      ...endpoint.grant(),
    });
  });
  return Object.assign(endpoint, { url: `${url}/token`, received, close });
}

export const formOf = ({ body }) => Object.fromEntries(new URLSearchParams(body.toString()));

export const bearer = ({ url }, token: string, more = {}) => ({
  type: 'static_bearer',
  mcp_server_url: url,
  token,
  ...more,
});

export const oauth = (server, endpoint, refresh = {}) => ({
  type: 'mcp_oauth',
  mcp_server_url: server.url,
  access_token: 'access-0',
  refresh: endpoint && {
    token_endpoint: endpoint.url,
    client_id: 'cuttle',
    refresh_token: 'refresh-0',
    token_endpoint_auth: { type: 'none' },
    ...refresh,
  },
});

/** An agent that has these servers, by name, and may call them without asking. */
export const using = (servers, default_config: object = { permission_policy: { type: 'always_allow' } }) => ({
  mcp_servers: Object.entries(servers).map(([name, { url }]) => ({ type: 'url', name, url })),
  tools: Object.keys(servers).map((name) => ({ type: 'mcp_toolset', mcp_server_name: name, default_config })),
});

export const ACT = { name: 'mcp__crm__act', input: {} };

/** A session whose one server is named `crm`. */
export async function sessionWith(cuttle, server, ...vaults) {
  const bench = await cuttle.workbench(using({ crm: server }), { vault_ids: vaults.map(({ id }) => id) });
  return {
    ...bench,
    act: (input = {}) => bench.call(ACT.name, input),
    errors: async () => errorsIn(await bench.conversation.history()),
    offered: () => offeredIn(bench.conversation),
  };
}

export const errorsIn = (events) => ofType(events, 'session.error').map(({ error }) => error);

/** The MCP tools in the model's last request. */
export const offeredIn = (conversation) =>
  (conversation.requests().at(-1).tools ?? [])
    .map(({ name }) => name)
    .filter((name) => name.startsWith('mcp__'));

/** No test depends on a healthy server being quick. */
export const PATIENT = { mcp: { first_wait_seconds: 30 } };
