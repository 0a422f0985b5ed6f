import { addAbortSignal } from 'node:stream';
import { splice } from '../../base/splice.js';
import { streamOver } from '../../net/socket-stream.js';
import type { SessionPorts } from '../../services/previews/ports.js';
import type { Previews } from '../../services/previews/previews.js';
import { ApiError } from '../../wire/errors.js';
import { type ListeningPort, portConnectionQuery, previewLinkCreate } from '../../wire/ports.js';
import { sourceOf } from '../audit-trail.js';
import { type ApiRoute, route } from '../route.js';
import type { WebSockets } from '../web-sockets.js';
import { principalOf } from './sign-in.js';

/** A client that leaves this much unread is cut off. */
const MAX_UNREAD_BYTES = 1024 * 1024;

export interface PortServices {
  ports: SessionPorts;
  previews: Previews;
}

export function portRoutes({ ports, previews }: PortServices, sockets: WebSockets): ApiRoute[] {
  return [
    route('GET /v1/sessions/:id/ports', {}, async ({ workspaceId, id }) => ({
      data: await ports.list({ workspaceId, sessionId: id }),
      next_page: null,
    })),
    route('GET /v1/sessions/:id/ports/watch', {}, async ({ workspaceId, id, reply }) => {
      const session = { workspaceId, sessionId: id };
      await ports.handsOf(session);
      return sockets.serve<{ data: ListeningPort[] }>(reply, async (socket, signal) => {
        const tell = (data: ListeningPort[]): void =>
          socket.bufferedAmount > MAX_UNREAD_BYTES
            ? socket.terminate()
            : socket.send(JSON.stringify({ data }));
        await ports.watch(session, signal, tell).catch((error: unknown) => {
          if (!(error instanceof ApiError)) throw error;
        });
      });
    }),
    route(
      'GET /v1/sessions/:id/ports/connection',
      { audience: 'writers', query: portConnectionQuery },
      async (call) => {
        const connection = await ports.forward(
          { workspaceId: call.workspaceId, sessionId: call.id },
          call.query,
          sourceOf(call.reply.request, principalOf(call.reply.request)),
        );
        return sockets
          .serve(call.reply, (socket, signal) =>
            splice(addAbortSignal(signal, streamOver(socket)), connection).catch(() => socket.terminate()),
          )
          .finally(() => connection.destroy());
      },
    ),
    route(
      'POST /v1/sessions/:id/preview_links',
      { body: previewLinkCreate },
      ({ id, body, reply: { request } }) => previews.newLink(principalOf(request), id, body, request.host),
    ),
  ];
}
