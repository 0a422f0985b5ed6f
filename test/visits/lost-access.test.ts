import { once } from 'node:events';
import Fastify from 'fastify';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { routeHandshake, WebSockets } from '../../src/api/web-sockets.js';

test('a socket ends with its access, though nothing tells of that', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  let hasAccess = true;
  const sockets = new WebSockets(async () => hasAccess);
  const app = Fastify();
  app.server.on('upgrade', (request, _, head) => routeHandshake(app, request, head));
  app.get('/', (request, reply) => {
    request.principal = { id: 'key' };
    return sockets.serve(reply, async (socket, signal) => {
      await once(signal, 'abort');
      socket.send(signal.reason.message);
    });
  });
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => sockets.close().then(() => app.close()));

  const open = new WebSocket(url);
  await once(open, 'open');
  await Promise.all([once(open, 'ping'), vi.advanceTimersByTimeAsync(15_000)]);
  expect(open.readyState).toBe(WebSocket.OPEN);
  hasAccess = false;
  expect(String(await once(new WebSocket(url), 'message'))).toContain('revoked');
  const [said] = await Promise.all([once(open, 'message'), vi.advanceTimersByTimeAsync(15_000)]);
  expect(String(said)).toContain('revoked');
});
