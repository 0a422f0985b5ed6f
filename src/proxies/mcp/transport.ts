import type { IncomingMessage } from 'node:http';
import { Readable, Transform } from 'node:stream';
import { readUpTo } from '../../base/size-limits.js';
import type { Requester } from '../../catalog/audit.js';
import { decodedBody } from '../../net/bodies.js';
import { RefusedError } from '../../net/outbound.js';
import { Scrubber } from '../../net/scrubber.js';
import { JsonGauge } from '../../wire/json-limits.js';
import type { Credential, CredentialSecret } from '../../wire/vaults.js';
import {
  type Captured,
  capture,
  type OAuth,
  type OAuthParts,
  type Refresh,
  readCredential,
} from './oauth.js';

const MAX_RESPONSE_BYTES = 32 * 1024 * 1024;
/** For each message. */
const JSON_LIMITS = { depth: 512, values: 250_000 };
const EARLY_MS = 30_000;

export interface McpParts extends OAuthParts {
  oauth: OAuth;
}

export interface McpTarget {
  actor: Requester;
  url: URL;
  /** A server may know a session by the credential that opened it, so a connection never changes to another. */
  credentialId: string | undefined;
}

/** What a server says of the token that it wants, in WWW-Authenticate. */
export interface Challenge {
  resourceMetadataUrl?: URL;
  scope?: string;
}

/** An error status for a message. It is thrown, so it reaches that message's sender and no other call on the connection. */
export class HttpRefusal extends Error {
  constructor(
    readonly response: Captured,
    readonly challenge: Challenge,
  ) {
    super(`It answered ${response.status_code}.`);
  }
}

/** HTTP to one MCP server: adds the credential, renews it, and scrubs it from whatever comes back. */
export class McpHttp {
  readonly scrubber = new Scrubber();
  /** What came of the last refresh. */
  refresh: Refresh | undefined;

  constructor(
    readonly target: McpTarget,
    private readonly parts: McpParts,
  ) {}

  readonly fetch = async (input: string | URL, init: RequestInit = {}): Promise<Response> => {
    const url = new URL(input);
    try {
      if (url.origin !== this.target.url.origin)
        throw new RefusedError(`The server points to another origin, ${url.origin}.`);
      if (!this.parts.outbound.isSecure(url))
        throw new RefusedError(`${url.origin} is not HTTPS, and not in CUTTLE_ALLOW_PRIVATE_HOSTS.`);
      return await this.toResponse(await this.authenticated(url, init), init);
    } catch (error) {
      if (error instanceof RefusedError)
        await this.parts.audit.refused(this.target.actor, url, error.message);
      throw error;
    }
  };

  /** A server that answers 401 has not acted on the request, so it is safe to send again. */
  private async authenticated(url: URL, init: RequestInit): Promise<IncomingMessage> {
    const { actor } = this.target;
    for (let renewed = false; ; renewed = true) {
      const held = await this.credential();
      if (!held) return this.send(url, init, {});
      const { credential, secret } = held;
      const { auth } = credential;
      const renew = async (): Promise<boolean> => {
        this.refresh = await this.parts.oauth.refresh(actor, credential, secret.value);
        return this.refresh.status === 'succeeded';
      };
      const mayRenew = !renewed && auth.type === 'mcp_oauth';
      const expiring = mayRenew && isExpiring(credential);
      if (expiring && (await renew())) continue;

      this.scrubber.add(secret.value);
      await this.parts.audit.used(actor, url, credential.id);
      const response = await this.send(
        url,
        init,
        'header' in auth && auth.header
          ? { [auth.header]: secret.value }
          : { authorization: `Bearer ${secret.value}` },
      );
      if (response.statusCode !== 401 || !mayRenew || expiring || !(await renew())) return response;
      response.destroy();
    }
  }

  /** Read again for each request, so a rotation or an archive holds at once. */
  private async credential(): Promise<{ credential: Credential; secret: CredentialSecret } | undefined> {
    const { actor, credentialId: id } = this.target;
    if (id === undefined) return undefined;
    // In this order a refresh in between cannot pair the new token with the old expiry, and so cause a second.
    const secret = await this.parts.secrets.get<CredentialSecret>({ workspaceId: actor.workspaceId, id });
    const credential = secret && (await readCredential(this.parts.database.read, id));
    return credential && { credential, secret };
  }

  private send(
    url: URL,
    { method, headers, body, signal }: RequestInit,
    credential: Record<string, string>,
  ): Promise<IncomingMessage> {
    const all = { 'user-agent': 'Cuttle', ...Object.fromEntries(new Headers(headers)), ...credential };
    return this.parts.outbound.send(url, {
      method,
      headers: all,
      body: body?.toString(),
      signal: signal ?? undefined,
    });
  }

  private async toResponse(incoming: IncomingMessage, request: RequestInit): Promise<Response> {
    const { scrubber } = this;
    const status = incoming.statusCode ?? 502;
    const headers = Object.entries(incoming.headers).map(([name, value]): [string, string] => [
      name,
      scrubber.text(String(value), 'latin1'),
    ]);
    const body = decodedBody(incoming, limited(MAX_RESPONSE_BYTES), scrubber.stream());
    if (status === 200) return new Response(Readable.toWeb(body), { status, headers });

    const text = (await readUpTo(body, 64 * 1024)).bytes.toString();
    // The revisions that have this header send the protocol's own errors with a 400, for the client to read.
    const ofProtocol = status === 400 && new Headers(request.headers).has('mcp-method');
    const response = new Response(text || null, { status, headers });
    if (status < 400 || request.method !== 'POST' || ofProtocol) return response;
    const { extractWWWAuthenticateParams } = await import('@modelcontextprotocol/client');
    throw new HttpRefusal(
      capture(status, incoming.headers['content-type'] ?? '', text, scrubber),
      extractWWWAuthenticateParams(response),
    );
  }
}

/** A token is refreshed a little early, but not in the first half of its life, or a short one would be for every request. */
function isExpiring({ auth, updated_at }: Credential): boolean {
  if (auth.type !== 'mcp_oauth' || !auth.refresh || !auth.expires_at) return false;
  const expiry = Date.parse(auth.expires_at);
  const life = Math.max(expiry - Date.parse(updated_at), 0);
  return Date.now() >= expiry - Math.min(EARLY_MS, life / 2);
}

function limited(bytes: number): Transform {
  let left = bytes;
  const gauge = new JsonGauge(JSON_LIMITS);
  return new Transform({
    transform(chunk: Buffer, _, done) {
      left -= chunk.length;
      const excess = left < 0 ? 'The response is over 32 MB.' : gauge.excessIn(chunk);
      done(excess ? new Error(excess) : null, chunk);
    },
  });
}
