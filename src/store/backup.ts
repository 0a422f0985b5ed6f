// A backup is a folder with the database as of one moment, the blobs that it names, and the saved keys.

import { existsSync, mkdtempSync, renameSync } from 'node:fs';
import { copyFile, mkdir, readdir, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { messageOf } from '../wire/errors.js';
import { syncPath } from './blobs.js';
import { blobsNamedIn } from './copy-packs.js';
import { DATA, lockDataDir } from './data-dir.js';
import { checkFormat } from './migrate.js';

const ATTEMPTS = 3;

interface Copying {
  /** Is given the folder in which the copy is made, and gives the way to remove it. */
  markTemporary(folder: string): () => void;
  /** Looks at a copy before it is put in place, and throws if it must not be. */
  verify(folder: string): Promise<void>;
}

/** The server collected a blob between the snapshot and its copying. */
class OvertakenError extends Error {}

/** Safe while a server runs on the data. The backup appears whole or not at all. */
export async function backUp(
  dataDir: string,
  target: string,
  { markTemporary, verify }: Copying,
): Promise<void> {
  if (!existsSync(join(dataDir, DATA.database)))
    throw new Error(`${dataDir} holds no data. Set CUTTLE_DATA_DIR.`);
  if (existsSync(target)) throw new Error(`${target} exists. Name a folder that does not.`);
  await mkdir(dirname(target), { recursive: true });
  for (let attempt = 1; ; attempt++) {
    const partial = mkdtempSync(`${target}.part-`);
    const removePartial = markTemporary(partial);
    try {
      await copyData(dataDir, partial);
      await verify(partial);
      // Synchronous, so that no signal has it emptied while it moves.
      renameSync(partial, target);
      return await syncPath(dirname(target));
    } catch (error) {
      removePartial();
      if (attempt === ATTEMPTS || !(error instanceof OvertakenError)) throw error;
    }
  }
}

/** Fills a data folder that has no database. It never replaces one. */
export async function restore(
  backup: string,
  dataDir: string,
  { markTemporary, verify }: Copying,
): Promise<void> {
  if (!existsSync(join(backup, DATA.database)))
    throw new Error(`${backup} is not a backup: it has no ${DATA.database}.`);
  const unlock = lockDataDir(dataDir);
  const partial = mkdtempSync(join(dataDir, 'restoring-'));
  const removePartial = markTemporary(partial);
  try {
    if ((await readdir(dataDir)).some((name) => name.startsWith(DATA.database))) {
      throw new Error(`${dataDir} already holds data. Move it away, or set CUTTLE_DATA_DIR to a new folder.`);
    }
    await copyData(backup, partial)
      .then(() => verify(partial))
      .catch((error: unknown) => {
        throw new Error(`${backup} cannot be restored: ${messageOf(error)}`);
      });
    // The database goes last, so a restore that is cut short can be run again.
    await mkdir(join(dataDir, DATA.blobs), { recursive: true, mode: 0o700 });
    const others = (await readdir(partial, { recursive: true })).filter(
      (name) => name !== DATA.database && name !== DATA.blobs,
    );
    for (const name of [...others, DATA.database]) await rename(join(partial, name), join(dataDir, name));
    await syncPath(join(dataDir, DATA.blobs));
    await syncPath(dataDir);
  } finally {
    removePartial();
    unlock();
  }
}

async function copyData(from: string, to: string): Promise<void> {
  const snapshot = join(to, DATA.database);
  reading(join(from, DATA.database), (database) => {
    checkFormat(Number(database.prepare('select count(*) from format_versions').pluck().get()));
    database.prepare('vacuum into ?').run(snapshot);
  });
  const blobs = reading(snapshot, blobsNamedIn);

  await mkdir(join(to, DATA.blobs), { mode: 0o700 });
  const copy = async (name: string): Promise<void> => {
    await copyFile(join(from, name), join(to, name));
    await syncPath(join(to, name));
  };
  const missing: string[] = [];
  for (const { name } of blobs) {
    await copy(join(DATA.blobs, name)).catch((error: NodeJS.ErrnoException) =>
      error.code === 'ENOENT' ? missing.push(name) : Promise.reject(error),
    );
  }
  if (missing.length > 0) {
    // One that is still named is damage, which verifying finds.
    const named = new Set(reading(join(from, DATA.database), blobsNamedIn).map(({ name }) => name));
    if (missing.some((name) => !named.has(name)))
      throw new OvertakenError('The server collected files while they were being copied. Try again.');
  }
  for (const key of [DATA.apiKey, DATA.masterKey]) if (existsSync(join(from, key))) await copy(key);
  for (const path of [snapshot, join(to, DATA.blobs), to]) await syncPath(path);
}

function reading<Result>(path: string, read: (database: Sqlite.Database) => Result): Result {
  const database = new Sqlite(path, { readonly: true });
  try {
    return read(database);
  } finally {
    database.close();
  }
}
