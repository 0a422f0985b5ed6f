import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import xterm from '@xterm/headless';
import { expect, onTestFinished } from 'vitest';
import { ROOT } from '../support/server.js';

type Env = Record<string, string | undefined>;

export function newFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-cli-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A step that stops after its first piece, until it is let go. */
export function held(...text: string[]) {
  let release: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  onTestFinished(() => release());
  return { step: { text, midStream: () => released }, release };
}

/** A running `cuttle`, with only this environment. With `inTerminal` it has a real pty, and all its output is `stdout`. */
export class Command {
  readonly process: ChildProcessWithoutNullStreams;
  readonly exited: Promise<number | null>;
  stdout = '';
  stderr = '';
  private seen = 0;

  constructor(
    args: string[],
    { env = {} as Env, inTerminal = false, cwd = newFolder() } = {},
    readonly folder = cwd,
  ) {
    const words = [process.execPath, join(ROOT, 'dist/cli.js'), ...args];
    const line = `exec ${words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ')}`;
    const [program, ...rest] = inTerminal ? ['script', '-qefc', line, '/dev/null'] : words;
    this.process = spawn(program, rest, {
      cwd,
      env: { PATH: process.env.PATH, HOME: cwd, TERM: 'xterm', ...env },
    });
    for (const name of ['stdout', 'stderr'] as const)
      this.process[name].setEncoding('utf8').on('data', (text) => {
        this[name] += text;
      });
    this.exited = once(this.process, 'close').then(([code]) => code);
    onTestFinished(async () => {
      this.process.kill();
      await this.exited;
    });
  }

  /** Waits for this to be printed, after whatever was last waited for. */
  async shows(text: string): Promise<void> {
    await expect.poll(() => this.stdout.slice(this.seen)).toContain(text);
    this.seen = this.stdout.indexOf(text, this.seen) + text.length;
  }

  async type(prompt: string, keys: string): Promise<void> {
    await this.shows(prompt);
    this.press(keys);
  }

  press(keys: string): void {
    this.process.stdin.write(keys);
  }

  /** What a terminal of 80 by 24 has made of the output, with the lines that have scrolled off it. */
  async screen(): Promise<string> {
    const terminal = new xterm.Terminal({ cols: 80, rows: 24, allowProposedApi: true });
    await new Promise<void>((written) => terminal.write(this.stdout, written));
    const { active } = terminal.buffer;
    const rows = Array.from({ length: active.length }, (_, row) =>
      active.getLine(row).translateToString().trimEnd(),
    );
    terminal.dispose();
    return rows.join('\n').trimEnd();
  }

  async screenMatches(pattern: RegExp): Promise<void> {
    await expect.poll(() => this.screen()).toMatch(pattern);
  }

  get lines() {
    return this.stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
  }
}
