import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Cipher, newCipherKey } from '../../base/cipher.js';
import { syncPath } from '../../store/blobs.js';
import { DATA, savedSecret } from '../../store/data-dir.js';
import type { Database } from '../../store/database.js';
import { Secrets, WrongKeyError } from './secrets.js';

type KeySource = { database: Database; workspaceId: string } & (
  | { masterKey: string }
  /** A key that is not given is the one saved in the data folder. */
  | { masterKey?: string; dataDir: string }
);

export interface Unlocked {
  secrets: Secrets;
  /** For tokens, placeholders and receipts. Its key is itself a secret, so it outlasts a change of the master key. */
  cipher: Cipher;
}

/** Throws if the master key is not the one that the secrets were sealed with. */
export async function unlock(place: KeySource): Promise<Unlocked> {
  const dataDir = folderOfKey(place);
  const unlocked = dataDir ? await trySavedKey(place, dataDir) : await tryKey(place, place.masterKey);
  if (unlocked) return unlocked;
  const source = dataDir
    ? `The master key in ${join(dataDir, DATA.masterKey)} is missing or`
    : 'CUTTLE_MASTER_KEY is';
  throw new Error(
    `${source} not the key that this data was encrypted with. Set CUTTLE_MASTER_KEY to that key.`,
  );
}

/** Encrypts every secret afresh: with `given`, or else with a new key that is saved in place of the old. */
export async function rotateMasterKey(place: KeySource, given: string | undefined): Promise<number> {
  const { secrets } = await unlock(place);
  const dataDir = folderOfKey(place);
  if (dataDir === undefined) {
    if (given === undefined)
      throw new Error('CUTTLE_MASTER_KEY is set, so give its successor in CUTTLE_NEW_MASTER_KEY.');
    return secrets.reseal(new Cipher(given));
  }
  // The new key is on disk before anything is sealed with it, so at every moment one of the two files works.
  const saved = join(dataDir, DATA.masterKey);
  await rm(`${saved}.next`, { force: true });
  const next = savedSecret(`${saved}.next`, () => given ?? newCipherKey());
  await syncPath(dataDir);
  const count = await secrets.reseal(new Cipher(next));
  await rename(`${saved}.next`, saved);
  await syncPath(dataDir);
  return count;
}

function folderOfKey(place: KeySource): string | undefined {
  return place.masterKey === undefined && 'dataDir' in place ? place.dataDir : undefined;
}

async function trySavedKey(place: KeySource, dataDir: string): Promise<Unlocked | undefined> {
  const saved = join(dataDir, DATA.masterKey);
  const isNew = !(await place.database.read.selectFrom('secrets').select('id').limit(1).executeTakeFirst());
  const key = isNew || existsSync(saved) ? savedSecret(saved, newCipherKey) : undefined;
  if (isNew) await syncPath(dataDir);
  const unlocked = await tryKey(place, key);

  // A rotation may have been cut short after its commit.
  const next = `${saved}.next`;
  if (unlocked || !existsSync(next)) return unlocked;
  const finished = await tryKey(place, savedSecret(next, newCipherKey));
  if (finished) await rename(next, saved);
  return finished;
}

async function tryKey(
  { database, workspaceId }: KeySource,
  key: string | undefined,
): Promise<Unlocked | undefined> {
  if (key === undefined) return undefined;
  const secrets = new Secrets(database, new Cipher(key));
  try {
    return {
      secrets,
      cipher: new Cipher(await secrets.ensure({ workspaceId, id: 'server_key' }, newCipherKey)),
    };
  } catch (error) {
    if (error instanceof WrongKeyError) return undefined;
    throw error;
  }
}
