import { once } from 'node:events';
import { mkdtempSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { Jails } from '../../src/harness/jail/jails.js';
import { KeptReady } from '../../src/harness/jail/kept-ready.js';
import { overused } from '../../src/harness/jail/limits.js';
import { ON_HOST, TestServer } from '../support/server.js';

function jailsHiding(...own: string[]) {
  const jails = new Jails(configFrom({}).jails, { own, near: [] });
  onTestFinished(() => jails.close());
  return jails;
}

const newFolder = () => mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'jail-'));

test("the server's files are hidden within /usr, by whichever path", async () => {
  const command = ['sh', '-c', 'cat /usr/lib/os-release /lib/os-release; ls /usr/share/doc; echo End.'];
  const seenWith = (...own) => text(jailsHiding(...own).start({ command }).process.stdout);
  expect(await seenWith()).toMatch(/NAME=.*bubblewrap/s);
  expect(await seenWith('/usr/lib/os-release', '/usr/share/doc')).toBe('End.\n');
});

test('a file stays hidden through a link to its folder, and after an editor replaces it', async () => {
  const folder = newFolder();
  const [secret, alias] = [join(folder, 'settings'), join(newFolder(), 'alias')];
  for (const name of ['settings', 'new', 'open']) writeFileSync(join(folder, name), name);
  symlinkSync(folder, alias);
  const command = ['sh', '-c', `read go; cat ${alias}/settings ${secret} ${alias}/open`];
  const jail = jailsHiding(secret).start({ command, shown: [alias] });
  await jail.listener;
  renameSync(join(folder, 'new'), secret);
  jail.process.stdin.end('\n');
  expect(await text(jail.process.stdout)).toBe('open');
  await jail.end();
});

test('the data folder itself cannot be shown', () => {
  const folder = newFolder();
  expect(() => jailsHiding(folder).start({ command: ['true'], shown: [folder] })).toThrow("the server's own");
});

test("without cgroups, the files in a jail's home count as its memory", async () => {
  const command = ['sh', '-c', 'echo; read go; head -c 40M /dev/zero > ~/large; echo; read end'];
  const { pid, stdin, stdout } = jailsHiding().start({ command }).process;
  const amounts = { memory_mb: 32, processes: 32 };
  await once(stdout, 'data');
  expect(await overused(pid, amounts)).toBeUndefined();
  stdin.write('\n');
  await once(stdout, 'data');
  expect(await overused(pid, amounts)).toBe('memory');
});

test('a process that is kept ready serves one run, is replaced if it dies, and ends with its harness', async () => {
  const jails = jailsHiding();
  const started = [];
  const kept = new KeptReady(() => started[started.push({ jail: jails.start({ command: ['cat'] }) }) - 1]);
  kept.refill();
  kept.refill();
  expect(kept.take()).toBe(started[0]);
  kept.refill();
  void started[1].jail.end();
  await once(started[1].jail.process, 'exit');
  expect(kept.take()).toBe(started[2]);
  kept.refill();
  await started[3].jail.end();
  kept.refill();
  expect(started).toHaveLength(5);
  await kept.close();
  kept.refill();
  expect(started.map(({ jail }) => jail.process.signalCode)).toEqual([
    null,
    'SIGKILL',
    null,
    'SIGKILL',
    'SIGKILL',
  ]);
});

test('a server that stops closes each harness, and goes on if one fails to', async () => {
  const module = join(newFolder(), 'closing.mjs');
  writeFileSync(
    module,
    "export default { name: 'closing', run() {}, close() { throw new Error('Stuck.'); } };",
  );
  const server = await new TestServer({ env: { ...ON_HOST, CUTTLE_HARNESSES: module } }).start();
  onTestFinished(() => server.destroy());
  expect(await server.stop()).toBe(0);
  expect(server.stderr).toMatch(/Stuck.*failed to close/);
});
