import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { keyOf } from '../../catalog/vaults/credential-auth.js';
import { credentialsFor, liveVaults } from '../../catalog/vaults/vaults.js';
import type { Config } from '../../config/config.js';
import type { ToolList } from '../../hands/mcp-tools.js';
import type { SessionHead } from '../../session/session.js';
import { invalid } from '../../wire/errors.js';
import type { SessionError } from '../../wire/events.js';
import { sessionWarning } from '../../wire/events.js';
import { serverKey } from '../../wire/hosts.js';
import { now } from '../../wire/time.js';
import { failure } from '../../wire/tool-result.js';
import type { McpServer } from '../../wire/tools.js';
import type { Credential, Validation } from '../../wire/vaults.js';
import type { McpListing, ProxyResult } from '../tool-proxy.js';
import { McpConnection, McpFailure, SessionExpired } from './connection.js';
import { remedyFor } from './remedy.js';
import { fromMcpResult } from './results.js';
import type { McpParts, McpTarget } from './transport.js';

/** A tool list that is older than this is used, and fetched again behind the turn. */
const FRESH_MS = 60_000;
const IDLE_CONNECTION_MS = 5 * 60_000;

interface Cached {
  list?: ToolList;
  at: number;
  fetching?: Promise<ToolList>;
  /** Set while the latest try has taken longer than a turn waits. */
  isLate?: boolean;
}

interface Pooled {
  connection: McpConnection;
  calls: number;
  idle: NodeJS.Timeout;
}

/** Speaks to MCP servers for sessions, with credentials that they never see. */
export class McpProxy {
  /** By workspace, server and credential. */
  private readonly lists = new LRUCache<string, Cached>({ max: 1000 });
  /** By session, server and credential. An MCP session can hold state, so no two of ours share one. */
  private readonly pool = new Map<string, Pooled>();

  constructor(private readonly parts: McpParts & { config: Config['mcp'] }) {}

  list(head: SessionHead): Promise<McpListing[]> {
    return Promise.all(
      head.definition.agent.mcp_servers.map(async (server): Promise<McpListing> => {
        try {
          const { tools, leftOut, instructions } = await this.toolsOf(await this.targetOf(head, server));
          return { server: server.name, tools, instructions, error: omission(server, leftOut) };
        } catch (error) {
          if (!(error instanceof McpFailure)) throw error;
          return { server: server.name, tools: [], error: await this.withRemedy(head, server, error) };
        }
      }),
    );
  }

  async call(
    head: SessionHead,
    serverName: string,
    name: string,
    input: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<ProxyResult> {
    const server = head.definition.agent.mcp_servers.find((each) => each.name === serverName);
    if (!server) return failure(`This agent has no MCP server named ${serverName}.`);
    const options = { signal, timeout: this.parts.config.call_timeout_seconds * 1000 };
    for (let attempt = 1; ; attempt++) {
      try {
        const target = await this.targetOf(head, server);
        return fromMcpResult(
          await this.withConnection(target, signal, (connection) =>
            connection.callTool(name, input, options),
          ),
        );
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof McpFailure)) throw error;
        const sent = error.method === 'tools/call';
        if (sent && error.answered) return failure(error.message);
        if (error instanceof SessionExpired && attempt === 1) continue;
        const refused = !sent || error instanceof SessionExpired || error.hasStatus(401, 403, 429);
        const { message } = sessionError(server, error);
        return {
          ...failure(
            `${message} ${refused ? 'The call did not run.' : 'The outcome of the call is unknown.'}`,
          ),
          error: await this.withRemedy(head, server, error),
        };
      }
    }
  }

  /** Tries the credential on its server, refreshing it if it is refused. */
  async validate(workspaceId: string, credential: Credential): Promise<Validation> {
    const { id, vault_id, auth } = credential;
    if (auth.type !== 'mcp_oauth')
      throw invalid(`Only an mcp_oauth credential can be validated, and this is a ${auth.type}.`);
    if (credential.archived_at !== null) throw invalid(`The credential ${id} is archived.`);
    const url = new URL(auth.mcp_server_url);
    const connection = new McpConnection(
      { actor: { workspaceId, via: 'mcp' }, url, credentialId: id },
      this.parts,
    );
    const failed = await connection.listTools().then(
      () => undefined,
      (error: unknown) => (error instanceof McpFailure ? error : Promise.reject(error)),
    );
    void connection.close();
    const { refresh = null } = connection.http;
    return {
      type: 'vault_credential_validation',
      credential_id: id,
      vault_id,
      validated_at: now(),
      has_refresh_token: Boolean(auth.refresh),
      status: !failed ? 'valid' : failed.isAuthentication && !mayYetRefresh(refresh) ? 'invalid' : 'unknown',
      mcp_probe: failed ? { method: failed.method, http_response: failed.response ?? null } : null,
      refresh,
    };
  }

  /** A known server costs no wait. Any other gets a bounded one, unless it let the last run out. A late list is there for the next turn. */
  private async toolsOf(target: McpTarget): Promise<ToolList> {
    const key = keyFor(target.actor.workspaceId, target);
    const cached = this.lists.get(key) ?? { at: Number.NEGATIVE_INFINITY };
    this.lists.set(key, cached);
    if (cached.list && performance.now() - cached.at < FRESH_MS) return cached.list;

    cached.fetching ??= this.fetchTools(target, cached);
    if (cached.list) return cached.list;
    const { first_wait_seconds } = this.parts.config;
    const late = sleep(cached.isLate ? 0 : first_wait_seconds * 1000, undefined, { ref: false }).then(
      (): never => {
        throw new McpFailure(`It did not list its tools within ${first_wait_seconds} s.`, 'tools/list');
      },
    );
    return Promise.race([cached.fetching, late]);
  }

  private fetchTools(target: McpTarget, cached: Cached): Promise<ToolList> {
    const connection = new McpConnection(target, this.parts);
    const fetching = connection.listTools();
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      cached.isLate = true;
    }, this.parts.config.first_wait_seconds * 1000).unref();
    fetching
      .then(
        (list) => Object.assign(cached, { list: steady(cached.list, list), at: performance.now() }),
        () => {},
      )
      .then(() => {
        clearTimeout(timer);
        cached.isLate = isLate;
        cached.fetching = undefined;
        return connection.close();
      });
    return fetching;
  }

  private async withConnection<Result>(
    target: McpTarget,
    signal: AbortSignal,
    use: (connection: McpConnection) => Promise<Result>,
  ): Promise<Result> {
    const key = keyFor(target.actor.sessionId, target);
    const retire = (): void => {
      if (this.pool.get(key) === pooled) this.pool.delete(key);
      if (pooled.calls > 0) return;
      clearTimeout(pooled.idle);
      void pooled.connection.close();
    };
    const pooled: Pooled = this.pool.get(key) ?? {
      connection: new McpConnection(target, this.parts),
      calls: 0,
      idle: setTimeout(() => pooled.calls === 0 && retire(), IDLE_CONNECTION_MS).unref(),
    };
    this.pool.set(key, pooled);
    pooled.calls += 1;
    let broken = false;
    try {
      return await use(pooled.connection);
    } catch (error) {
      // An interrupt leaves the session whole, and the server has still to be told of it.
      const whole =
        error instanceof McpFailure && error.method === 'tools/call' && (error.answered || signal.aborted);
      broken = !whole;
      throw error;
    } finally {
      pooled.calls -= 1;
      if (broken || this.pool.get(key) !== pooled) retire();
      else pooled.idle.refresh();
    }
  }

  private async targetOf(head: SessionHead, server: McpServer): Promise<McpTarget> {
    return {
      actor: { workspaceId: head.workspaceId, sessionId: head.id, via: 'mcp' },
      url: new URL(server.url),
      credentialId: (await this.credentialFor(head, server))?.id,
    };
  }

  private async credentialFor(head: SessionHead, { url }: McpServer): Promise<Credential | undefined> {
    const credentials = await credentialsFor(this.parts.database.read, head.definition);
    return credentials.find(({ auth }) => keyOf(auth) === serverKey(url));
  }

  /** The error for the client, who alone can mend a credential, and so is told how. */
  private async withRemedy(head: SessionHead, server: McpServer, failed: McpFailure): Promise<SessionError> {
    const error = sessionError(server, failed);
    if (!failed.isAuthentication) return error;
    const { vaultIds, privacy } = head.definition;
    const { advice, connect } = remedyFor(server, failed, {
      owner: privacy?.owner,
      vaults: await liveVaults(this.parts.database.read, vaultIds),
      held: await this.credentialFor(head, server),
    });
    return { ...error, message: `${error.message} ${advice}`, ...(connect && { connect }) };
  }
}

/** Instructions may hold the time, and each change of them costs every session its cached prompt. So they change with the tools. */
function steady(known: ToolList | undefined, fetched: ToolList): ToolList {
  const isSame = known && isDeepStrictEqual(known.tools, fetched.tools);
  return isSame ? { ...fetched, instructions: known.instructions } : fetched;
}

function keyFor(owner: string | undefined, { url, credentialId }: McpTarget): string {
  return [owner, url.href, credentialId].join(' ');
}

/** Only a 4xx, and not 429, is the token endpoint's last word. */
function mayYetRefresh(refresh: Validation['refresh']): boolean {
  if (refresh?.status !== 'failed') return refresh?.status === 'connect_error';
  const status = refresh.http_response?.status_code ?? 0;
  return status < 400 || status === 429 || status >= 500;
}

function omission({ name }: McpServer, leftOut: string[]): SessionError | undefined {
  if (leftOut.length === 0) return undefined;
  const tools = leftOut.join('; ').slice(0, 4000).toWellFormed();
  return sessionWarning(
    `These tools of the MCP server ${name} cannot be offered to the model, and were left out: ${tools}.`,
  );
}

function sessionError({ name }: McpServer, error: McpFailure): SessionError {
  const [type, what] = error.isAuthentication
    ? (['mcp_authentication_failed_error', 'refused its credential, or needs one'] as const)
    : (['mcp_connection_failed_error', 'failed'] as const);
  return {
    type,
    mcp_server_name: name,
    message: `The MCP server ${name} ${what}. ${error.message}`,
    retry_status: { type: 'retrying' },
  };
}
