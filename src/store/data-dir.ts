import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { messageOf } from '../wire/errors.js';

/** What a data folder holds. */
export const DATA = {
  database: 'cuttle.db',
  address: 'address',
  log: 'server.log',
  blobs: 'blobs',
  apiKey: 'api-key',
  clusterApiKey: 'cluster-api-key',
  nodeId: 'node-id',
  masterKey: 'master-key',
  /** What holds the running server's sandboxes to their limits. */
  limits: 'limits.json',
  sandboxes: 'sandboxes',
  /** The files of sandboxes that were reaped. */
  kept: 'kept',
  layers: 'layers',
};

export class DataDirInUseError extends Error {}

/**
 * Makes the data folder, private, and keeps every other server out of it. The lock is the
 * kernel's, so it goes with the process however that ends. Returns the way to let go.
 */
export function lockDataDir(dataDir: string): () => void {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    chmodSync(dataDir, 0o700);
  } catch (error) {
    throw new Error(`CUTTLE_DATA_DIR must be a folder that this user owns or can make: ${messageOf(error)}`);
  }
  // It waits only for a command that is asking `isLocked`.
  const lock = new Sqlite(join(dataDir, 'lock'), { timeout: 100 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (!(error instanceof Sqlite.SqliteError && error.code === 'SQLITE_BUSY')) throw error;
    throw new DataDirInUseError(
      `Another Cuttle server is using ${dataDir}. Stop it, or set CUTTLE_DATA_DIR to another folder.`,
    );
  }
  rmSync(join(dataDir, DATA.address), { force: true });
  return () => lock.close();
}

export function isLocked(dataDir: string): boolean {
  if (!existsSync(join(dataDir, 'lock'))) return false;
  const lock = new Sqlite(join(dataDir, 'lock'), { timeout: 0, readonly: true });
  try {
    lock.pragma('schema_version');
    return false;
  } catch (error) {
    if (error instanceof Sqlite.SqliteError && error.code === 'SQLITE_BUSY') return true;
    throw error;
  } finally {
    lock.close();
  }
}

/** The secret saved at `path`, made on first use. */
export function savedSecret(path: string, make: () => string): string {
  if (!existsSync(path)) {
    writeFileSync(`${path}.new`, `${make()}\n`, { mode: 0o600, flush: true });
    renameSync(`${path}.new`, path);
  }
  const secret = readFileSync(path, 'utf8').trim();
  if (secret === '')
    throw new Error(`${path} is empty. Put the key back, or delete the file to get a new one.`);
  return secret;
}
