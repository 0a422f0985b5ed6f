// The built runner in a sandbox of its own, with a model of what its checkpoints hold and a full walk to compare with.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { RunnerClient } from '../../src/hands/sandbox/runner-client.js';
import { SAVED_FOLDERS } from '../../src/runner/protocol.js';
import { decodeRecords } from '../../src/runner/records.js';

/** The limit of the sandbox's own user namespace, so that using up its watches leaves the machine's alone. */
const MAX_WATCHES = 100;

/** With `sharesMount`, /tmp/all/workspace shows the same files as /workspace. With no `fanotify`, the kernel refuses that. */
export async function trackedSandbox({ sharesMount = false, fanotify = true } = {}) {
  const folder = fs.mkdtempSync(join(tmpdir(), 'cuttle-tracked-'));
  for (const name of [...Object.keys(SAVED_FOLDERS), 'control']) fs.mkdirSync(join(folder, name));
  const prefix = dirname(dirname(process.execPath));
  const child = spawn(
    'unshare',
    [
      ...['--user', '--map-root-user', 'sh', '-ec'],
      `echo ${MAX_WATCHES} > /proc/sys/user/max_inotify_watches
      ${fanotify ? '' : 'echo 0 > /proc/sys/user/max_fanotify_groups'}
      exec "$@"`,
      ...['sh', 'bwrap', '--unshare-all', '--die-with-parent', '--cap-drop', 'ALL', '--uid', '1000'],
      ...['/usr', '/bin', '/lib', '/lib64', prefix].flatMap((path) => ['--ro-bind-try', path, path]),
      ...['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp', '--tmpfs', '/run/cuttle'],
      ...Object.entries(SAVED_FOLDERS).flatMap(([name, path]) => ['--bind', join(folder, name), path]),
      ...(sharesMount ? ['--bind', folder, '/tmp/all'] : []),
      ...['--bind', join(folder, 'control'), '/control', '--ro-bind', 'dist/runner.cjs', '/runner.cjs'],
      ...['--chdir', '/workspace', process.execPath, '/runner.cjs', '/control/socket'],
    ],
    { env: { PATH: '/usr/bin:/bin', HOME: SAVED_FOLDERS.home }, stdio: ['ignore', 'pipe', 'inherit'] },
  );
  const closed = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
    fs.rmSync(folder, { recursive: true });
  });
  await once(child.stdout, 'data');
  const runner = new RunnerClient(connect(join(folder, 'control/socket')), 30_000);
  await runner.hello({ unclaimedMs: 600_000, files: {}, env: {} });

  let [calls, root, saved] = [0, 0, new Map()];

  async function bash(command) {
    const id = `call${++calls}`;
    const call = { id, sessionId: 'session', threadId: 'thread', epoch: 1, open: [id], env: {} };
    const { content } = await runner.ask('execute', { ...call, tool: { name: 'bash', input: { command } } });
    return content[0].text;
  }

  /** Fails unless the result equals a full walk. Says whether it held any change. */
  async function checkpoint({ isConfirmed = true } = {}) {
    const files = new Map(saved);
    const { changed, bytes } = await runner.scan(`${root}`, (stream) => apply(stream, files));
    const walked = walk(folder);
    const differences = [...new Set([...files.keys(), ...walked.files.keys()])]
      .map((path) => ({ path, saved: files.get(path), found: walked.files.get(path) }))
      .filter(({ saved, found }) => saved !== found);
    expect(differences).toEqual([]);
    expect(bytes).toBeCloseTo(walked.bytes, 0);
    if (changed && isConfirmed) {
      saved = files;
      await runner.ask('confirm', { root: `${++root}` });
    }
    return changed;
  }

  /** The pid of the process that watches the folders. It is replaced if it may have missed anything. */
  const watcher = async () =>
    /\d+/.exec(await bash("grep -ls '^cuttle-watcher' /proc/[0-9]*/comm; true"))?.[0];

  /** Until no file is so new that the runner would look at it again in any case. */
  async function settle() {
    while (await checkpoint());
  }

  async function untilWatched() {
    do await settle();
    while (!(await watcher()));
  }

  return { runner, bash, checkpoint, watcher, settle, untilWatched };
}

async function apply(stream, files) {
  const outcome = { changed: false, bytes: 0 };
  for await (const [record, body] of decodeRecords(stream, JSON.parse)) {
    const { type, path, mode, mtime } = record;
    if (type === 'usage') outcome.bytes = record.bytes;
    else outcome.changed = true;
    if (type === 'reset') files.clear();
    if (path === undefined) continue;

    if (type !== 'folder' && files.get(path)?.startsWith('folder'))
      for (const other of files.keys()) if (other.startsWith(`${path}/`)) files.delete(other);
    const bytes = body.length > 0 ? body : Buffer.alloc(record.size ?? 0);
    const content = record.target ?? bytes.toString('latin1');
    if (type === 'removed') files.delete(path);
    else files.set(path, files.get(record.sameAs) ?? summary(type, mode, mtime, 'link' in record, content));
  }
  return outcome;
}

function walk(folder) {
  const found = { files: new Map(), bytes: 0 };
  const visit = (path) => {
    const onHost = Buffer.from(`${folder}/${path}`, 'latin1');
    const stats = fs.lstatSync(onHost);
    const note = (type, isLinked, content) => {
      found.files.set(path, summary(type, stats.mode & 0o7777, stats.mtimeMs, isLinked, content));
      found.bytes += (stats.blocks * 512) / (type === 'folder' ? 1 : stats.nlink);
    };
    if (stats.isSymbolicLink()) note('symlink', false, fs.readlinkSync(onHost, 'latin1'));
    if (stats.isFile()) note('file', stats.nlink > 1, stats.size ? fs.readFileSync(onHost, 'latin1') : '');
    if (!stats.isDirectory()) return;
    note('folder', false, '');
    for (const name of fs.readdirSync(onHost, 'latin1')) visit(`${path}/${name}`);
  };
  for (const name of Object.keys(SAVED_FOLDERS)) visit(name);
  return found;
}

const summary = (type, mode, mtime, isLinked, content) =>
  `${type} ${mode.toString(8)} ${mtime} ${isLinked ? 'linked' : 'single'} ${content}`;
