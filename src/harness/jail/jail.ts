// Where a harness that is a process runs. It sees the system's programs and its own folders, read-only. Its network is
// its own loopback, where the only thing that listens is the server's gateway.

import { type ChildProcessWithoutNullStreams, type StdioOptions, spawn } from 'node:child_process';
import { Server } from 'node:net';
import { Writable } from 'node:stream';
import { HOME, WORKSPACE } from '../../runner/protocol.js';

export interface JailPlan {
  command: readonly string[];
  /** Files and folders that it can read, at their own paths. */
  shown?: readonly string[];
  /** Files that it starts with, in its home, by their whole paths. */
  files?: Record<string, string>;
  env?: Record<string, string | undefined>;
}

const PORT = 4000;

/** As a process in a jail reaches it. */
export const GATEWAY_URL = `http://127.0.0.1:${PORT}`;

const SYSTEM = ['/usr', '/bin', '/lib', '/lib64', '/etc/alternatives', '/etc/ld.so.cache'];
const SCRATCH = { [HOME]: 512 * 1024 * 1024, '/tmp': 128 * 1024 * 1024 };

const NODE = '/run/node';
const FIRST_FILE = 4;

/** Only a process inside can listen there. This one hands its socket to the server, and is gone before the harness starts. */
const LISTEN = `const server = require('net').createServer().listen(${PORT}, '127.0.0.1', () => process.send('', server, () => process.exit()))`;
const LAUNCH = `${NODE} -e "$0" </dev/null && unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE && exec "$@" 3>&-`;

/** One process. What it writes is in memory, and goes with it. `Jails.start` makes one. */
export class Jail {
  readonly process: ChildProcessWithoutNullStreams;
  /** The socket at `GATEWAY_URL`. It stays pending if the jail fails to start. */
  readonly listener: Promise<Server>;
  readonly closed: Promise<void>;
  private said = '';

  constructor(plan: JailPlan) {
    if (process.platform !== 'linux') throw new Error('This harness runs on Linux only.');
    const files = Object.values(plan.files ?? {});
    const stdio: StdioOptions = ['pipe', 'pipe', 'pipe', 'ipc', ...files.map(() => 'pipe' as const)];
    const env = { HOME, LANG: 'C.UTF-8', ...plan.env, PATH: process.env.PATH };
    const child = spawn('bwrap', argumentsFor(plan), { env, stdio }) as ChildProcessWithoutNullStreams;
    this.process = child;
    this.closed = new Promise((closed) => child.on('close', () => closed()));
    this.listener = new Promise((listening) =>
      child.once('message', (_, handle) => handle instanceof Server && listening(handle)),
    );
    child.on('error', (error) => this.hear(`bwrap: ${error.message}`));
    child.stderr.setEncoding('utf8').on('data', (text: string) => this.hear(text));
    // A process that ends before it has read these is reported by its exit.
    child.stdin.on('error', () => {});
    for (const [index, pipe] of child.stdio.slice(FIRST_FILE).entries())
      if (pipe instanceof Writable) pipe.on('error', () => {}).end(files[index]);
  }

  async end(): Promise<void> {
    this.process.kill('SIGKILL');
    void this.listener.then((listener) => listener.close());
    // Output that nobody reads would keep it from closing.
    this.process.stdout.destroy();
    await this.closed;
  }

  /** Why the process failed, if it said. */
  get complaint(): string | undefined {
    const said = this.said.trim();
    if (!said.startsWith('bwrap:')) return said || undefined;
    return `It never runs unconfined, and needs bubblewrap 0.8 or later with user namespaces. ${said}`;
  }

  private hear(text: string): void {
    this.said = (this.said + text).slice(-1000);
  }
}

function argumentsFor({ command, shown = [], files = {} }: JailPlan): string[] {
  return [
    ...['--unshare-all', '--unshare-user', '--disable-userns', '--new-session', '--as-pid-1'],
    ...['--die-with-parent', '--cap-drop', 'ALL', '--uid', '1000', '--gid', '1000'],
    ...['--hostname', 'harness', '--setenv', 'PATH', '/usr/local/bin:/usr/bin:/bin'],
    ...['--proc', '/proc', '--dev', '/dev', '--remount-ro', '/dev'],
    ...Object.entries(SCRATCH).flatMap(([path, bytes]) => ['--size', String(bytes), '--tmpfs', path]),
    ...SYSTEM.flatMap((path) => ['--ro-bind-try', path, path]),
    ...['--ro-bind', process.execPath, NODE],
    ...shown.flatMap((path) => ['--ro-bind', path, path]),
    ...Object.keys(files).flatMap((path, index) => [
      '--perms',
      '0600',
      '--file',
      `${FIRST_FILE + index}`,
      path,
    ]),
    // A harness tells the model its working folder, so that has the name of the sandbox's.
    ...['--dir', WORKSPACE, '--chdir', WORKSPACE, '--remount-ro', '/'],
    ...['--', '/bin/sh', '-c', LAUNCH, LISTEN, ...command],
  ];
}
