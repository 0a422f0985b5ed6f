import { type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import type { WebSocketServer } from 'ws';
import type { Keys } from '../catalog/keys.js';
import type { LinkToWorker } from '../hands/workers/protocol.js';
import { linkToWorker } from '../hands/workers/protocol.js';
import type { WorkerRef } from '../hands/workers/worker-rows.js';
import { MAX_WEBSOCKET_MESSAGE_BYTES, webSocketChannel } from '../net/link-channels.js';
import { ApiError } from '../wire/errors.js';
import { newId } from '../wire/ids.js';
import type { AccessWatch } from './access-watch.js';

export type AcceptWorker = (link: LinkToWorker, owner: Omit<WorkerRef, 'id'>) => void;

/** The WebSockets that workers open. */
export class WorkerLinks {
  private readonly open = new Set<LinkToWorker>();
  private sockets: WebSocketServer | undefined;
  private closed = false;

  constructor(
    private readonly keys: Keys,
    private readonly access: AccessWatch,
    private readonly accept: AcceptWorker,
    private readonly silenceMs: number,
  ) {}

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.on('error', () => {});
    this.admit(request, socket, head).catch((error: unknown) =>
      refuse(socket, error instanceof ApiError ? error : new ApiError(503, 'Try again shortly.')),
    );
  }

  close(): void {
    this.closed = true;
    for (const link of this.open) link.cut();
  }

  private async admit(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const { WebSocketServer } = await import('ws');
    const key = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const principal = key ? await this.keys.authenticate(key) : undefined;
    // Other keys get the answer that wrong ones do, so none can be guessed here.
    if (!principal?.environment_id)
      throw new ApiError(
        401,
        'This is not the key of a self-hosted environment, or it has been revoked or has expired.',
      );
    if (this.closed) throw new ApiError(503, 'The server is shutting down.');
    const owner = { workspaceId: principal.workspace_id, environmentId: principal.environment_id };

    this.sockets ??= new WebSocketServer({ noServer: true, maxPayload: MAX_WEBSOCKET_MESSAGE_BYTES });
    this.sockets.handleUpgrade(request, socket, head, (webSocket) => {
      const link = linkToWorker(webSocketChannel(webSocket, request.socket), this.silenceMs);
      this.open.add(link);
      // A worker whose key no longer works is told so when it dials again.
      void link.closed.then(this.access.watch(principal, () => link.cut()));
      void link.closed.then(() => this.open.delete(link));
      this.accept(link, owner);
    });
  }
}

function refuse(socket: Duplex, error: ApiError): void {
  const body = JSON.stringify(error.envelope(newId('req')));
  const headers = `content-type: application/json\r\ncontent-length: ${body.length}\r\nconnection: close`;
  socket.end(`HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}\r\n${headers}\r\n\r\n${body}`, () =>
    socket.destroy(),
  );
}
