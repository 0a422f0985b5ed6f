import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Metrics } from '../../src/base/metrics.js';
import { configFrom } from '../../src/config/config.js';
import { Checkpoints } from '../../src/hands/checkpoint/checkpoints.js';
import { insertHand } from '../../src/hands/hand-rows.js';
import { SandboxPool } from '../../src/hands/sandbox/pool.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { limitedTo, PLACEHOLDER, SECRET, sandbox, variable } from '../egress/sandbox.js';
import { gate } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { onHost } from '../support/sandboxes.js';
import { TestServer } from '../support/server.js';
import { newSkill } from '../support/skills.js';
import { heldHand, logOn } from '../support/store.js';
import { HOST, OTHER_HOST, REACHING, upstream } from '../support/upstream.js';

const LOGGING = { CUTTLE_LOG_LEVEL: 'debug' };

/** A server that has been asked for two sandboxes, and so has made a spare. */
async function withSpare(sandboxes = {}) {
  const cuttle = await ownDeployment({
    env: { ...REACHING, ...LOGGING },
    config: { sandboxes: { spares: 1, ...sandboxes } },
  });
  const { server } = cuttle;
  const logged = (message: string): string[] =>
    server.stderr
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.includes(message))
      .map((line) => JSON.parse(line).sandbox);
  const untaken = () => logged('spare sandbox ready').filter((id) => !logged('provisioned').includes(id));
  const ready = async () => {
    await expect.poll(untaken).toHaveLength(1);
    const [id] = untaken();
    const { pid, workspace } = await onHost(server, id);
    return { id, pid: pid(), holds: (name: string) => existsSync(`${workspace}/${name}`) };
  };

  const earlier = [await cuttle.workbench(), await cuttle.workbench()];
  await earlier[0].bash('export LEFT=over; touch earlier /tmp/earlier ~/earlier');
  expect(await server.sandboxes().list()).toHaveLength(1);
  await earlier[1].bash('true');
  return { cuttle, server, earlier, ready, spare: await ready() };
}

const isRunning = (pid: number) => existsSync(`/proc/${pid}/root/workspace`);

test('a spare has nothing of another session, and takes on the network and secrets of its own', async () => {
  const { cuttle, spare, ready } = await withSpare();
  const [allowed, other] = [await upstream(), await upstream(undefined, { host: OTHER_HOST })];
  const first = await sandbox(cuttle, { networking: limitedTo(HOST), variables: [variable()] });

  expect(await first.sh('echo "$PWD$LEFT"; find . /tmp /var/tmp ~ -mindepth 1 ! -type d; touch mine')).toBe(
    '/workspace',
  );
  expect(spare.holds('mine')).toBe(true);
  expect(await first.sh('echo $TOKEN')).toMatch(PLACEHOLDER);
  expect(await first.curl(`-H "x-key: $TOKEN" ${allowed.url}`)).toBe('ok');
  expect(allowed.received).toMatchObject([{ headers: { 'x-key': SECRET } }]);
  expect(await first.curl(other.url)).toContain('403');

  const next = await ready();
  const second = await sandbox(cuttle, { networking: limitedTo(OTHER_HOST) });
  expect(await second.sh('echo "[$TOKEN]"; ls; touch theirs')).toBe('[]');
  expect(next.holds('theirs')).toBe(true);
  expect(await second.curl(other.url)).toBe('ok');
  expect(await second.curl(allowed.url)).toContain('403');
});

test('one that lacks a mount point is passed over, and so is one that has died', async () => {
  const { cuttle, spare } = await withSpare();
  const skilled = await cuttle.workbench({ skills: [await newSkill(cuttle)] });
  expect((await skilled.bash('ls skills; touch mine')).text).toBe('notes');
  expect([isRunning(spare.pid), spare.holds('mine')]).toEqual([true, false]);

  process.kill(spare.pid, 'SIGKILL');
  // Its runner answers until the first process has ended.
  await expect.poll(() => existsSync(`/proc/${spare.pid}`)).toBe(false);
  const { bash } = await cuttle.workbench();
  expect((await bash('echo fine')).content).toEqual([{ type: 'text', text: 'fine' }]);
  await expect.poll(() => cuttle.server.sandboxes().list()).not.toContain(spare.id);
});

test('a spare gives up its place to a sandbox that is needed', async () => {
  const { cuttle, server, spare } = await withSpare({ max_live: 3 });
  await (await cuttle.workbench({ skills: [await newSkill(cuttle)] })).bash('true');
  const left = await server.sandboxes().list();
  expect(left).toHaveLength(3);
  expect(left).not.toContain(spare.id);
});

test('one that was taken is given the last checkpoint, and outlives the server, as no other does', async () => {
  const { server, earlier, spare, ready } = await withSpare();
  const ids = await server.sandboxes().list();
  for (const id of ids.filter((each) => each !== spare.id))
    process.kill((await onHost(server, id)).pid(), 'SIGKILL');
  await expect.poll(() => server.sandboxes().list()).toEqual([spare.id]);
  expect((await earlier[0].bash('kept=yes; ls')).text).toBe('earlier');
  expect(spare.holds('earlier')).toBe(true);

  const next = await ready();
  await server.stop('SIGKILL');
  await expect.poll(() => isRunning(next.pid)).toBe(false);
  await server.start();
  await expect.poll(() => server.sandboxes().list()).toEqual([spare.id]);
  await earlier[0].conversation.open();
  expect((await earlier[0].bash('echo $kept')).text).toBe('yes');
});

test('a server that stops removes its spares', async () => {
  const { server, spare } = await withSpare();
  await server.stop();
  expect(await server.sandboxes().list()).not.toContain(spare.id);
  await expect.poll(() => isRunning(spare.pid)).toBe(false);
});

test('a server that has gone quiet keeps none', async () => {
  const cuttle = await ownDeployment({ env: LOGGING, config: { sandboxes: { spares: 1, idle_seconds: 2 } } });
  const both = [await cuttle.workbench(), await cuttle.workbench()];
  await Promise.all(both.map(({ bash }) => bash('true')));
  await expect.poll(() => cuttle.server.stderr).toContain('spare sandbox ready');
  await expect.poll(() => cuttle.server.sandboxes().list()).toEqual([]);
});

test('hands that were about to get a sandbox as the server closed start none, and no spares', async () => {
  const server = new TestServer();
  const provider = server.sandboxes();
  await provider.check();
  const { database, workspaceId, create } = await logOn(await openSqlite(join(server.folder, 'db')));
  onTestFinished(async () => {
    await database.close();
    await server.destroy();
  });
  const { open, opened } = gate();
  const mounts = vi.fn(() => opened.then(() => []));
  const config = configFrom({});
  const hands = new SandboxPool({
    database,
    provider,
    checkpoints: new Checkpoints(database, new FolderBlobs(join(server.dataDir, 'blobs')), config),
    network: {
      of: async () => ({ files: {}, env: {}, placeholders: async () => ({}), warnings: async () => [] }),
    },
    mounts: [mounts],
    config: config.sandboxes,
    logger: pino({ level: 'silent' }),
    metrics: new Metrics(),
  });
  const calls = [heldHand(), heldHand()].map(async (held) => {
    const sessionId = await create();
    await database.write((sql) => insertHand(sql, { id: sessionId, workspaceId }, held));
    const { signal } = new AbortController();
    const call = { id: 'call', sessionId, threadId: 'main', epoch: 1, open: [], signal, async starting() {} };
    return (await hands.of(held).execute('bash', { command: 'true' }, call)).text;
  });
  await expect.poll(() => mounts).toHaveBeenCalledTimes(2);

  await hands.close();
  open();
  for (const text of await Promise.all(calls)) expect(text).toContain('This call did not run');
  expect(await provider.list()).toEqual([]);
});
