// Splits what a client sends into the part that is shown and the part that is secret.

import { invalid } from '../../wire/errors.js';
import { serverKey } from '../../wire/hosts.js';
import type {
  Credential,
  CredentialCreate,
  CredentialSecret,
  CredentialUpdate,
  OAuthAuth,
  VariableAuth,
} from '../../wire/vaults.js';

type Auth = Credential['auth'];
type AuthUpdate = NonNullable<CredentialUpdate['auth']>;

export function splitAuth(params: CredentialCreate['auth']): { auth: Auth; secret: CredentialSecret } {
  if (params.type === 'static_bearer') {
    const { token, ...auth } = params;
    return { auth, secret: { value: token } };
  }
  if (params.type === 'environment_variable') {
    const { secret_value, injection_location = { header: true, body: true }, ...auth } = params;
    return {
      auth: { ...auth, injection_location: locate({ header: false, body: false }, injection_location) },
      secret: { value: secret_value },
    };
  }
  const { access_token, refresh, expires_at = null, ...rest } = params;
  if (!refresh) return { auth: { ...rest, expires_at, refresh: null }, secret: { value: access_token } };
  const { refresh_token, token_endpoint_auth: client, ...shown } = refresh;
  return {
    auth: { ...rest, expires_at, refresh: { ...shown, token_endpoint_auth: { type: client.type } } },
    secret: {
      value: access_token,
      refreshToken: refresh_token,
      clientSecret: client.type === 'none' ? undefined : client.client_secret,
    },
  };
}

export function patchAuth(auth: Auth, params: AuthUpdate): Auth {
  if (auth.type === 'mcp_oauth' && params.type === auth.type) {
    return {
      ...auth,
      expires_at: params.expires_at ?? auth.expires_at,
      refresh: patchRefresh(auth.refresh, params.refresh),
    };
  }
  if (auth.type === 'environment_variable' && params.type === auth.type) {
    const injection_location = locate(auth.injection_location, params.injection_location);
    return { ...auth, networking: params.networking ?? auth.networking, injection_location };
  }
  if (auth.type !== params.type)
    throw invalid(`auth.type: This credential is a ${auth.type}, and that cannot change.`);
  return auth;
}

/** The secrets that an update replaces. */
export function newSecrets(params: AuthUpdate | undefined): Partial<CredentialSecret> {
  const given =
    params?.type === 'mcp_oauth'
      ? {
          value: params.access_token,
          refreshToken: params.refresh?.refresh_token,
          clientSecret: params.refresh?.token_endpoint_auth?.client_secret,
        }
      : { value: params?.type === 'static_bearer' ? params.token : params?.secret_value };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value != null));
}

/** What no two live credentials of a vault may share. */
export function keyOf(auth: Auth): string {
  return auth.type === 'environment_variable' ? auth.secret_name : serverKey(auth.mcp_server_url);
}

function patchRefresh(
  refresh: OAuthAuth['refresh'],
  params: Extract<AuthUpdate, { type: 'mcp_oauth' }>['refresh'],
): OAuthAuth['refresh'] {
  if (!params) return refresh;
  if (!refresh)
    throw invalid('auth.refresh: This credential was created without one. Archive it, and create another.');
  if (params.token_endpoint_auth && refresh.token_endpoint_auth.type === 'none') {
    throw invalid(
      'auth.refresh.token_endpoint_auth: This credential uses no client secret, and that cannot change.',
    );
  }
  return params.scope == null ? refresh : { ...refresh, scope: params.scope || null };
}

type Location = VariableAuth['injection_location'];

function locate(base: Location, given: Partial<Location> | undefined): Location {
  const location = { ...base, ...given };
  if (!location.header && !location.body)
    throw invalid('auth.injection_location: At least one of header and body must be true.');
  return location;
}
