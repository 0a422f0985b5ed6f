// A server has closed once its last connection has. Node ends only those that are idle after a request at that moment.

import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';

/** How long a shutdown waits for requests that are under way. */
const DRAIN_MS = 2000;

/** Makes a shutdown end each connection as soon as it carries no request. */
export function hangUpOnClose(app: FastifyInstance): void {
  const { server } = app;
  const sockets = new Set<Socket>();
  let isClosing = false;
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  server.on('request', ({ socket }, response) =>
    response.on('close', () => isClosing && socket.destroySoon()),
  );
  app.addHook('preClose', async () => {
    isClosing = true;
    // Clients open connections ahead of need.
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS).unref();
    server.once('close', () => clearTimeout(deadline));
  });
}
