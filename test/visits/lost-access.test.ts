import { once } from 'node:events';
import Fastify from 'fastify';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { AccessWatch } from '../../src/api/access-watch.js';
import { routeHandshake, WebSockets } from '../../src/api/web-sockets.js';

test('a socket ends with its access, though nothing tells of that', async () => {
  let hasAccess = true;
  const access = new AccessWatch(async () => hasAccess);
  const sockets = new WebSockets(access);
  const app = Fastify();
  app.server.on('upgrade', (request, _, head) => routeHandshake(app, request, head));
  app.get('/', (request, reply) => {
    request.principal = { id: 'key', expires_at: null };
    return sockets.serve(reply, async (socket, signal) => {
      if (!signal.aborted) await once(signal, 'abort');
      socket.send(signal.reason.message);
    });
  });
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => sockets.close().then(() => app.close()));

  const open = new WebSocket(url);
  await once(open, 'open');
  await access.recheck();
  open.ping();
  await once(open, 'pong');
  expect(open.readyState).toBe(WebSocket.OPEN);
  hasAccess = false;
  expect(String(await once(new WebSocket(url), 'message'))).toContain('revoked');
  const [said] = await Promise.all([once(open, 'message'), access.recheck()]);
  expect(String(said)).toContain('revoked');
});
