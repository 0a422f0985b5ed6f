// A real OpenID Connect provider on loopback, and a Cuttle that people sign in to with it.

import { generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import { afterAll, beforeAll } from 'vitest';
import { clientFor } from '../support/client.js';
import { useDeployment } from '../support/deployment.js';
import { freePorts } from '../support/ports.js';

const CLIENT_SECRET = 'test-client-secret';
const GROUPS = [
  { group: 'staff' },
  { group: 'readers', role: 'read_only' },
  { group: 'operators', role: 'admin' },
  { group: 'research', workspace: 'Research' },
  { group: 'research-leads', workspace: 'Research', role: 'admin' },
  { group: 'elsewhere', workspace: 'Missing' },
];

export const newSigningKey = () => generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;

class TestProvider {
  /** The claims of each account, by its subject. */
  readonly accounts = new Map();
  private readonly key = newSigningKey();
  readonly server = createServer();
  url = '';
  oidc: Provider;
  /** Replaces the next ID token. */
  forge?: (token: string) => string;

  async start(redirectUri: string) {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${this.server.address().port}`;
    this.oidc = new Provider(this.url, {
      clients: [{ client_id: 'cuttle', client_secret: CLIENT_SECRET, redirect_uris: [redirectUri] }],
      jwks: { keys: [this.key.export({ format: 'jwk' })] },
      cookies: { keys: ['test'] },
      pkce: { required: () => true },
      claims: { profile: ['name', 'groups'], email: ['email', 'email_verified'] },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...this.accounts.get(sub) }) }),
      // Its own pages load a font from the internet.
      features: { devInteractions: { enabled: false } },
      renderError: (context, said) => void Object.assign(context, { body: said }),
    });
    this.oidc.use(async (context, next) => {
      await next();
      if (!this.forge || !context.body?.id_token) return;
      context.body.id_token = this.forge(context.body.id_token);
      this.forge = undefined;
    });
    const answer = this.oidc.callback();
    this.server.on('request', (request, response) =>
      request.url.startsWith('/interaction/') ? this.interact(request, response) : answer(request, response),
    );
  }

  /** The token with other claims, signed again. */
  altered(token: string, changes: object, key = this.key) {
    const [header, claims] = token.split('.');
    const changed = { ...JSON.parse(Buffer.from(claims, 'base64url').toString()), ...changes };
    const text = `${header}.${Buffer.from(JSON.stringify(changed)).toString('base64url')}`;
    return `${text}.${sign('sha256', Buffer.from(text), key).toString('base64url')}`;
  }

  /** Does what a browser would at `url`, and gives the query that it is sent back with. */
  async answer(url: string, subject: string) {
    const cookies = new Map();
    while (url.startsWith(`${this.url}/`)) {
      const headers = { cookie: [...cookies.values()].join('; ') };
      const response = await fetch(url.includes('/interaction/') ? `${url}?account=${subject}` : url, {
        headers,
        redirect: 'manual',
      });
      for (const line of response.headers.getSetCookie()) cookies.set(line.split('=')[0], line.split(';')[0]);
      if (!response.headers.has('location')) throw new Error(await response.text());
      url = new URL(response.headers.get('location'), this.url).href;
    }
    return new URL(url).search.slice(1);
  }

  private async interact(request, response) {
    const accountId = new URL(request.url, this.url).searchParams.get('account');
    if (!accountId)
      return response
        .setHeader('content-type', 'text/html')
        .end('<form><input name="account" aria-label="Account"></form>');
    const { params } = await this.oidc.interactionDetails(request, response);
    const grant = new this.oidc.Grant({ accountId, clientId: 'cuttle' });
    grant.addOIDCScope(params.scope);
    await this.oidc.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }
}

/** One provider and one deployment, with the workspace Research, for the tests of a file. */
export function useTeam({ nodes = undefined, env = {}, config = {} } = {}) {
  const provider = new TestProvider();
  const options = { nodes, env: { ...env, CUTTLE_OIDC_CLIENT_SECRET: CLIENT_SECRET }, config };
  beforeAll(async () => {
    const [port] = await freePorts(1);
    const public_url = `http://127.0.0.1:${port}`;
    await provider.start(`${public_url}/sign-in/callback`);
    if (!nodes) options.env.CUTTLE_PORT = String(port);
    options.config.sign_in = {
      issuer: provider.url,
      client_id: 'cuttle',
      public_url,
      name: 'Example',
      groups: GROUPS,
    };
  });
  const cuttle = useDeployment(options);
  const research = { id: '' };
  beforeAll(
    async () =>
      void Object.assign(
        research,
        await cuttle.client.post('/v1/workspaces', { body: { name: 'Research' } }),
      ),
  );
  afterAll(() => provider.server.close().closeAllConnections());

  const post = (path, body) =>
    clientFor(cuttle.url, 'none').post(`/v1/sign_in/${path}`, { body, maxRetries: 0 });

  /** As far as the provider's answer. */
  async function attempt(subject: string, groups: string[], claims = {}) {
    provider.accounts.set(subject, { name: subject, groups, ...claims });
    const { url, secret } = await post('start', { client: 'cli' });
    return { secret, response: await provider.answer(url, subject) };
  }
  const finish = (body) => post('finish', body);

  async function signIn(subject: string, groups: string[], claims = {}) {
    const made = await finish(await attempt(subject, groups, claims));
    const client = clientFor(cuttle.url, made.key);
    const newKey = (params = {}) => client.post('/v1/api_keys', { body: { name: 'own', ...params } });
    return { ...made, client, newKey };
  }

  const identityOf = ({ key }) => clientFor(cuttle.url, key).get('/v1/identity');
  return { provider, cuttle, research, attempt, finish, signIn, identityOf };
}
