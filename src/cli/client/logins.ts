// What `cuttle login` saves: a key for each server, which is sent to no other.

import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import envPaths from 'env-paths';
import * as z from 'zod';
import { codeOf } from '../../wire/errors.js';
import { EXIT, Failure } from '../exit.js';

const saved = z.object({
  /** The server that commands go to when the environment names none. */
  current: z.string().optional(),
  /** By the server's URL. */
  keys: z.record(z.string(), z.string()),
});

type Logins = z.output<typeof saved>;

const pathOfLogins = (): string => join(envPaths('cuttle', { suffix: '' }).config, 'logins.json');

export function readLogins(): Logins {
  try {
    return saved.parse(JSON.parse(readFileSync(pathOfLogins(), 'utf8')));
  } catch (error) {
    // A service's user may have no home that it can enter.
    if (['ENOENT', 'ENOTDIR', 'EACCES'].includes(codeOf(error) ?? '')) return { keys: {} };
    throw new Failure(`${pathOfLogins()} is damaged. Delete it, and run \`cuttle login\` again.`, EXIT.usage);
  }
}

export function saveLogin(url: string, key: string, { isCurrent }: { isCurrent: boolean }): void {
  const { current, keys } = readLogins();
  write({ current: isCurrent ? url : current, keys: { ...keys, [url]: key } });
}

export function forgetLogin(url: string): void {
  const { current, keys } = readLogins();
  delete keys[url];
  write({ current: current === url ? undefined : current, keys });
}

function write(logins: Logins): void {
  const [path, draft] = [pathOfLogins(), `${pathOfLogins()}.${process.pid}`];
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(draft, JSON.stringify(logins), { mode: 0o600 });
  renameSync(draft, path);
}
