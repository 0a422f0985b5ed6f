// All that Claude Code's process can see: its program and libraries, its transcript, and the gateway. It has no network.

import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from 'node:child_process';
import { Writable } from 'node:stream';
import type { SpawnOptions } from '@anthropic-ai/claude-agent-sdk';
import { HOME, WORKSPACE } from '../../runner/protocol.js';

const PROGRAM = '/opt/claude';
const CONFIG = `${HOME}/.claude`;
const SOCKET = '/run/gateway';
/** Where Claude Code looks for the transcripts of a working folder. */
const TRANSCRIPTS = `${CONFIG}/projects/${WORKSPACE.replaceAll('/', '-')}`;

export const JAIL_ENVIRONMENT = {
  HOME,
  CLAUDE_CONFIG_DIR: CONFIG,
  ANTHROPIC_UNIX_SOCKET: SOCKET,
  ANTHROPIC_BASE_URL: 'http://localhost',
};

interface Contents {
  socket: string;
  transcriptId: string;
  transcript: string;
}

/** One process. What it writes is in memory, and goes with it. */
export class Jail {
  private child: ChildProcessWithoutNullStreams | undefined;
  private said = '';
  private closed: Promise<unknown> = Promise.resolve();

  constructor(private readonly contents: Contents) {}

  start({ command, args, env }: SpawnOptions): ChildProcessWithoutNullStreams {
    const { socket, transcriptId, transcript } = this.contents;
    if (process.platform !== 'linux') throw new Error('The claude-code harness runs on Linux only.');
    const child = spawn(
      'bwrap',
      [
        ...['--unshare-all', '--unshare-user', '--disable-userns', '--new-session', '--as-pid-1'],
        ...['--die-with-parent', '--cap-drop', 'ALL', '--uid', '1000', '--gid', '1000'],
        ...['--hostname', 'harness', '--unsetenv', 'PATH', '--proc', '/proc', '--dev', '/dev'],
        ...librariesOf(command).flatMap((path) => ['--ro-bind', path, path]),
        ...['--ro-bind', command, PROGRAM, '--ro-bind', socket, SOCKET],
        ...['--perms', '0600', '--file', '3', `${TRANSCRIPTS}/${transcriptId}.jsonl`],
        // It tells the model its working folder, so that has the name of the sandbox's.
        ...['--dir', '/tmp', '--dir', WORKSPACE, '--chdir', WORKSPACE],
        ...['--', PROGRAM, ...args],
      ],
      { env: { ...env, PATH: process.env.PATH }, stdio: ['pipe', 'pipe', 'pipe', 'pipe'] },
    );
    this.child = child;
    this.closed = new Promise((closed) => child.on('close', closed));
    child.on('error', (error) => this.hear(`bwrap: ${error.message}`));
    child.stderr.setEncoding('utf8').on('data', (text: string) => this.hear(text));
    const file = child.stdio[3];
    // A process that ends before it has read this is reported by its exit.
    if (file instanceof Writable) file.on('error', () => {}).end(transcript);
    return child;
  }

  async end(): Promise<void> {
    this.child?.kill('SIGKILL');
    await this.closed;
  }

  /** Why the process failed, if it said. */
  get complaint(): string | undefined {
    const said = this.said.trim();
    if (!said.startsWith('bwrap:')) return said || undefined;
    return `It never runs unconfined, and needs bubblewrap 0.8 or later with user namespaces. ${said}`;
  }

  private hear(text: string): void {
    this.said = (this.said + text).slice(0, 1000);
  }
}

let libraries: string[] | undefined;

function librariesOf(program: string): string[] {
  libraries ??= [
    ...execFileSync('ldd', [program], { encoding: 'utf8', env: { PATH: process.env.PATH } }).matchAll(
      /(\/\S+) \(0x/g,
    ),
  ].map(([, path = '']) => path);
  return libraries;
}
