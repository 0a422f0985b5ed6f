import type { FastifyReply } from 'fastify';
import type { WebSocketServer } from 'ws';
import type { Keys } from '../catalog/keys.js';
import type { LinkToWorker } from '../hands/workers/protocol.js';
import { linkToWorker } from '../hands/workers/protocol.js';
import type { WorkerRef } from '../hands/workers/worker-rows.js';
import { MAX_WEBSOCKET_MESSAGE_BYTES, webSocketChannel } from '../net/link-channels.js';
import { ApiError, invalid } from '../wire/errors.js';
import type { AccessWatch } from './access-watch.js';
import type { FailedSignIns } from './rate-limits.js';
import type { SentMessages } from './sent.js';
import { offersWebSocket } from './upgrades.js';

export type AcceptWorker = (link: LinkToWorker, owner: Omit<WorkerRef, 'id'>) => void;

/** The WebSockets that workers open. */
export class WorkerLinks {
  private readonly open = new Set<LinkToWorker>();
  private sockets: WebSocketServer | undefined;
  private closed = false;

  constructor(
    private readonly keys: Keys,
    private readonly failures: FailedSignIns,
    private readonly access: AccessWatch,
    private readonly accept: AcceptWorker,
    private readonly silenceMs: number,
  ) {}

  close(): void {
    this.closed = true;
    for (const link of this.open) link.cut();
  }

  async serve(reply: FastifyReply): Promise<SentMessages> {
    const { raw: request } = reply.request;
    if (!offersWebSocket(request))
      throw invalid(
        'This route takes a WebSocket. A proxy in front of Cuttle must pass on the Upgrade header.',
      );
    const { WebSocketServer } = await import('ws');
    const key = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const holder = key ? await this.keys.authenticate(key) : undefined;
    // Other keys get the answer that wrong ones do, so none can be guessed here.
    const principal = this.failures.admit(
      reply,
      holder?.environment_id ? { ...holder, environment_id: holder.environment_id } : undefined,
      'This is not the key of a self-hosted environment, or it has been revoked or has expired.',
    );
    if (this.closed) throw new ApiError(503, 'The server is shutting down.');
    const owner = { workspaceId: principal.workspace_id, environmentId: principal.environment_id };

    reply.hijack().raw.detachSocket(request.socket);
    this.sockets ??= new WebSocketServer({ noServer: true, maxPayload: MAX_WEBSOCKET_MESSAGE_BYTES });
    this.sockets.handleUpgrade(request, request.socket, Buffer.alloc(0), (webSocket) => {
      const link = linkToWorker(webSocketChannel(webSocket, request.socket), this.silenceMs);
      this.open.add(link);
      // A worker whose key no longer works is told so when it dials again.
      void link.closed.then(this.access.watch(principal, () => link.cut()));
      void link.closed.then(() => this.open.delete(link));
      this.accept(link, owner);
    });
  }
}
