import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, watch, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { bash } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { storedBytes } from '../support/sandboxes.js';
import { isRoot } from '../support/server.js';
import { appears, cable, site } from './site.js';

const cuttle = useDeployment();

/** Notes that it ran, waits for the file `go`, and says how often it has run. */
const HELD = bash('echo ran >> runs; until [ -e go ]; do sleep 0.02; done; cat runs');

async function privateNetwork() {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-network-'));
  const socket = join(folder, 'gateway');
  const link = await cable(cuttle.url, socket);
  const script = join(import.meta.dirname, 'private-network.mjs');
  const inside = spawn('bwrap', ['--dev-bind', '/', '/', '--unshare-net', process.execPath, script, socket], {
    env: { PATH: process.env.PATH },
  });
  onTestFinished(() => {
    inside.stdin.end();
    rmSync(folder, { recursive: true });
  });
  const [pid] = await once(inside.stdout, 'data');
  return { link, url: 'http://127.0.0.1:4747', wrapper: ['nsenter', `--net=/proc/${Number(pid)}/ns/net`] };
}

it.skipIf(!isRoot && !process.env.CI)(
  'serves from a network that the server cannot enter, and runs a call once though the link is cut (needs root)',
  async () => {
    const [office, { link, url, wrapper }] = [await site(cuttle), await privateNetwork()];
    const worker = await office.worker({ url, wrapper, env: { CUTTLE_ALLOW_PRIVATE_HOSTS: '127.0.0.2' } });
    const session = await office.session();
    expect((await session.run(bash('curl -s http://127.0.0.2/'))).text).toBe('the intranet');
    expect((await session.run(bash('curl -s http://127.0.0.3/'))).text).toContain(
      'CUTTLE_ALLOW_PRIVATE_HOSTS',
    );

    await session.begin(HELD);
    await appears(() => worker.path('runs'));
    link.cut();
    await expect.poll(office.workers).toMatchObject([{ connected: false }]);
    writeFileSync(worker.path('go'), '');
    link.mend();
    expect(await session.finish()).toEqual({ text: 'ran', isError: false, errors: [] });
  },
);

it('isolates a hand from the worker and its key, and uploads no file', async () => {
  const office = await site(cuttle);
  const worker = await office.worker();
  const session = await office.session('office');
  const on = (command) => session.run(bash(command, { hand: 'office' }));
  const seen = await on(`head -c 9000 /dev/urandom > kept; cat /proc/*/environ; ls ${worker.folder}`);
  expect(seen.text).toContain('No such file');
  expect(seen.text).not.toContain(office.key.key);
  expect(worker.holds('blobs')).not.toEqual([]);
  expect(storedBytes(cuttle.server)).toHaveLength(0);
  expect((await session.run(bash('ls kept'))).isError).toBe(true);
  expect((await on('ls kept')).text).toBe('kept');

  await cuttle.client.delete(`/v1/sessions/${session.conversation.id}/hands/office`);
  await expect.poll(() => [...worker.usedSandboxes(), ...worker.holds('blobs')]).toEqual([]);
});

it('lets a call wait for a worker, or be interrupted first', async () => {
  const office = await site(cuttle);
  const session = await office.session();
  await session.begin(bash('touch early'));
  expect(await session.interrupt()).toMatchObject({
    text: expect.stringContaining('interrupted'),
    errors: [],
  });
  await session.begin(bash('ls; echo here'));
  await office.worker();
  expect(await session.finish()).toEqual({ text: 'here', isError: false, errors: [] });
});

it('runs a first call once if the link is cut while its sandbox is being made', async () => {
  const [office, link] = [await site(cuttle), await cable(cuttle.url)];
  const worker = await office.worker({ url: link.url });
  const session = await office.session();
  const making = once(watch(join(worker.home, 'sandboxes')).unref(), 'change').then(link.cut);
  await Promise.all([making, session.begin(bash('echo ran >> runs; cat runs'))]);
  link.mend();
  expect(await session.finish()).toEqual({ text: 'ran', isError: false, errors: [] });
});

it('runs a call once across a crash of the server, and of the worker', async () => {
  const office = await site(cuttle);
  const worker = await office.worker();
  const session = await office.session();
  await session.begin(HELD);
  await appears(() => worker.path('runs'));
  await cuttle.server.stop('SIGKILL');
  await Promise.all([worker.joined(), cuttle.server.start()]);
  await worker.stop('SIGKILL');
  await worker.start();
  await session.conversation.open();
  writeFileSync(worker.path('go'), '');
  expect(await session.finish()).toEqual({ text: 'ran', isError: false, errors: [] });
});

it('ends an interrupted turn while the worker is away, and the command when it is back', async () => {
  const [office, link] = [await site(cuttle), await cable(cuttle.url)];
  const worker = await office.worker({ url: link.url });
  const session = await office.session();
  await session.begin(bash('echo $$ > pid; sleep 300'));
  await appears(() => worker.path('pid'));
  link.cut();
  expect((await session.interrupt()).text).toContain('unknown: its worker is away');
  link.mend();
  const untilGone = bash('while kill -0 $(cat pid); do sleep 0.02; done');
  expect((await session.run(untilGone)).text).toContain('No such process');
});

it('keeps files past an idle sandbox and a restart, and erases those of a hand deleted meanwhile', async () => {
  const office = await site(cuttle);
  const worker = await office.worker();
  const session = await office.session();
  await session.run(bash('echo one > notes'));
  expect(await worker.stop()).toBe(0);
  expect(worker.usedSandboxes()).toEqual([]);

  writeFileSync(join(worker.folder, 'limits.yaml'), 'sandboxes: { idle_seconds: 0.2 }');
  worker.options.args = ['--config', 'limits.yaml'];
  await worker.start();
  const slow = await session.run(bash('sleep 0.6; echo two >> notes; cat notes'));
  expect(slow.text).toMatch(/^one\ntwo\s+\[The sandbox was replaced.*every earlier call/);
  await expect.poll(() => worker.usedSandboxes()).toEqual([]);
  expect((await session.run(bash('cat notes'))).text).toMatch(/^one\ntwo/);

  await worker.stop('SIGKILL');
  await cuttle.beta.sessions.delete(session.conversation.id);
  expect(worker.holds('blobs')).not.toEqual([]);
  await worker.start();
  await expect.poll(() => [...worker.usedSandboxes(), ...worker.holds('blobs')]).toEqual([]);
});

it('says that a call is lost if its sandbox went down with the machine', async () => {
  const office = await site(cuttle);
  const worker = await office.worker();
  const session = await office.session();
  await session.run(bash('touch saved'));
  await session.begin(HELD);
  await appears(() => worker.path('runs'));
  await worker.stop('SIGKILL');
  await worker.endSandboxes();
  await worker.start();
  expect((await session.finish()).text).toContain('outcome of this call is unknown');
  expect((await session.run(bash('ls'))).text).toMatch(/^saved\s+\[.*did not survive/);
});

it('joins again while a new hand waits for a place, and then runs both calls once', async () => {
  const [office, link] = [await site(cuttle), await cable(cuttle.url)];
  const config = join(cuttle.server.folder, 'one-place.yaml');
  writeFileSync(config, 'sandboxes: { max_live: 1 }');
  const worker = await office.worker({ url: link.url, env: { CUTTLE_CONFIG: config } });
  const [running, waiting] = [await office.session(), await office.session()];
  await running.begin(bash('echo first >> runs; until [ -e go ]; do sleep 0.05; done; cat runs'));
  await appears(() => worker.path('runs'));
  await waiting.begin(bash('echo second >> runs; cat runs'));
  const diagnosis = () => cuttle.client.get(`/v1/sessions/${waiting.conversation.id}/diagnosis`);
  await expect.poll(async () => JSON.stringify(await diagnosis())).toContain('free place');

  const joined = worker.joined();
  link.cut();
  link.mend();
  await joined;
  writeFileSync(worker.path('go'), '');
  expect(await running.finish()).toEqual({ text: 'first', isError: false, errors: [] });
  expect(await waiting.finish()).toEqual({ text: 'second', isError: false, errors: [] });
});

it('keeps a hand on the worker that has its files, until that worker is removed', async () => {
  const office = await site(cuttle);
  const first = await office.worker();
  const session = await office.session();
  await session.run(bash('touch mine'));
  const second = await office.worker();
  await (await office.session()).run(bash('true'));
  expect((await office.workers()).map(({ hand_ids }) => hand_ids.length)).toEqual([1, 1]);

  await first.stop();
  await session.begin(bash('ls mine'));
  await first.start();
  expect((await session.finish()).isError).toBe(false);

  await session.begin(HELD);
  await appears(() => first.path('runs'));
  await first.stop('SIGKILL');
  await cuttle.client.delete(`/v1/environments/${office.id}/workers/${first.id}`);
  expect((await session.finish()).text).toContain('unknown: its worker was removed');
  const moved = await session.run(bash('ls mine'));
  expect(moved.text).toMatch(/No such file.*moved to another worker/s);
  expect(await office.workers()).toMatchObject([{ id: second.id, hand_ids: { length: 2 } }]);
});
