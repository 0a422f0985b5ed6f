// The server sends its own ripgrep before a sandbox's first search, so searches are the same on every system and provider.

import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { spawnAsAgent } from '../agent-process.js';
import { LineSplitter } from './lines.js';
import { attempt } from './places.js';

export const MAX_LINE_BYTES = 16 * 2 ** 20;
const MAX_COMPLAINT_CHARACTERS = 1000;

/** An open file that has no name, so that no clean-up removes it and no checkpoint holds it. */
let program: number | undefined;

export function hasRipgrep(): boolean {
  return program !== undefined;
}

/** If there is no room for it, it is read to its end and dropped. */
export async function receiveRipgrep(chunks: AsyncIterable<Buffer>): Promise<{ hasRipgrep: boolean }> {
  const path = `/tmp/${randomUUID()}`;
  const draft = attempt(() => fs.openSync(path, 'wx'));
  attempt(() => fs.unlinkSync(path));
  let isWhole = draft !== undefined;
  const keep = (chunk: Buffer): boolean => {
    if (draft !== undefined) fs.writeFileSync(draft, chunk);
    return true;
  };
  try {
    for await (const chunk of chunks) isWhole &&= attempt(() => keep(chunk)) ?? false;
    if (draft !== undefined && isWhole) {
      fs.fchmodSync(draft, 0o555);
      // A file cannot be run while it is open for writing.
      program ??= fs.openSync(`/proc/self/fd/${draft}`, 'r');
    }
  } finally {
    if (draft !== undefined) fs.closeSync(draft);
  }
  return { hasRipgrep: hasRipgrep() };
}

export interface RipgrepRun {
  args: string[];
  separator?: number;
  /** Is given each line of the output, and says whether it wants more. */
  take(line: Buffer): boolean;
  ms: number;
  signal: AbortSignal;
}

/** Runs it as the agent, so it sees just what the agent's shell does. */
export async function runRipgrep(run: RipgrepRun): Promise<{ isLate: boolean; complaints: string }> {
  const { args, separator, take, ms, signal } = run;
  if (program === undefined)
    throw new Error('ripgrep could not be put in /tmp. It needs 6 MB there, and an x64 or arm64 processor.');
  signal.throwIfAborted();
  const child = spawnAsAgent(
    ['/proc/self/fd/3', '--no-config', ...args],
    ['ignore', 'pipe', 'pipe', program],
  );
  let [isStopped, isLate, complaints] = [false, false, ''];
  const stop = (): void => {
    isStopped = true;
    attempt(() => child.pid && process.kill(-child.pid, 'SIGKILL'));
  };
  const timer = setTimeout(() => {
    isLate = !isStopped;
    stop();
  }, ms);
  signal.addEventListener('abort', stop);
  const splitter = new LineSplitter({ maxBytes: MAX_LINE_BYTES, separator });
  child.stdout?.on('data', (chunk: Buffer) => {
    for (const { bytes } of splitter.linesIn(chunk)) if (!isStopped && !take(bytes)) stop();
  });
  child.stderr?.on('data', (chunk: Buffer) => {
    complaints = (complaints + chunk).slice(0, MAX_COMPLAINT_CHARACTERS);
  });
  try {
    const code = await new Promise<number | null>((ended, failed) =>
      child.on('close', ended).on('error', failed),
    );
    signal.throwIfAborted();
    // It ends with 1 if it found nothing, and with 2 if it has complaints.
    const isOwnEnding = code === 0 || code === 2 || (code === 1 && complaints === '');
    if (!isStopped && !isOwnEnding)
      throw new Error(
        `ripgrep did not finish. ${complaints.trim() || 'It was killed, perhaps for want of memory.'}`,
      );
    return { isLate, complaints: complaints.trim() };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', stop);
  }
}
