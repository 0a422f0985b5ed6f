import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { readSettings } from '../../src/config/settings.js';
import { LINK_PATH } from '../../src/hands/workers/protocol.js';
import { useDeployment } from '../support/deployment.js';
import { mcpClient } from '../support/mcp-client.js';

const [PROXY, STRANGER] = ['127.0.0.2', '127.0.0.3'];
const cuttle = useDeployment({
  env: { CUTTLE_TRUSTED_PROXIES: `${PROXY}, 127.0.0.1, 10.0.0.0/8,fd00::/8` },
  config: { rate_limits: { failed_sign_ins_per_minute: 1 } },
});

async function send(localAddress: string, method: string, path: string, headers: object) {
  const [response] = await once(
    request(cuttle.url + path, { method, localAddress, headers, agent: false }).end(),
    'response',
  );
  return { status: response.statusCode, text: await text(response) };
}

async function wrongKey(from: string, forwardedFor: string, more = {}) {
  const headers = { 'x-api-key': 'wrong', 'x-forwarded-for': forwardedFor, ...more };
  return (await send(from, 'GET', '/v1/identity', headers)).status;
}

test('behind a named proxy, each client has a limit of its own', async () => {
  expect(await wrongKey(PROXY, '192.0.2.1')).toBe(401);
  expect(await wrongKey(PROXY, '192.0.2.2')).toBe(401);
  expect(await wrongKey(PROXY, '192.0.2.1')).toBe(429);
  expect(await wrongKey(PROXY, '192.0.2.1, 10.1.2.3'), 'through two proxies').toBe(429);
  expect(await wrongKey(PROXY, '192.0.2.3, 192.0.2.1'), "with the client's own header").toBe(429);
});

test("a WebSocket's handshake counts for its client", async () => {
  const handshake = { connection: 'upgrade', upgrade: 'websocket' };
  expect(await wrongKey(PROXY, '192.0.2.4', handshake)).toBe(401);
  expect(await wrongKey(PROXY, '192.0.2.4')).toBe(429);
});

test("a worker's link has the same limit, which spares a key that has worked from there", async () => {
  const { id } = await cuttle.beta.environments.create({ name: 'own', config: { type: 'self_hosted' } });
  const { key } = await cuttle.client.post(`/v1/environments/${id}/keys`, { body: { name: 'own' } });
  const dial = (key: string, from = '192.0.2.10') =>
    new Promise((resolve) => {
      const headers = { authorization: `Bearer ${key}`, 'x-forwarded-for': from };
      const socket = new WebSocket(cuttle.url + LINK_PATH, { headers });
      socket.on('error', ({ message }) => resolve(Number(message.slice(-3))));
      socket.on('open', () => resolve(101)).on('open', () => socket.terminate());
    });
  expect([await dial(key), await dial('wrong'), await dial('wrong'), await dial(key)]).toEqual([
    101, 401, 429, 101,
  ]);
  expect(await wrongKey(PROXY, '192.0.2.10')).toBe(429);
  expect(await dial('wrong', '192.0.2.11')).toBe(401);
});

test('a refused handshake says that its connection ends, so a proxy does not use it again', async () => {
  const headers = { connection: 'upgrade', upgrade: 'websocket', 'x-api-key': cuttle.key };
  const [response] = await once(
    request(`${cuttle.url}/v1/sessions/sesn_none`, { headers }).end(),
    'response',
  );
  expect([response.resume().statusCode, response.headers.connection]).toEqual([404, 'close']);
});

test('the header is ignored from anyone else', async () => {
  expect(await wrongKey(STRANGER, '192.0.2.5')).toBe(401);
  expect(await wrongKey(STRANGER, '192.0.2.6')).toBe(429);
  expect(await wrongKey(PROXY, '192.0.2.5')).toBe(401);
});

test("a sign-in link takes its scheme from any proxy, and its host from a named one's header", async () => {
  const headers = {
    'x-api-key': cuttle.key,
    host: 'inner.test',
    'x-forwarded-proto': 'https',
    'x-forwarded-host': 'outer.test',
  };
  const originFor = async (from) =>
    new URL(JSON.parse((await send(from, 'POST', '/v1/sign_in_links', headers)).text).url).origin;
  expect(await originFor(PROXY)).toBe('https://outer.test');
  expect(await originFor('127.0.0.4')).toBe('https://inner.test');
});

test("the audit log has the client's address for a request, a tool of /mcp and a preview", async () => {
  const { id } = await cuttle.converse();
  const from = (address: string) => ({ authorization: `Bearer ${cuttle.key}`, 'x-forwarded-for': address });
  await cuttle.beta.sessions.update(id, { title: 'changed' }, { headers: from('192.0.2.7') });

  const { client, call } = await mcpClient(cuttle.url, cuttle.key, undefined, {
    requestInit: { headers: from('192.0.2.8') },
  });
  await call('steer_task', { session_id: id, message: 'Hello.' });
  await client.close();

  const link = new URL(
    (await cuttle.client.post(`/v1/sessions/${id}/preview_links`, { body: { port: 8000 } })).url,
  );
  await send(PROXY, 'GET', link.pathname + link.search, { host: link.host, 'x-forwarded-for': '192.0.2.9' });

  const { data } = await cuttle.client.get('/v1/audit_records', { query: { session_id: id } });
  expect(Object.fromEntries(data.map(({ action, ip }) => [action, ip]))).toMatchObject({
    session_updated: '192.0.2.7',
    message_sent: '192.0.2.8',
    preview_opened: '192.0.2.9',
  });
});

test.each(['proxy.test', 'true', '10.0.0.0/33', '127.0.0.1:80', '0.0.0.0/0', '::/0'])(
  '%s is refused',
  (value) => {
    expect(() => readSettings({}, { CUTTLE_TRUSTED_PROXIES: value })).toThrow(
      /^CUTTLE_TRUSTED_PROXIES .* must/,
    );
  },
);
