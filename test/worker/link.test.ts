import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { LINK_PATH } from '../../src/hands/workers/protocol.js';
import { cli } from '../support/cli.js';
import { clientFor } from '../support/client.js';
import { bash } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { listen, REACHING } from '../support/upstream.js';
import { cable, site } from './site.js';

const cuttle = useDeployment({ config: { sandboxes: { unresponsive_seconds: 3 } } });

/** A worker that sends what a test says. */
async function rogue(key: string, workerId = 'worker_rogue') {
  const socket = new WebSocket(cuttle.url + LINK_PATH, { headers: { authorization: `Bearer ${key}` } });
  onTestFinished(() => socket.terminate());
  await once(socket, 'open');
  const next = async () => JSON.parse((await once(socket, 'message'))[0]);
  const send = (message) => socket.send(JSON.stringify(message));
  const ask = (method, params) => {
    send({ type: 'request', id: 1, method, params });
    return next();
  };
  await ask('join', { workerId, name: 'rogue', hands: [] });
  return { socket, next, send, ask };
}

it('says what is missing or wrong before it serves', async () => {
  const refusal = (env) => cli({ CUTTLE_URL: cuttle.url, ...env }, 'worker').catch(({ stderr }) => stderr);
  expect(await refusal({ CUTTLE_URL: 'localhost:1' })).toContain('CUTTLE_URL (--url) must be');
  expect(await refusal({})).toContain('Set CUTTLE_ENVIRONMENT_KEY');
  expect(await refusal({ CUTTLE_ENVIRONMENT_KEY: cuttle.key })).toContain('not the key of a self-hosted');
});

it('ends a worker whose key is revoked', async () => {
  const office = await site(cuttle);
  const worker = await office.worker();
  await cuttle.client.delete(`/v1/environments/${office.id}/keys/${office.key.id}`);
  expect(await worker.exited).toBe(1);
  expect(worker.stderr).toContain('has been revoked');
});

it('notices a link that has gone silent, from either end', async () => {
  const [office, link] = [await site(cuttle), await cable(cuttle.url)];
  const env = { CUTTLE_CONFIG: `${cuttle.server.folder}/cuttle.yaml` };
  await office.worker({ url: link.url, env });
  const session = await office.session();
  link.silence();
  expect(await session.run(bash('echo back'))).toEqual({ text: 'back', isError: false, errors: [] });
});

it('dials through HTTPS_PROXY, to a reverse proxy with TLS and a path', async () => {
  const join = (near, port, host, first = '') => {
    const far = connect(port, host);
    far.write(first);
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  };
  const front = await listen(() => {});
  front.server.on('upgrade', ({ url, headers }, socket) => {
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    const head = `GET ${url.replace('/agents', '')} HTTP/1.1\r\n${lines.join('')}\r\n`;
    join(socket, Number(new URL(cuttle.url).port), '127.0.0.1', head);
  });
  const { host, hostname, port } = new URL(front.url);
  const [proxy, tunnels] = [await listen(() => {}, { tls: false }), []];
  proxy.server.on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    join(socket, Number(port), hostname);
  });

  const office = await site(cuttle);
  await office.worker({ url: `${front.url}/agents/`, env: { ...REACHING, HTTPS_PROXY: proxy.url } });
  expect((await (await office.session()).run(bash('echo far'))).text).toBe('far');
  expect(tunnels).toEqual([host]);
});

it('serves other requests that offer an upgrade, and explains a proxy that drops one', async () => {
  const headers = { connection: 'Upgrade', upgrade: 'h2c', 'x-api-key': cuttle.key };
  const [response] = await once(request(`${cuttle.url}/v1/agents`, { headers }).end(), 'response');
  expect(response.resume().statusCode).toBe(200);
  await expectRefusal(cuttle.client.get(LINK_PATH), 400, 'must pass on the Upgrade header');
});

it('trusts nothing that a worker sends', async () => {
  const office = await site(cuttle);
  const worker = await rogue(office.key.key);
  const sandbox = { generation: 1, saved: [] };
  expect(await worker.ask('starting', { request: 1, sandbox })).toMatchObject({ type: 'error' });

  const session = await office.session();
  const [{ id }] = await Promise.all([worker.next(), session.begin(bash('true'))]);
  worker.send({ type: 'result', id, result: { content: [{ type: 'tool_use' }], isError: false } });
  expect(await session.finish()).toMatchObject({ isError: true, text: expect.stringContaining('not valid') });

  worker.socket.send('not JSON');
  await once(worker.socket, 'close');
});

it('offers jobs and the other fields of its own, and gives none to a worker that would ignore it', async () => {
  const [current, old] = [await site(cuttle), await site(cuttle)];
  await Promise.all([current.worker(), rogue(old.key.key)]);
  const job = bash('echo ready; cat', { run_in_background: true, wait_for: 'ready' });

  const session = await current.session();
  expect((await session.run(job)).text).toMatch(/^ready\n\[job_\w+ is running/);
  const offered = session.conversation.requests()[0].tools.find(({ name }) => name === 'bash');
  expect(offered.input_schema.properties).toHaveProperty('run_in_background');

  expect(await (await old.session()).run(job)).toMatchObject({
    isError: true,
    text: expect.stringMatching(/Nothing was done.*run_in_background.*upgrade the worker/),
  });
});

it('keeps the workers of one environment and workspace apart from those of another', async () => {
  const [ours, theirs] = [await site(cuttle), await site(cuttle)];
  const worker = await ours.worker();
  await rogue(theirs.key.key, worker.id);
  expect((await (await ours.session()).run(bash('echo ours'))).text).toBe('ours');

  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'other' } });
  const stranger = clientFor(
    cuttle.url,
    (await cuttle.newKey({ workspace_id: workspace.id, role: 'admin' })).key,
  );
  await expectRefusal(stranger.get(`/v1/environments/${ours.id}/workers`), 404, ours.id);
  await expectRefusal(stranger.delete(`/v1/environments/${ours.id}/workers/${worker.id}`), 404, ours.id);
});
