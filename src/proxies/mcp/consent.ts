// OAuth's authorization code flow with an MCP server, by the official client. It stores nothing.

import type {
  FetchLike,
  OAuthClientInformationMixed,
  OAuthServerInfo,
  OAuthTokens,
} from '@modelcontextprotocol/client';
import * as mcp from '@modelcontextprotocol/client';
import { Scrubber } from '../../net/scrubber.js';
import { type ApiError, invalid, messageOf, quote } from '../../wire/errors.js';
import { httpUrl } from '../../wire/hosts.js';
import { fromNow } from '../../wire/time.js';
import { credentialCreate, type OAuthGrant } from '../../wire/vaults.js';
import { basicAuthorization } from './oauth.js';
import type { Challenge } from './transport.js';

type OAuthClient = OAuthClientInformationMixed;

export interface ConsentRequest {
  serverUrl: string;
  /** What the server said to a request with no token. It is absent if it let that in. */
  challenge: Challenge | undefined;
  redirectUri: string;
  state: string;
  scope: string | undefined;
  /** One that the person registered by hand. */
  client: OAuthClient | undefined;
  /** That of the credential being replaced. It serves where none can be registered. */
  earlier: { client: OAuthClient; tokenEndpoint: string } | undefined;
}

/** What it takes to trade the code for tokens. It holds secrets. */
export interface AwaitedConsent {
  serverUrl: string;
  server: OAuthServerInfo;
  client: OAuthClient;
  redirectUri: string;
  codeVerifier: string;
}

/** Finds the authorization server, registers with it, and gives the page that asks for consent. */
export async function askConsent(
  request: ConsentRequest,
  fetchFn: FetchLike,
): Promise<{ page: string; awaited: AwaitedConsent }> {
  const { serverUrl, redirectUri, state } = request;
  const server = await discover(request, fetchFn);
  const scope = scopeFor(request, server);
  const client = request.client ?? (await register(request, server, scope, fetchFn));
  const { authorizationUrl, codeVerifier } = await mcp
    .startAuthorization(server.authorizationServerUrl, {
      metadata: server.authorizationServerMetadata,
      clientInformation: client,
      redirectUrl: redirectUri,
      resource: server.resourceMetadata?.resource,
      scope,
      state,
    })
    .catch((error: unknown) => Promise.reject(unusable(messageOf(error))));
  return { page: authorizationUrl.href, awaited: { serverUrl, server, client, redirectUri, codeVerifier } };
}

/** `answer` is the query that the browser came back with. */
export async function redeemConsent(
  awaited: AwaitedConsent,
  answer: URLSearchParams,
  fetchFn: FetchLike,
): Promise<OAuthGrant> {
  const { server, client, redirectUri, codeVerifier } = awaited;
  const authorizationCode = answer.get('code');
  if (!authorizationCode) {
    const reason = quote(answer.get('error_description') ?? answer.get('error') ?? 'no reason');
    throw invalid(`Consent was not given (${reason}), so nothing was connected.`, 'consent_denied');
  }
  // The official client encodes neither part, so it would send another secret than a refresh does.
  const addClientAuthentication =
    authMethodOf(awaited) === 'client_secret_basic'
      ? (headers: Headers): void =>
          headers.set('authorization', basicAuthorization(client.client_id, client.client_secret ?? ''))
      : undefined;
  const tokens = await mcp
    .exchangeAuthorization(server.authorizationServerUrl, {
      metadata: server.authorizationServerMetadata,
      clientInformation: client,
      resource: server.resourceMetadata?.resource,
      iss: answer.get('iss') ?? undefined,
      addClientAuthentication,
      authorizationCode,
      codeVerifier,
      redirectUri,
      fetchFn,
    })
    .catch((error: unknown) => {
      const scrubber = new Scrubber();
      for (const secret of [codeVerifier, client.client_secret ?? '']) scrubber.add(secret);
      throw noToken(reasonOf(error, scrubber));
    });
  return grantOf(awaited, tokens);
}

async function discover(
  { serverUrl, challenge }: ConsentRequest,
  fetchFn: FetchLike,
): Promise<OAuthServerInfo> {
  const needsNone = invalid(
    'This MCP server needs no sign-in. Agents can use it with no credential.',
    'sign_in_not_needed',
  );
  const server = await serverInfo(serverUrl, {
    resourceMetadataUrl: challenge?.resourceMetadataUrl,
    fetchFn,
  }).catch((error: unknown) => Promise.reject(challenge ? unusable(reasonOf(error)) : needsNone));
  const { resourceMetadata, authorizationServerMetadata: metadata } = server;
  // A server may list its tools to anyone, and want a token only for a call.
  if (!challenge && !resourceMetadata) throw needsNone;
  const configuredResource = resourceMetadata?.resource ?? serverUrl;
  if (!mcp.checkResourceAllowed({ requestedResource: serverUrl, configuredResource }))
    throw unusable(`It asks for a token that is meant for another server, ${quote(configuredResource)}.`);
  if (!httpUrl.safeParse(metadata?.authorization_endpoint ?? server.authorizationServerUrl).success)
    throw unusable('Its page for consent is not at an http or https address.');
  try {
    mcp.assertSecureTokenEndpoint(tokenEndpointOf(server));
  } catch {
    throw unusable('Its token endpoint is not HTTPS.');
  }
  return server;
}

/** A server of the revision 2025-03-26 names no authorization server, so its issuer may be any path of its own origin. */
async function serverInfo(
  serverUrl: string,
  options: { resourceMetadataUrl: URL | undefined; fetchFn: FetchLike },
): Promise<OAuthServerInfo> {
  try {
    return await mcp.discoverOAuthServerInfo(serverUrl, options);
  } catch (error) {
    if (!(error instanceof mcp.IssuerMismatchError)) throw error;
    const server = await mcp.discoverOAuthServerInfo(serverUrl, {
      ...options,
      skipIssuerMetadataValidation: true,
    });
    const isOwn = server.authorizationServerMetadata?.issuer.startsWith(`${new URL(serverUrl).origin}/`);
    if (server.resourceMetadata || !isOwn) throw error;
    return server;
  }
}

/** Some servers give a refresh token only with the scope `offline_access`. */
function scopeFor({ scope, challenge }: ConsentRequest, server: OAuthServerInfo): string | undefined {
  const wanted = scope ?? challenge?.scope ?? server.resourceMetadata?.scopes_supported?.join(' ');
  const offline = server.authorizationServerMetadata?.scopes_supported?.find(
    (one) => one === 'offline_access',
  );
  return wanted ? mcp.computeScopeUnion(wanted, offline) : undefined;
}

async function register(
  { redirectUri, earlier }: ConsentRequest,
  server: OAuthServerInfo,
  scope: string | undefined,
  fetchFn: FetchLike,
): Promise<OAuthClient> {
  const metadata = server.authorizationServerMetadata;
  const clientMetadata = mcp.resolveClientMetadata({
    redirectUrl: redirectUri,
    clientMetadata: {
      client_name: 'Cuttle',
      redirect_uris: [redirectUri],
      response_types: ['code'],
      // A secret that is issued on registration may expire, and the refreshes would end with it.
      token_endpoint_auth_method: ['none', 'client_secret_basic', 'client_secret_post'].find((method) =>
        metadata?.token_endpoint_auth_methods_supported?.includes(method),
      ),
    },
  });
  try {
    return await mcp.registerClient(server.authorizationServerUrl, {
      metadata,
      clientMetadata,
      scope,
      fetchFn,
    });
  } catch (error) {
    if (error instanceof TypeError) throw unusable(reasonOf(error));
    if (earlier?.tokenEndpoint === tokenEndpointOf(server)) return earlier.client;
    if (!metadata)
      throw invalid(
        'This MCP server needs a credential, but offers no OAuth. Get a token from its provider, and add that to a vault.',
        'oauth_not_offered',
      );
    const what = metadata.registration_endpoint
      ? `refused to register Cuttle. ${reasonOf(error)}`
      : 'does not let clients register themselves.';
    throw invalid(
      `The authorization server ${what} Register a client with its provider, with the redirect URI ${redirectUri}, and connect with that client's id and secret.`,
      'registration_refused',
    );
  }
}

/** It is held to the same rules as a credential that a client sends. */
function grantOf(awaited: AwaitedConsent, tokens: OAuthTokens): OAuthGrant {
  const { serverUrl, server, client } = awaited;
  const { access_token, refresh_token, expires_in = 0 } = tokens;
  const type = authMethodOf(awaited);
  const refresh = {
    refresh_token,
    client_id: client.client_id,
    token_endpoint: tokenEndpointOf(server),
    token_endpoint_auth: type === 'none' ? { type } : { type, client_secret: client.client_secret },
    resource: server.resourceMetadata?.resource,
  };
  const auth = credentialCreate.safeParse({
    auth: {
      type: 'mcp_oauth',
      mcp_server_url: serverUrl,
      access_token,
      expires_at: expires_in >= 1 && expires_in <= 1e9 ? fromNow(expires_in * 1000) : null,
      refresh: refresh_token ? refresh : null,
    },
  }).data?.auth;
  if (auth?.type !== 'mcp_oauth') throw noToken(UNREADABLE);
  return auth;
}

function authMethodOf({ server, client }: AwaitedConsent): ReturnType<typeof mcp.selectClientAuthMethod> {
  const methods = server.authorizationServerMetadata?.token_endpoint_auth_methods_supported ?? [];
  return mcp.selectClientAuthMethod(client, methods);
}

function tokenEndpointOf(server: OAuthServerInfo): string {
  return (
    server.authorizationServerMetadata?.token_endpoint ??
    new URL('/token', server.authorizationServerUrl).href
  );
}

const UNREADABLE = 'Its answer could not be read.';

/** An answer that could not be read may hold a secret, so nothing of it is shown. */
function reasonOf(error: unknown, scrubber = new Scrubber()): string {
  if (error instanceof mcp.RegistrationRejectedError)
    return `It answered ${error.status}: ${quote(error.body)}.`;
  if (error instanceof mcp.OAuthError && error.code !== mcp.OAuthErrorCode.ServerError)
    return `It answered ${quote(scrubber.text(`${error.code}: ${error.message}`))}.`;
  if (error instanceof mcp.IssuerMismatchError) return 'The answer names another issuer than the one asked.';
  return error instanceof TypeError ? error.message : UNREADABLE;
}

function unusable(reason: string): ApiError {
  return invalid(`The sign-in of this MCP server cannot be used. ${reason}`, 'oauth_unusable');
}

function noToken(reason: string): ApiError {
  return invalid(`The authorization server gave no token. ${reason} Connect again.`, 'token_refused');
}
