import { resolve } from 'node:path';
import * as backups from '../store/backup.js';
import { findDamageIn, requireWhole } from './doctor/verify.js';
import { EXIT, exitOnSignals, Failure } from './exit.js';
import { type Flags, settingsFromFlags } from './settings.js';
import { markTemporary } from './temporary.js';

export async function backup(folder: string, flags: Flags, allowDamage?: boolean): Promise<void> {
  exitOnSignals();
  const dataDir = embeddedDataDir(flags);
  await backups.backUp(dataDir, resolve(folder), { markTemporary, verify: verifier(allowDamage) });
  console.log(
    `Backed up ${dataDir} to ${resolve(folder)}. It holds your sessions and keys, so keep it private.`,
  );
}

export async function restore(folder: string, flags: Flags, allowDamage?: boolean): Promise<void> {
  exitOnSignals();
  const dataDir = embeddedDataDir(flags);
  await backups.restore(resolve(folder), dataDir, { markTemporary, verify: verifier(allowDamage) });
  console.log(`Restored ${resolve(folder)} to ${dataDir}.`);
}

function verifier(allowDamage: boolean | undefined): (copy: string) => Promise<void> {
  return async (copy) => requireWhole(await findDamageIn(copy), allowDamage);
}

function embeddedDataDir(flags: Flags): string {
  const { dataDir, databaseUrl } = settingsFromFlags(flags);
  if (databaseUrl === undefined) return dataDir;
  throw new Failure(
    'CUTTLE_DATABASE_URL is set, and this command is for a data folder. For a cluster, use pg_dump and pg_restore, ' +
      'with a copy of the blobs and the master key: docs/reference/server/storage.md has the steps. ' +
      'To move a backup into a cluster, restore it with that variable unset, and run `cuttle migrate`.',
    EXIT.usage,
  );
}
