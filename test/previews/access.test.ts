import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { run } from '../visits/visitor.js';
import { enter, get, linkTo, sessionWithApp } from './rig.js';

const as = (key: string) => ({ headers: { authorization: `Bearer ${key}` } });

async function signIn(cuttle, headers = {}) {
  const token = new URL((await cuttle.raw('POST', '/v1/sign_in_links')).body.url).hash.slice(1);
  const answer = await cuttle.raw('POST', '/v1/sign_in', { headers: { ...as(token).headers, ...headers } });
  const setCookie = answer.headers.get('set-cookie');
  const own = { authorization: '', cookie: setCookie.split(';')[0], 'x-cuttle-proof': answer.body.proof };
  return { headers: own, setCookie };
}

describe('on localhost', () => {
  const cuttle = useDeployment();

  test('a link works once, for its own origin, and nothing else opens a preview', async () => {
    const [{ id }, other] = [await sessionWithApp(cuttle), await cuttle.converse()];
    const link = await linkTo(cuttle, id);
    const { origin, search } = new URL(link);
    expect(origin).toMatch(new RegExp(`^http://8000-[0-9a-f]{32}\\.localhost:${new URL(cuttle.url).port}$`));
    const others = [await linkTo(cuttle, other.id), await linkTo(cuttle, id, { port: 8001 })];
    const origins = others.map((url) => new URL(url).origin);
    expect(new Set([origin, ...origins]).size).toBe(3);

    for (const elsewhere of origins)
      expect((await get(cuttle.url, link.replace(origin, elsewhere))).status).toBe(401);
    expect((await get(cuttle.url, link.replace('.8000.', '.8001.'))).status).toBe(401);
    const token = search.slice('?token='.length);
    for (const part of [token, token.split('.').at(-1)])
      expect((await cuttle.raw('POST', '/v1/sign_in', as(part))).status).toBe(401);
    expect((await get(cuttle.url, origin, { headers: { cookie: `cuttle_preview=${token}` } })).status).toBe(
      401,
    );

    const preview = await enter(cuttle, link);
    expect(preview.setCookie).toMatch(/; Path=\/; HttpOnly; SameSite=Strict$/);
    expect((await get(cuttle.url, link)).text).toContain('has been used');
    expect((await preview.get(link.replace(origin, ''))).status).toBe(200);
    for (const elsewhere of origins)
      expect((await get(cuttle.url, elsewhere, { headers: { cookie: preview.cookie } })).status).toBe(401);

    for (const path of ['/', '/v1/sessions', '/readyz', '/openapi.json', '/%zz', '/v1/worker_link']) {
      const answer = await get(cuttle.url, origin + path, as(cuttle.key));
      expect([answer.status, answer.text]).toEqual([401, expect.stringContaining('closed to you')]);
      expect((await preview.get(path)).text).toContain('The app on 8000');
    }
    const upgrade = { connection: 'Upgrade', upgrade: 'websocket', ...as(cuttle.key).headers };
    expect((await get(cuttle.url, `${origin}/v1/worker_link`, { headers: upgrade })).text).toContain(
      'closed',
    );
  });

  test("the app sees a request to localhost with nothing of Cuttle's, and its answer reaches no further than its origin", async () => {
    const { id } = await sessionWithApp(cuttle);
    const preview = await enter(cuttle, await linkTo(cuttle, id));
    const { headers: browser } = await signIn(cuttle);
    const headers = {
      ...browser,
      ...as((await cuttle.newKey()).key).headers,
      cookie: `a=1; cuttle_preview=tossed; ${preview.cookie}; ${browser.cookie}; b=2`,
      origin: preview.origin,
      'x-forwarded-host': 'previews.example',
    };
    await preview.get('/', { headers });
    const [first, second] = JSON.parse((await preview.get('/seen')).text);
    expect(first.headers).toEqual({
      host: 'localhost:8000',
      origin: 'http://localhost:8000',
      cookie: 'a=1; b=2',
      connection: 'keep-alive',
    });
    expect(second.from, 'the connection is kept').toBe(first.from);

    const answer = async (given) =>
      (await preview.get(`/headers?json=${encodeURIComponent(JSON.stringify(given))}`)).headers;
    for (const host of ['localhost', '127.0.0.1', '[::1]'])
      expect((await answer({ location: `http://${host}:8000/a?b` })).location).toBe(`${preview.origin}/a?b`);
    expect((await answer({ location: 'http://localhost:80001/' })).location).toBe('http://localhost:80001/');
    const reaching = await answer({
      'set-cookie': ['own=1; Domain=localhost; Path=/', 'cuttle_preview=x'],
      'clear-site-data': '"cookies"',
      'x-accel-redirect': '/private',
      'cache-control': 'public, max-age=60',
    });
    expect(reaching).toMatchObject({
      'set-cookie': ['own=1; Path=/'],
      'cache-control': 'private, max-age=60',
    });
    expect(Object.keys(reaching).filter((name) => /clear-site|accel-redirect/.test(name))).toEqual([]);
    expect(await preview.get('/nonsense')).toMatchObject({
      status: 502,
      text: expect.stringContaining('no answer in HTTP'),
    });
  });

  test('access ends with the key, the sign-in or the session, and so do open WebSockets', async () => {
    const { id } = await sessionWithApp(cuttle);
    const [key, browser] = [await cuttle.newKey(), await signIn(cuttle)];
    const endings = [
      [as(key.key), () => cuttle.client.delete(`/v1/api_keys/${key.id}`)],
      [browser, () => cuttle.raw('DELETE', '/v1/sign_in', { headers: browser.headers })],
      [{}, () => cuttle.beta.sessions.archive(id)],
    ];
    const viewers = [];
    for (const [who, end] of endings) {
      const preview = await enter(cuttle, await linkTo(cuttle, id, who));
      viewers.push({ preview, end, socket: await preview.socket() });
    }
    for (const { preview, end, socket } of viewers) {
      socket.write('still open');
      await once(socket, 'data');
      await Promise.all([once(socket, 'close'), end()]);
      expect((await preview.get('/')).status).toBe(401);
    }
  });

  test('a preview and a forward are in the audit log, and their connections keep nobody from a shell', async () => {
    const [{ id }, key] = [await sessionWithApp(cuttle), await cuttle.newKey()];
    const preview = await enter(cuttle, await linkTo(cuttle, id, as(key.key)));
    const forward = new WebSocket(`${cuttle.url}/v1/sessions/${id}/ports/connection?port=8001`, as(key.key));
    onTestFinished(() => forward.terminate());
    await once(forward, 'open');
    const by = { session_id: id, key_id: key.id, hand: 'main', via: 'api' };
    expect((await cuttle.client.get('/v1/audit_records', { query: { limit: 2 } })).data).toMatchObject([
      { action: 'port_forwarded', port: 8001, ...by },
      { action: 'preview_opened', port: 8000, ...by },
    ]);

    for (let open = 1; open < 128; open++) {
      const socket = await preview.socket();
      onTestFinished(() => void socket.destroy());
    }
    expect((await preview.get('/')).text).toContain('at most 128');
    expect((await run(cuttle, id, 'echo inside')).stdout).toBe('inside\n');
    expect(cuttle.server.stderr).not.toContain('MaxListenersExceededWarning');
  });

  test('a link needs a key that may run things, of the same workspace, and a proper port', async () => {
    const { id } = await cuttle.converse();
    const link = (body, options = {}) =>
      cuttle.client.post(`/v1/sessions/${id}/preview_links`, { body, ...options });
    const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'other' } });
    const [reader, stranger] = [
      await cuttle.newKey({ role: 'read_only' }),
      await cuttle.newKey({ workspace_id: workspace.id }),
    ];
    const headersOf = ({ key }) => ({ headers: { 'x-api-key': key } });
    await expectRefusal(link({ port: 8000 }, headersOf(reader)), 403, 'read-only');
    await expectRefusal(link({ port: 8000 }, headersOf(stranger)), 404, 'No session');
    await expectRefusal(
      cuttle.client.get(`/v1/sessions/${id}/ports`, headersOf(stranger)),
      404,
      'No session',
    );
    await expectRefusal(link({ port: 3128 }), 400, 'own proxy');
    await expectRefusal(link({ port: 70_000 }), 400, '1 to 65535');
    await expectRefusal(link({ port: 8000, hand: 'left' }), 400, 'no hand named');
    const remote = { method: 'POST', body: '{"port":8000}', ...as(cuttle.key) };
    remote.headers['content-type'] = 'application/json';
    expect(
      (await get(cuttle.url, `http://cuttle.example/v1/sessions/${id}/preview_links`, remote)).text,
    ).toContain('Set CUTTLE_PREVIEW_DOMAIN');
  });
});

test('with a domain, previews are served over TLS, and no sibling can set their cookie or the console’s', async () => {
  const cuttle = await ownDeployment({ env: { CUTTLE_PREVIEW_DOMAIN: '*.Previews.example' } });
  const preview = await enter(cuttle, await linkTo(cuttle, (await sessionWithApp(cuttle)).id));
  expect(preview.origin).toMatch(/^https:\/\/8000-\w+\.previews\.example$/);
  expect(preview.setCookie).toMatch(/^__Host-cuttle_preview=.*; Secure/);
  expect((await preview.get('/')).status).toBe(200);

  const { headers, setCookie } = await signIn(cuttle, { origin: 'https://cuttle.example' });
  expect(setCookie).toMatch(/^__Host-cuttle_.*; Path=\/;.*Secure/);
  const tossed = headers.cookie.replace(/^__Host-(\w+)=.*/, '$1=tossed');
  const withTossed = { ...headers, cookie: `${tossed}; ${headers.cookie}` };
  expect((await cuttle.raw('GET', '/v1/agents', { headers: withTossed })).status).toBe(200);
});

test('traffic keeps a sandbox, and neither a look at its ports nor a request wakes it', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { idle_seconds: 1, working_seconds: 3 } } });
  const hasEnded = async (id: string) =>
    (await cuttle.client.get(`/v1/sessions/${id}/log`, { query: { types: 'hand.ended' } })).data.length > 0;
  const portsOf = async (id: string) => (await cuttle.client.get(`/v1/sessions/${id}/ports`)).data;
  const { id } = await sessionWithApp(cuttle);
  const preview = await enter(cuttle, await linkTo(cuttle, id));
  const socket = await preview.socket();
  const talking = setInterval(() => socket.write('.'), 100);
  onTestFinished(() => clearInterval(talking));
  // It goes idle later than the first, and its ports are looked at all the while.
  const later = await sessionWithApp(cuttle);
  await expect.poll(() => portsOf(later.id).then(() => hasEnded(later.id))).toBe(true);
  expect(await portsOf(id)).toHaveLength(2);

  // A connection that stays open in silence does not keep it.
  clearInterval(talking);
  await expect.poll(() => hasEnded(id)).toBe(true);
  expect(await portsOf(id)).toEqual([]);
  expect((await preview.get('/')).text).toContain('no sandbox running');
  expect(await cuttle.server.usedSandboxes()).toEqual([]);
});
