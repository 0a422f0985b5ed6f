// Where a harness that is a process runs. It sees the system's programs and its own folders, read-only. Its network is
// its own loopback, where the only thing that listens is the server's gateway.

import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { Server } from 'node:net';
import { Writable } from 'node:stream';
import { seccompFilter } from '../../confinement/seccomp.js';
import { HOME, WORKSPACE } from '../../runner/protocol.js';
import { lastCharacters } from '../../runner/shorten.js';
import { type JailLimits, SCRATCH } from './limits.js';
import type { View } from './mounts.js';

export interface JailPlan extends View {
  command: readonly string[];
  /** Files that it starts with, in its home, by their whole paths. */
  files?: Record<string, string>;
  env?: Record<string, string | undefined>;
  /** Folders that go before the system's on its PATH. */
  path?: readonly string[];
}

const PORT = 4000;

/** As a process in a jail reaches it. */
export const GATEWAY_URL = `http://127.0.0.1:${PORT}`;

export const SYSTEM_PATH = ['/usr/local/bin', '/usr/bin', '/bin'];
const MAX_STDERR_MB = 64;
const KEPT_OF_STDERR = 2000;
const WATCH_MS = 500;

const NODE = '/run/node';
const [FILTER_FD, FIRST_FILE] = [4, 5];

/** Only a process inside can listen there. This one hands its socket to the server, and is gone before the harness starts. */
const LISTEN = `const server = require('net').createServer().listen(${PORT}, '127.0.0.1', () => process.send('', server, () => process.exit()))`;
const LAUNCH = `${NODE} -e "$1" </dev/null && shift && unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE && exec "$@" 3>&-`;

/** One process. What it writes is in memory, and goes with it. `Jails.start` makes one. */
export class Jail {
  readonly process: ChildProcessWithoutNullStreams;
  /** The socket at `GATEWAY_URL`. It stays pending if the jail fails to start. */
  readonly listener: Promise<Server>;
  readonly closed: Promise<void>;
  /** The limit that it passed, if it did. That ends it. */
  excess: string | undefined;
  private said = '';
  private saidInAll = 0;
  private watch: NodeJS.Timeout | undefined;

  constructor(
    plan: JailPlan,
    mounts: string[],
    private readonly limits: JailLimits,
  ) {
    const fed = [seccompFilter(process.arch), ...Object.values(plan.files ?? {})];
    const stdio: ['pipe', 'pipe', 'pipe', 'ipc', ...'pipe'[]] = ['pipe', 'pipe', 'pipe', 'ipc'];
    stdio.push(...fed.map(() => 'pipe' as const));
    const script = preparation(limits, stdio.length);
    const child = spawn(
      '/bin/bash',
      ['--norc', '-pc', script, 'bwrap', ...argumentsFor(plan, mounts, limits)],
      {
        env: { HOME, LANG: 'C.UTF-8', ...plan.env, PATH: process.env.PATH },
        stdio,
        // So it has no terminal, and a group that can be killed at any stage of its start.
        detached: true,
      },
    );
    assertPiped(child);
    this.process = child;
    this.closed = new Promise((closed) => child.on('close', closed)).then(() => {
      clearInterval(this.watch);
      return this.checkLimits();
    });
    this.listener = new Promise((listening) =>
      child.once('message', (_, handle) => {
        if (!(handle instanceof Server)) return;
        if (this.isRunning) this.watch = setInterval(() => this.checkLimits(), WATCH_MS).unref();
        listening(handle);
      }),
    );
    child.on('error', (error) => this.hear(`bwrap: ${error.message}`));
    child.stderr.setEncoding('utf8').on('data', (text: string) => this.hear(text));
    // A process that ends before it has read these is reported by its exit.
    child.stdin.on('error', () => {});
    for (const [index, pipe] of child.stdio.slice(FILTER_FD).entries())
      if (pipe instanceof Writable) pipe.on('error', () => {}).end(fed[index]);
  }

  async end(): Promise<void> {
    this.kill();
    void this.listener.then((listener) => listener.close());
    // Output that nobody reads would keep it from closing.
    this.process.stdout.destroy();
    await this.closed;
  }

  /** The end of what it wrote to its stderr. */
  get stderr(): string {
    return this.said.replaceAll('\0', '').trim();
  }

  /** Why the process failed, if that is known. */
  get complaint(): string | undefined {
    const { excess, stderr } = this;
    if (!stderr.startsWith('bwrap:')) return [excess, stderr].filter(Boolean).join(' ') || undefined;
    return `It never runs unconfined, and needs bubblewrap 0.8 or later with user namespaces. ${stderr}`;
  }

  get isRunning(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  /** The group holds the jail's first process, with which all the others end. */
  private kill(): void {
    const { pid } = this.process;
    try {
      if (pid && this.isRunning) process.kill(-pid, 'SIGKILL');
    } catch {
      // It has just ended, and Node has yet to say so.
    }
  }

  private async checkLimits(): Promise<void> {
    const excess = await this.limits.excess(this.isRunning ? this.process.pid : undefined);
    if (excess) this.endFor(excess);
  }

  private endFor(excess: string): void {
    this.excess ??= excess;
    this.kill();
  }

  private hear(text: string): void {
    this.said = lastCharacters(this.said + text, KEPT_OF_STDERR);
    this.saidInAll += text.length;
    if (this.saidInAll > MAX_STDERR_MB * 2 ** 20)
      this.endFor(`It wrote over ${MAX_STDERR_MB} MB to its stderr.`);
  }
}

/** A process has no pipes if the server has run out of file descriptors. */
function assertPiped(child: ReturnType<typeof spawn>): asserts child is ChildProcessWithoutNullStreams {
  if (child.stdin && child.stdout && child.stderr) return;
  child.on('error', () => {});
  throw new Error('The server has too many open files to start a harness. Raise its limit on them.');
}

/** What runs on the host, and then becomes bubblewrap. */
function preparation({ enter }: JailLimits, descriptors: number): string {
  return [
    // If memory runs out, the kernel ends a harness before the server.
    'echo 800 > /proc/self/oom_score_adj; ulimit -c 0',
    // Descriptors that the server was itself started with would pass through.
    `for fd in /proc/self/fd/*; do fd=\${fd##*/}; ((fd >= ${descriptors})) && exec {fd}>&-; done`,
    enter,
    'exec bwrap "$@"',
  ].join('\n');
}

function argumentsFor(
  { command, files = {}, path = [] }: JailPlan,
  mounts: string[],
  { prefix }: JailLimits,
): string[] {
  return [
    ...['--unshare-all', '--unshare-user', '--disable-userns', '--seccomp', String(FILTER_FD)],
    ...['--die-with-parent', '--cap-drop', 'ALL', '--uid', '1000', '--gid', '1000'],
    ...['--hostname', 'harness', '--setenv', 'PATH', [...path, ...SYSTEM_PATH].join(':')],
    ...['--proc', '/proc', '--dev', '/dev', '--remount-ro', '/dev'],
    // A harness of a server that runs as root is root to the kernel's settings.
    ...['--ro-bind', '/proc/sys', '/proc/sys', '--ro-bind-try', '/proc/sysrq-trigger', '/proc/sysrq-trigger'],
    ...Object.entries(SCRATCH).flatMap(([folder, bytes]) => ['--size', String(bytes), '--tmpfs', folder]),
    ...mounts,
    ...['--symlink', process.execPath, NODE],
    ...Object.keys(files).flatMap((file, index) => [
      '--perms',
      '0600',
      '--file',
      `${FIRST_FILE + index}`,
      file,
    ]),
    // A harness tells the model its working folder, so that has the name of the sandbox's.
    ...['--dir', WORKSPACE, '--chdir', WORKSPACE, '--remount-ro', '/'],
    ...['--', '/bin/sh', '-c', LAUNCH, 'sh', LISTEN, ...prefix, ...command],
  ];
}
