// How commands find the server of a data folder, whatever its port.

import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DATA, isLocked } from '../store/data-dir.js';
import { codeOf } from '../wire/errors.js';

export interface ServerAddress {
  url: string;
  /** Absent if its key was given as a setting. */
  keyFile?: string;
  /** Whether it ends with the command that started it. */
  isTemporary: boolean;
}

/** For the holder of the folder's lock. Gives the way to take the address back. */
export function publishAddress(dataDir: string, address: ServerAddress): () => void {
  const path = join(dataDir, DATA.address);
  writeFileSync(`${path}.new`, JSON.stringify(address), { mode: 0o600 });
  renameSync(`${path}.new`, path);
  return () => rmSync(path, { force: true });
}

/** A server that was killed leaves its address behind, and anyone may have its port by now. So the lock is asked too. */
export function addressIn(dataDir: string): ServerAddress | undefined {
  const path = join(dataDir, DATA.address);
  try {
    return existsSync(path) && isLocked(dataDir) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
