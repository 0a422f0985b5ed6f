// A port is reached in the same way wherever its sandbox is.

import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { skipPostgres } from '../support/postgres.js';
import { IN_CONTAINERS } from '../support/server.js';
import { TestWorker } from '../worker/test-worker.js';
import { enter, linkTo, sessionWithApp, startForward } from './rig.js';

async function expectReach(cuttle, sessionParams = {}, address = '127.0.0.1') {
  const { id } = await sessionWithApp(cuttle, sessionParams, address);
  const listed = async () => (await cuttle.client.get(`/v1/sessions/${id}/ports`)).data;
  expect(await listed()).toEqual([8000, 8001].map((port) => ({ type: 'port', hand: 'main', port })));

  const preview = await enter(cuttle, await linkTo(cuttle, id));
  expect((await preview.get('/')).text).toBe('<h1>The app on 8000</h1>');
  const burst = await Promise.all(Array.from({ length: 150 }, () => preview.get('/')));
  expect(new Set(burst.map(({ status }) => status))).toEqual(new Set([200]));
  const body = randomBytes(33 * 2 ** 20);
  expect((await preview.get('/digest', { method: 'PUT', body })).text).toBe(
    createHash('sha256').update(body).digest('hex'),
  );
  expect((await preview.get('/large')).text.length).toBe(8 * 2 ** 20);

  const [held] = await once(preview.send('/hold'), 'response');
  await once(held, 'readable');
  expect(String(held.read())).toBe('first');
  await preview.get('/release');
  expect(await text(held)).toBe('last');

  const socket = await preview.socket();
  socket.write('ping');
  expect(String(await once(socket, 'data'))).toBe('ping');

  const forward = await startForward(cuttle.url, cuttle.key, id, '0:8000', '0:8001');
  onTestFinished(() => void forward.child.kill());
  expect(await (await fetch(`http://127.0.0.1:${forward.ports[0]}`)).text()).toContain('The app on 8000');
  // The echo comes back whole though this side has finished sending.
  const bytes = body.subarray(0, 3 * 2 ** 20);
  expect((await buffer(connect(forward.ports[1], '127.0.0.1').end(bytes))).equals(bytes)).toBe(true);

  await Promise.all([once(socket.resume(), 'close'), preview.get('/quit', { method: 'POST' })]);
  await expect.poll(listed).toEqual([]);
  expect(await preview.get('/')).toMatchObject({
    status: 502,
    text: expect.stringContaining('Nothing listens on port 8000'),
  });
}

describe('on one server', () => {
  const cuttle = useDeployment();

  test('a preview and a forward carry pages, large bodies, streams and WebSockets', () =>
    expectReach(cuttle));

  test.skipIf(IN_CONTAINERS)('so they do through a worker, and to a listener on ::1', async () => {
    const { id } = await cuttle.beta.environments.create({ name: 'own', config: { type: 'self_hosted' } });
    const { key } = await cuttle.client.post(`/v1/environments/${id}/keys`, { body: {} });
    const worker = new TestWorker(cuttle.url, key);
    onTestFinished(() => worker.destroy());
    await worker.start();
    await expectReach(cuttle, { environment_id: id }, '::1');
  });
});

describe.skipIf(skipPostgres || IN_CONTAINERS)('in a cluster', () => {
  const cuttle = useDeployment({ nodes: ['api', 'api,harness', 'hands'] });

  test('any api node reaches a sandbox on another, with a cookie that a third has set', () =>
    expectReach(cuttle, {}, '0.0.0.0'));
});
