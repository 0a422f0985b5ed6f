// What a command leaves behind when a signal ends it.

import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { DATA } from '../../src/store/data-dir.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { userOf } from '../folder/folders.js';
import { gate } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { ROOT } from '../support/server.js';
import { Command, newFolder } from './command.js';

const cuttle = useDeployment();

/** Runs a command on a terminal, hangs up at its question, and prints what it had in TMPDIR and how it ended. */
const HANG_UP = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
shown = b''
while b'[y/N]' not in shown: shown += os.read(terminal, 4096)
print(len(os.listdir(os.environ['TMPDIR'])))
os.close(terminal)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))`;

test('a terminal that hangs up at the question of run --dir leaves no temporary folder', async () => {
  const [user, TMPDIR] = [userOf(cuttle, 'touch a'), newFolder()];
  const { id } = await user.agent(['touch b']);
  const command = [process.execPath, join(ROOT, 'dist/cli.js'), 'run', 'Go', '--agent', id, '--dir', '.'];
  const server = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  const { stdout } = await promisify(execFile)('python3', ['-c', HANG_UP, ...command], {
    cwd: user.root,
    env: { PATH: process.env.PATH, HOME: user.home, TERM: 'xterm', TMPDIR, ...server },
  });
  expect(stdout).toBe(`1\n-${constants.signals.SIGHUP}\n`);
  expect([readdirSync(TMPDIR), readdirSync(user.root)]).toEqual([[], ['a']]);
});

test.for([
  ['SIGHUP', 129, false],
  ['SIGQUIT', 131, true],
  ['SIGTERM', 143, true],
] as const)(
  '%s leaves none either, and only a hang-up lets the agent go on',
  async ([signal, code, interrupts]) => {
    const [user, TMPDIR] = [userOf(cuttle, 'touch a'), newFolder()];
    const [asked, held] = [gate(), gate()];
    onTestFinished(held.open);
    const { id } = await cuttle.agent(async () => {
      asked.open();
      await held.opened;
      return { text: 'Done.' };
    });
    const run = user.start(['run', 'Go', '--agent', id, '--dir', '.'], { env: { TMPDIR } });
    await asked.opened;
    expect(readdirSync(TMPDIR)).toHaveLength(1);
    run.process.kill(signal);
    expect([await run.exited, readdirSync(TMPDIR)]).toEqual([code, []]);
    const [session] = /sesn_\w+/.exec(run.stderr);
    const { data } = await cuttle.beta.sessions.events.list(session, { types: ['user.interrupt'] });
    expect(data).toHaveLength(interrupts ? 1 : 0);
  },
);

test('a backup that is ended leaves no partial copy', async () => {
  const [folder, dataDir] = [newFolder(), newFolder()];
  await (await openSqlite(join(dataDir, DATA.database))).close();
  // The backup waits for this lock, so it cannot finish before the signal has come.
  const lock = new Sqlite(join(dataDir, DATA.database));
  onTestFinished(() => void lock.close());
  lock.exec('pragma locking_mode = exclusive; begin exclusive');
  const backup = new Command(['backup', join(folder, 'copy'), '--data-dir', dataDir]);
  await expect.poll(() => readdirSync(folder)).toEqual([expect.stringMatching(/^copy\.part-/)]);
  backup.process.kill('SIGHUP');
  lock.close();
  expect([await backup.exited, readdirSync(folder)]).toEqual([129, []]);
});
