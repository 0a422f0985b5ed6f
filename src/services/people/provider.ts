// Asks an OpenID Connect provider who someone is, by the code flow with PKCE. The state, the nonce and the verifier all
// derive from one secret that the client keeps. So nothing is stored for a stranger, and any node can finish an attempt.

import { hash, randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import * as oidc from 'openid-client';
import * as z from 'zod';
import type { Account } from '../../catalog/people.js';
import type { SignInConfig } from '../../config/sign-in.js';
import { Outbound } from '../../net/outbound.js';
import type { SignInClient } from '../../wire/access.js';
import { ApiError, messageOf } from '../../wire/errors.js';
import { CALLBACK_PATH, type SignInAttempt } from '../../wire/people.js';
import { accountOf, groupsIn } from './claims.js';

const TIMEOUT_SECONDS = 10;

const oauthError = z.object({ error: z.string(), error_description: z.string().optional() });

/** The operator named the provider, so it may have a private address. */
const outbound = new Outbound('any');

const fetchFromProvider: oidc.CustomFetch = async (url, { method, headers, body, signal }) => {
  const sent = body ? Buffer.from(await new Response(body).arrayBuffer()) : undefined;
  const response = await outbound.send(new URL(url), { method, headers, body: sent, signal });
  const received = await buffer(response);
  return new Response(received.length > 0 ? received : null, {
    status: response.statusCode,
    headers: Object.entries(response.headers).map(([name, value]) => [name, String(value)]),
  });
};

export class IdentityProvider {
  private constructor(
    private readonly config: SignInConfig,
    private readonly client: oidc.Configuration,
  ) {}

  static async discover(config: SignInConfig, clientSecret: string | undefined): Promise<IdentityProvider> {
    const issuer = new URL(config.issuer);
    const execute = [oidc.enableNonRepudiationChecks];
    if (issuer.protocol === 'http:') execute.push(oidc.allowInsecureRequests);
    const client = await oidc
      .discovery(issuer, config.client_id, undefined, authenticationBy(clientSecret), {
        execute,
        [oidc.customFetch]: fetchFromProvider,
        timeout: TIMEOUT_SECONDS,
      })
      .catch((error: unknown) => {
        throw new ApiError(
          503,
          `The provider at ${config.issuer} cannot be used (${reasonOf(error)}). Try again, or check sign_in.issuer in the config file.`,
        );
      });
    return new IdentityProvider(config, client);
  }

  async start(client: SignInClient): Promise<SignInAttempt> {
    const secret = `${client}.${randomBytes(32).toString('base64url')}`;
    const { state, nonce, verifier } = partsOf(secret);
    const url = oidc.buildAuthorizationUrl(this.client, {
      redirect_uri: this.config.public_url + CALLBACK_PATH,
      scope: [...new Set(['openid', ...this.config.scopes])].join(' '),
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
      state,
      nonce,
    });
    return { type: 'sign_in_attempt', url: url.href, secret };
  }

  /** The provider's tokens are used once, here, and kept nowhere. */
  async finish(
    secret: string,
    response: string,
  ): Promise<Account & { groups: string[]; client: SignInClient }> {
    const { public_url, groups_claim } = this.config;
    const { state, nonce, verifier } = partsOf(secret);
    const url = Object.assign(new URL(public_url + CALLBACK_PATH), { search: response });
    try {
      const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
      const tokens = await oidc.authorizationCodeGrant(this.client, url, checks);
      const signed = tokens.claims();
      if (!signed) throw new Error('it sent no ID token');
      // Many providers leave all but the subject out of the ID token.
      const isWhole = signed.name !== undefined && groupsIn(signed, groups_claim).length > 0;
      const more =
        isWhole || !this.client.serverMetadata().userinfo_endpoint
          ? {}
          : await oidc.fetchUserInfo(this.client, tokens.access_token, signed.sub);
      return {
        ...accountOf(signed, more),
        groups: [...new Set([signed, more].flatMap((claims) => groupsIn(claims, groups_claim)))],
        client: clientOf(secret),
      };
    } catch (error) {
      throw new ApiError(
        401,
        `The provider did not confirm this sign-in (${reasonOf(error)}). Sign in again.`,
      );
    }
  }
}

function clientOf(secret: string): SignInClient {
  return secret.startsWith('cli.') ? 'cli' : 'console';
}

/** The state names the client, so that the page at the callback knows whether to show a code for a terminal. */
function partsOf(secret: string): { state: string; nonce: string; verifier: string } {
  const derive = (part: string): string => hash('sha256', `${part} ${secret}`, 'base64url');
  return {
    state: `${clientOf(secret)}.${derive('state')}`,
    nonce: derive('nonce'),
    verifier: derive('verifier'),
  };
}

/** Providers differ in how they decode a Basic header, so the secret goes in the body wherever that is offered. */
function authenticationBy(secret: string | undefined): oidc.ClientAuth {
  if (secret === undefined) return oidc.None();
  return (server, ...request) => {
    const takesPost = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    return (takesPost ? oidc.ClientSecretPost : oidc.ClientSecretBasic)(secret)(server, ...request);
  };
}

function reasonOf(error: unknown): string {
  const refusal = oauthError.safeParse(error).data;
  if (refusal) return [refusal.error, refusal.error_description].filter(Boolean).join(': ');
  return messageOf(error instanceof Error && error.cause instanceof Error ? error.cause : error);
}
