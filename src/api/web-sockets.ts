// WebSockets on the API's routes. A handshake is routed, authenticated and refused as any other request is.

import { type IncomingMessage, ServerResponse } from 'node:http';
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { WebSocket, WebSocketServer } from 'ws';
import type { Principal } from '../catalog/keys.js';
import { ApiError, invalid } from '../wire/errors.js';
import { SOCKET_PROTOCOL } from '../wire/visits.js';
import type { AccessWatch } from './access-watch.js';
import type { SentMessages } from './sent.js';
import { offersWebSocket } from './upgrades.js';

const MAX_MESSAGE_BYTES = 1024 * 1024;
/** A ping keeps a proxy from closing a quiet connection, and makes the kernel find out that a client is gone. */
const PING_INTERVAL_MS = 15_000;
/** For a client to answer a close. */
const CLOSE_WITHIN_MS = 30_000;
const REVOKED = 'This API key has been revoked, or has expired.';
const SIGNED_OUT = 'The browser was signed out, or its API key was revoked.';

/** `signal` aborts when the socket closes, its client's access ends or the server stops. The socket is closed after this. */
type UseSocket = (socket: WebSocket, signal: AbortSignal, principal: Principal) => Promise<void>;

/** Passes a handshake to the routes. Any answer but `WebSockets.serve` is an ordinary one, and ends the connection. */
export function routeHandshake(app: FastifyInstance, request: IncomingMessage, head: Buffer): void {
  const { socket } = request;
  socket.on('error', () => {}).unshift(head);
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  response.once('finish', () => socket.destroySoon());
  app.routing(request, response);
}

/** The open WebSockets of a server's clients. */
export class WebSockets {
  private readonly open = new Map<AbortController, Promise<unknown>>();
  private server: WebSocketServer | undefined;

  constructor(private readonly access: AccessWatch) {}

  /** For a route's handler, once it has checked all that it can. `Message` is what it sends as text. */
  async serve<Message = never>(reply: FastifyReply, use: UseSocket): Promise<SentMessages<Message>> {
    const { raw: request, principal } = reply.request;
    if (!principal || !offersWebSocket(request)) throw invalid('This route takes only a WebSocket.');
    const ended = new AbortController();
    const stopWatching = this.access.watch(principal, () =>
      ended.abort(new ApiError(401, principal.signInId ? SIGNED_OUT : REVOKED)),
    );
    const served = this.accept(reply).then(async (socket) => {
      if (!socket) return;
      const pinging = setInterval(() => socket.ping(), PING_INTERVAL_MS);
      socket.on('error', () => socket.terminate());
      socket.once('close', () => ended.abort(new Error('The connection was closed.')));
      await use(socket, ended.signal, principal).catch((error: unknown) => {
        if (!ended.signal.aborted) reply.log.error({ err: error }, 'socket failed');
        socket.terminate();
      });
      clearInterval(pinging);
      // Left paused, it would not hear the client's answer.
      socket.resume();
      socket.close(1000);
      setTimeout(() => socket.terminate(), CLOSE_WITHIN_MS).unref();
    });
    this.open.set(ended, served);
    await served.finally(() => {
      this.open.delete(ended);
      stopWatching();
    });
  }

  async close(): Promise<void> {
    for (const ended of this.open.keys()) ended.abort(new ApiError(503, 'The server is shutting down.'));
    await Promise.allSettled(this.open.values());
    for (const socket of this.server?.clients ?? []) socket.terminate();
  }

  /** Nothing, if the handshake was malformed or its client has left. */
  private async accept(reply: FastifyReply): Promise<WebSocket | undefined> {
    const { WebSocketServer } = await import('ws');
    const { raw: request } = reply.request;
    reply.hijack().raw.detachSocket(request.socket);
    if (request.socket.destroyed) return undefined;
    this.server ??= new WebSocketServer({
      noServer: true,
      maxPayload: MAX_MESSAGE_BYTES,
      handleProtocols: (offered) => offered.has(SOCKET_PROTOCOL) && SOCKET_PROTOCOL,
    });
    return new Promise((resolve) => {
      request.socket.once('close', () => resolve(undefined));
      this.server?.handleUpgrade(request, request.socket, Buffer.alloc(0), resolve);
    });
  }
}
