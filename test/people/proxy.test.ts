import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { useTeam } from './provider.js';

const passed = [];
const proxy = createServer((incoming, outgoing) => {
  const { url, method, headers } = incoming;
  if (!url.startsWith(`${provider.url}/`)) return void outgoing.writeHead(502).end();
  passed.push(new URL(url).pathname);
  incoming.pipe(
    request(url, { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    ),
  );
});
await once(proxy.listen(0, '127.0.0.1'), 'listening');
afterAll(() => proxy.close().closeAllConnections());

const { provider, signIn } = useTeam({ env: { HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}` } });

test("every request to the provider goes through the operator's proxy", async () => {
  expect((await signIn('member', ['staff'])).owner.name).toBe('member');
  expect(passed).toEqual(['/.well-known/openid-configuration', '/token', '/jwks', '/me']);
});
