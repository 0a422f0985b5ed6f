import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import type { Audit, Requester } from '../../catalog/audit.js';
import { type Outbound, RefusedError } from '../../net/outbound.js';
import { join } from '../../runner/join.js';
import { messageOf } from '../../wire/errors.js';
import { hostOf } from '../../wire/hosts.js';
import type { Authority } from './authority.js';
import type { Grants } from './grants.js';
import { pairsOf, relay } from './relay.js';

const TLS_HANDSHAKE = 0x16;
const MISUSE = { status: 400, text: 'This is a proxy. Send it an absolute http URL, or CONNECT.\n' };

interface Failure {
  status: number;
  text: string;
}

/** Where a connection comes from, which is known by the channel that it arrived on; and, inside a tunnel, where it goes. */
interface Connection {
  grants: Grants;
  origin?: string;
  /** The answer to every request, in a tunnel that was refused. */
  refusal?: Failure;
}

/** The HTTP proxy that all of a sandbox's traffic passes. It listens nowhere, and is handed its connections. */
export class EgressProxy {
  private readonly connections = new WeakMap<Duplex, Connection>();
  private readonly server = createServer({ requestTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: 64 * 1024 })
    .on('request', (request, response) => this.onRequest(request, response))
    .on('connect', (request, socket, head) => this.onSocket(request, socket, head, this.tunnel))
    .on('upgrade', (request, socket, head) => this.onSocket(request, socket, head, this.upgrade));

  constructor(private readonly parts: { outbound: Outbound; authority: Authority; audit: Audit }) {}

  accept(socket: Duplex, connection: Connection): void {
    this.connections.set(
      socket.on('error', () => {}),
      connection,
    );
    this.server.emit('connection', socket);
  }

  private async onRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { outbound, audit } = this.parts;
    const connection = this.connections.get(request.socket);
    const target = connection && targetOf(request, connection);
    if (!target) return fail(response, MISUSE);
    if (connection.refusal) return fail(response, connection.refusal);
    const { url, path } = target;
    const { grants } = connection;
    try {
      checkHost(request, url);
      const grant = await grants.forRequest(request.method ?? '', url, path);
      const beforeSending = () =>
        Promise.all([...grant.injection.used].map((id) => audit.used(actorOf(grants), url, id)));
      await relay(request, response, outbound, { url, path, ...grant, beforeSending });
    } catch (error) {
      fail(response, await this.explain(error, grants, url));
    }
  }

  private async onSocket(
    request: IncomingMessage,
    socket: Duplex,
    head: Buffer,
    handle: EgressProxy['upgrade'],
  ): Promise<void> {
    const connection = this.connections.get(socket);
    const url = connection && targetOf(request, connection)?.url;
    if (!url) return turnAway(socket, MISUSE);
    if (connection.refusal) return turnAway(socket, connection.refusal);
    if (head.length > 0) socket.unshift(head);
    try {
      await handle.call(this, request, socket, url, connection);
    } catch (error) {
      turnAway(socket, await this.explain(error, connection.grants, url));
    }
  }

  /** Most tunnels are passed through unread. A refusal on a web port is given inside, where clients show its text. */
  private async tunnel(
    request: IncomingMessage,
    socket: Duplex,
    url: URL,
    { grants }: Connection,
  ): Promise<void> {
    const kind = await grants.forTunnel(request.url ?? '');
    const refusal = kind === 'refused' ? await this.explain(grants.refusal(url), grants, url) : undefined;
    if (refusal && !['', '80'].includes(url.port)) return turnAway(socket, refusal);
    const upstream = kind === 'unread' ? await this.parts.outbound.dial(url) : undefined;
    socket.write('HTTP/1.1 200 Connection Established\r\n\r\n');
    if (upstream) return join(socket, upstream);

    await once(socket, 'readable');
    const first: Buffer | null = socket.read();
    if (!first) return void socket.destroy();
    socket.unshift(first);
    if (first[0] !== TLS_HANDSHAKE)
      return this.accept(socket, { grants, refusal, origin: new URL(`http://${request.url}`).origin });
    const secureContext = await this.parts.authority.contextFor(hostOf(url));
    this.accept(new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ['http/1.1'] }), {
      grants,
      refusal,
      origin: url.origin,
    });
  }

  /** What follows an upgrade cannot be scrubbed, so such a request is given no secret. */
  private async upgrade(
    request: IncomingMessage,
    socket: Duplex,
    url: URL,
    { grants }: Connection,
  ): Promise<void> {
    checkHost(request, url);
    grants.checkUpgrade(url);
    const upstream = await this.parts.outbound.connect(url);
    const headers = pairsOf(request.rawHeaders).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(
      `${request.method} ${url.pathname}${url.search} HTTP/1.1\r\n${headers.join('')}\r\n`,
      'latin1',
    );
    join(socket, upstream);
  }

  private async explain(error: unknown, grants: Grants, url: URL): Promise<Failure> {
    if (!(error instanceof RefusedError))
      return { status: 502, text: `Cuttle could not reach ${url.host}: ${messageOf(error)}\n` };
    await this.parts.audit.refused(actorOf(grants), url, error.message).catch(() => {});
    return { status: 403, text: `Cuttle refused this request. ${error.message}\n` };
  }
}

/** `path` is as the client wrote it, since a signature may cover it. */
function targetOf(
  { method, url: written = '' }: IncomingMessage,
  { origin }: Connection,
): { url: URL; path: string } | undefined {
  const whole = method === 'CONNECT' ? `https://${written}/` : (origin ?? '') + written;
  const [, start = '', path] = /^(https?:\/\/[^/?#@\\]+)(\/.*)$/i.exec(whole) ?? [];
  const url = URL.parse(start) && URL.parse(whole);
  const fits = method === 'CONNECT' ? path === '/' : origin === undefined || written.startsWith('/');
  return url && path && fits ? { url, path } : undefined;
}

/** Otherwise a request could pass as one for an allowed host, and be served by another behind the same address. */
function checkHost({ headers }: IncomingMessage, url: URL): void {
  if (URL.parse(`${url.protocol}//${headers.host}`)?.hostname === url.hostname) return;
  throw new RefusedError(
    `The Host header does not name ${url.hostname}, which is where this connection goes.`,
  );
}

function actorOf({ hand }: Grants): Requester {
  return { workspaceId: hand.workspaceId, sessionId: hand.madeFor, via: 'egress' };
}

function fail(response: ServerResponse, { status, text }: Failure): void {
  response.req.resume();
  // The reason is given, since one that could not be sent would otherwise be tried again.
  if (response.headersSent) response.destroy();
  else
    response
      .writeHead(status, STATUS_CODES[status], { 'content-type': 'text/plain', connection: 'close' })
      .end(text);
}

/** Whatever else the client has sent is drained, or the connection would never close. */
function turnAway(socket: Duplex, { status, text }: Failure): void {
  const headers = `connection: close\r\ncontent-length: ${Buffer.byteLength(text)}`;
  socket.resume().end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${text}`);
}
