// The user's own git, run so that it reaches no network and starts none of a repository's programs.
// Its input and output are bytes, one to a character, since a name need not be UTF-8.

import { execFile } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EXIT, Failure } from '../exit.js';
import { markTemporary } from '../temporary.js';

const SETTINGS = ['-c', 'core.fsmonitor=false', '-c', 'protocol.allow=never'];
/** As a hook has them. They would lead git to another repository. */
const PLACES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX|\w+_PATHSPECS)$/;

export interface GitOptions {
  input?: string;
  env?: Record<string, string>;
  /** Whether an exit code above 0 is an answer, and not a failure. */
  accepts?(code: number): boolean;
  signal?: AbortSignal;
}

export type Git = (args: string[], options?: GitOptions) => Promise<string>;

/** For the commands that exit with 1 when they find nothing. */
export const OR_NOTHING: GitOptions = { accepts: (code) => code === 1 };

export function gitIn(cwd: string, always: Record<string, string> = {}): Git {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !PLACES.test(name)));
  return (args, { input = '', env, accepts, signal } = {}) =>
    new Promise((resolve, reject) => {
      const child = execFile(
        'git',
        [...SETTINGS, ...args],
        {
          cwd,
          signal,
          env: { ...inherited, LC_ALL: 'C', ...always, ...env },
          encoding: 'latin1',
          maxBuffer: Infinity,
        },
        (error, stdout, stderr) => {
          if (!error || (typeof error.code === 'number' && accepts?.(error.code))) resolve(stdout);
          else if (error.code === 'ENOENT') reject(new Failure('--dir needs git. Install it.', EXIT.usage));
          else
            reject(new Failure(`git ${args[0]} failed in ${cwd}: ${asText(stderr).trim() || error.message}`));
        },
      );
      child.stdin?.on('error', () => {}).end(input, 'latin1');
    });
}

/** What git printed, with this after each item. */
export function itemsOf(output: string, end = '\0'): string[] {
  return output.split(end).slice(0, -1);
}

export function asText(bytes: string): string {
  return Buffer.from(bytes, 'latin1').toString();
}

export function asBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

let scratch: string | undefined;

/** A private folder, which goes when the command ends. */
export function newScratchFolder(): string {
  if (scratch === undefined) {
    scratch = mkdtempSync(join(tmpdir(), 'cuttle-folder-'));
    markTemporary(scratch);
  }
  return mkdtempSync(join(scratch, 'part-'));
}
