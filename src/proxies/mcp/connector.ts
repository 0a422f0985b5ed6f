import type { FetchLike } from '@modelcontextprotocol/client';
import { readWhole } from '../../base/size-limits.js';
import { keyOf } from '../../catalog/vaults/credential-auth.js';
import type { Credentials } from '../../catalog/vaults/credentials.js';
import { newState, PendingConnections } from '../../catalog/vaults/pending-connections.js';
import { liveCredentials, type Vaults } from '../../catalog/vaults/vaults.js';
import { decodedBody } from '../../net/bodies.js';
import { RefusedError } from '../../net/outbound.js';
import type { Caller } from '../../store/caller.js';
import { fromJson } from '../../store/schema.js';
import type { Actor } from '../../wire/actors.js';
import { ApiError, invalid, messageOf } from '../../wire/errors.js';
import { httpUrl, serverKey } from '../../wire/hosts.js';
import { privacyOf, requireOwner } from '../../wire/privacy.js';
import type { ConnectionCreate, ConnectionTarget, VaultConnection } from '../../wire/vault-connections.js';
import type { Credential, CredentialSecret, Vault } from '../../wire/vaults.js';
import { McpConnection, McpFailure } from './connection.js';
import type { AwaitedConsent, ConsentRequest } from './consent.js';
import type { Challenge, McpParts } from './transport.js';

const REQUEST_MS = 20_000;
const MAX_ANSWER_BYTES = 256 * 1024;

interface Parts extends McpParts {
  vaults: Vaults;
  credentials: Credentials;
  /** The console's address, if the operator has given it. */
  publicUrl: string | undefined;
}

interface Pending {
  actorId: string | undefined;
  target: ConnectionTarget;
  awaited: AwaitedConsent;
}

/** Connects MCP servers by OAuth. The tokens go from the authorization server to a vault, and nowhere else. */
export class McpConnector {
  private readonly pending: PendingConnections<Pending>;

  constructor(private readonly parts: Parts) {
    this.pending = new PendingConnections(parts.database, parts.secrets);
  }

  /** `askedAt` is this server's address, as the request has it. */
  async begin(caller: Caller, params: ConnectionCreate, askedAt: string): Promise<VaultConnection> {
    const { client_id, client_secret, loopback_port, ...target } = params;
    const { held } = await this.placeFor(caller, target);
    const state = newState();
    const redirectUri = loopback_port
      ? `http://127.0.0.1:${loopback_port}/callback`
      : `${this.parts.publicUrl ?? askedAt}/vaults/connected`;
    const { askConsent } = await import('./consent.js');
    const { page, awaited } = await askConsent(
      {
        serverUrl: target.mcp_server_url,
        challenge: await this.challengeOf(caller, target),
        scope: target.scope ?? undefined,
        client: client_id ? { client_id, client_secret: client_secret ?? undefined } : undefined,
        earlier: held && (await this.clientOf(caller, held)),
        redirectUri,
        state,
      },
      this.fetchFor(caller),
    );
    const pending = { actorId: caller.actor?.id, target, awaited };
    const expires_at = await this.pending.keep(caller.workspaceId, state, pending);
    return { type: 'vault_connection', authorization_url: page, redirect_uri: redirectUri, expires_at };
  }

  /** Any try uses the connection up. So a code that someone else's consent gave is of no use to whoever sent them the link. */
  async finish(caller: Caller, callbackUrl: string): Promise<Credential> {
    const { workspaceId, actor } = caller;
    const answer = new URL(callbackUrl).searchParams;
    const pending = await this.pending.take(workspaceId, answer.get('state') ?? '');
    if (!pending)
      throw invalid(
        'This connection has been used, has expired, or was not begun in this workspace. Connect again.',
        'connection_unknown',
      );
    if (!actor || pending.actorId !== actor.id)
      throw new ApiError(
        403,
        'Someone else began this connection, so your account was not connected. Follow only a link that you asked for yourself.',
        'connection_not_yours',
      );
    const { target, awaited } = pending;
    const { redeemConsent } = await import('./consent.js');
    const grant = await redeemConsent(awaited, answer, this.fetchFor(caller));
    const { vaultId = await this.newVault(workspaceId, actor, target), held } = await this.placeFor(
      caller,
      target,
    );
    return held
      ? this.parts.credentials.regrant(caller, held, grant)
      : this.parts.credentials.create(caller, vaultId, { auth: grant });
  }

  expire(): Promise<void> {
    return this.pending.expire();
  }

  /** The vault that the token goes to, unless one is yet to be made, and the credential that it replaces. */
  private async placeFor(
    caller: Caller,
    { mcp_server_url, vault_id }: ConnectionTarget,
  ): Promise<{ vaultId?: string; held?: Credential }> {
    const { vaults, database } = this.parts;
    const named = vault_id ? await vaults.usable(caller.workspaceId, vault_id) : undefined;
    if (named) requireOwner(caller.actor, privacyOf(named), 'connect an account to it');
    const credentials = await liveCredentials(
      database.read,
      named ? [named.id] : await this.vaultsOf(caller),
    );
    const [held] = credentials
      .filter(({ auth }) => keyOf(auth) === serverKey(mcp_server_url))
      .sort((a, b) => b.updated_at.localeCompare(a.updated_at));
    if (held && held.auth.type !== 'mcp_oauth')
      throw new ApiError(
        409,
        `The vault ${held.vault_id} holds a fixed token for this server, ${held.id}. Remove that first, or use another vault.`,
      );
    return { vaultId: named?.id ?? held?.vault_id, held };
  }

  /** The ids of the caller's private vaults. */
  private async vaultsOf({ workspaceId, actor }: Caller): Promise<string[]> {
    if (!actor) return [];
    const rows = await this.parts.database.read
      .selectFrom('vaults')
      .select(['id', 'body'])
      .where('workspace_id', '=', workspaceId)
      .where('body', 'like', `%${actor.id}%`)
      .execute();
    return rows.filter(({ body }) => fromJson<Vault>(body).owner?.id === actor.id).map(({ id }) => id);
  }

  private async newVault(workspaceId: string, actor: Actor, target: ConnectionTarget): Promise<string> {
    const name = `${new URL(target.mcp_server_url).host} (${actor.name})`;
    const params = { display_name: name.slice(0, 255).toWellFormed(), private: true };
    return (await this.parts.vaults.create({ workspaceId, actor }, params)).id;
  }

  private async clientOf(
    { workspaceId }: Caller,
    { id, auth }: Credential,
  ): Promise<ConsentRequest['earlier']> {
    if (auth.type !== 'mcp_oauth' || !auth.refresh) return undefined;
    const { client_id, token_endpoint, token_endpoint_auth } = auth.refresh;
    const secret = await this.parts.secrets.get<CredentialSecret>({ workspaceId, id });
    const client = {
      client_id,
      client_secret: secret?.clientSecret,
      token_endpoint_auth_method: token_endpoint_auth.type,
    };
    return { client, tokenEndpoint: token_endpoint };
  }

  /** Asks for the server's tools with no token. Gives nothing if it lists them. */
  private async challengeOf(
    { workspaceId }: Caller,
    target: ConnectionTarget,
  ): Promise<Challenge | undefined> {
    const url = new URL(target.mcp_server_url);
    const connection = new McpConnection(
      { actor: { workspaceId, via: 'mcp' }, url, credentialId: undefined },
      this.parts,
    );
    try {
      await connection.listTools();
      return undefined;
    } catch (error) {
      if (!(error instanceof McpFailure)) throw error;
      if (error.isAuthentication) return error.challenge ?? {};
      throw invalid(`mcp_server_url: No MCP server could be reached at this address. ${error.message}`);
    } finally {
      void connection.close();
    }
  }

  /** Like `fetch`, it fails with a TypeError. The official client takes any other error for a document that is missing. */
  private fetchFor({ workspaceId }: Caller): FetchLike {
    const { outbound, audit } = this.parts;
    return async (input, { method, headers, body } = {}) => {
      const url = new URL(input);
      try {
        if (!httpUrl.safeParse(url.href).success || !outbound.isSecure(url))
          throw new RefusedError('It is not HTTPS, and not in CUTTLE_ALLOW_PRIVATE_HOSTS.');
        const response = await outbound.send(url, {
          method,
          headers: { 'user-agent': 'Cuttle', ...Object.fromEntries(new Headers(headers)) },
          body: body?.toString(),
          signal: AbortSignal.timeout(REQUEST_MS),
        });
        const tooLarge = (): Error => new Error('Its answer is too large.');
        const text = (await readWhole(decodedBody(response), MAX_ANSWER_BYTES, tooLarge)).toString();
        const { location } = response.headers;
        return new Response(text || null, {
          status: response.statusCode,
          headers: location ? { location } : {},
        });
      } catch (error) {
        if (error instanceof RefusedError)
          await audit.refused({ workspaceId, via: 'oauth' }, url, error.message);
        throw new TypeError(`${url.origin} could not be reached. ${messageOf(error)}`);
      }
    };
  }
}
