// An MCP server behind the official SDK's authorization server.

import { randomUUID } from 'node:crypto';
import { DemoInMemoryAuthProvider } from '@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js';
import { InvalidGrantError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { createOAuthMetadata, mcpAuthRouter } from '@modelcontextprotocol/sdk/server/auth/router.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { listen } from '../support/upstream.js';
import { mcpServer, reply } from './servers.js';

export const ON_LOOPBACK = { host: '127.0.0.1', tls: false } as const;

/** The SDK's own provider, which consents at once, with the refresh tokens that it lacks. */
class Provider extends DemoInMemoryAuthProvider {
  refreshTokens = new Set();
  /** Every token and code verifier that it has seen. */
  secrets = [];

  async exchangeAuthorizationCode(client, code) {
    return this.withRefresh(await super.exchangeAuthorizationCode(client, code));
  }

  async exchangeRefreshToken(client, refreshToken, _scopes, resource) {
    if (!this.refreshTokens.delete(refreshToken)) throw new InvalidGrantError('It is revoked.');
    const code = randomUUID();
    this.codes.set(code, { client, params: { resource } });
    return this.exchangeAuthorizationCode(client, code);
  }

  withRefresh(tokens) {
    const refresh_token = randomUUID();
    this.refreshTokens.add(refresh_token);
    this.secrets.push(tokens.access_token, refresh_token);
    return { ...tokens, refresh_token };
  }
}

/** `metadata` changes what the authorization server says of itself, and `routes` answer in its place. */
export async function protectedServer({ metadata = {}, routes = {} } = {}) {
  const app = createMcpExpressApp();
  const { url: issuer } = await listen(app, ON_LOOPBACK);
  const provider = new Provider((resource) => resource?.href === server.url);
  const server = await mcpServer(
    {
      before(_message, response, { headers, url }) {
        if (provider.tokens.has(headers.authorization?.replace('Bearer ', ''))) return;
        const challenge = `Bearer resource_metadata="${issuer}/.well-known/oauth-protected-resource${url}"`;
        reply(response, 401, '', { 'www-authenticate': challenge });
      },
    },
    ON_LOOPBACK,
  );
  const options = { provider, issuerUrl: new URL(issuer), scopesSupported: ['crm'] };
  app.use((request, response, next) => {
    response.once(
      'finish',
      () => request.body?.code_verifier && provider.secrets.push(request.body.code_verifier),
    );
    return routes[request.path] ? routes[request.path](request, response) : next();
  });
  app.get('/.well-known/oauth-authorization-server', (_, response) =>
    response.json({ ...createOAuthMetadata(options), ...metadata }),
  );
  app.use(mcpAuthRouter({ ...options, resourceServerUrl: new URL(server.url) }));
  const revoke = () => {
    provider.tokens.clear();
    provider.refreshTokens.clear();
  };
  return Object.assign(server, { issuer, provider, revoke });
}

/** Does as a browser would with the page for consent, and gives the address that it is sent back to. */
export async function consent({ authorization_url }) {
  return (await fetch(authorization_url, { redirect: 'manual' })).headers.get('location');
}

export const begin = (client, { url }, more = {}) =>
  client.post('/v1/vault_connections', { body: { mcp_server_url: url, ...more } });

export const finish = (client, callback_url: string) =>
  client.post('/v1/vault_connections/finish', { body: { callback_url } });

export const connect = async (client, server, more = {}) =>
  finish(client, await consent(await begin(client, server, more)));
