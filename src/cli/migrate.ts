// Moves an embedded installation into a cluster. What must differ there is changed in a draft of the database,
// so the copy is exact and can be checked, and the original stays as a server would want it.

import { existsSync, realpathSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import Sqlite from 'better-sqlite3';
import { sql as raw } from 'kysely';
import { Cipher } from '../base/cipher.js';
import { newKey } from '../catalog/keys.js';
import { unlock } from '../catalog/vaults/master-key.js';
import { defaultWorkspace } from '../catalog/workspaces.js';
import { readConfig } from '../config/config.js';
import type { Settings } from '../config/settings.js';
import { saveUnattendedSandboxes } from '../hands/checkpoint/unattended-sandboxes.js';
import { openProvider } from '../hands/sandbox/open-provider.js';
import { inBatches } from '../store/batches.js';
import { FolderBlobs } from '../store/blobs.js';
import { copyPacks } from '../store/copy-packs.js';
import { checkEmpty, copyTables } from '../store/copy-tables.js';
import { DATA, lockDataDir, savedSecret } from '../store/data-dir.js';
import type { Database } from '../store/database.js';
import { openBlobs } from '../store/open-blobs.js';
import { openPostgres } from '../store/postgres.js';
import { openSqlite, queriesOn } from '../store/sqlite.js';
import { messageOf } from '../wire/errors.js';
import { findDamage, requireWhole } from './doctor/verify.js';
import { EXIT, Failure } from './exit.js';
import { asUsageError, type Flags, settingsFromFlags } from './settings.js';
import { markTemporary } from './temporary.js';

const PROGRESS_EVERY_MS = 2000;

type OnClose = (closer: () => unknown) => void;
type Move = Settings & { databaseUrl: string; blobUrl: string; allowDamage: boolean | undefined };

export async function migrate(flags: Flags, allowDamage?: boolean): Promise<void> {
  const { databaseUrl, blobUrl, ...settings } = settingsFromFlags(flags);
  const { dataDir } = settings;
  if (!databaseUrl || !blobUrl)
    throw new Failure(
      "Set CUTTLE_DATABASE_URL and CUTTLE_BLOB_URL to the cluster's database and blobs.",
      EXIT.usage,
    );
  if (!existsSync(join(dataDir, DATA.database)))
    throw new Error(`${dataDir} holds no data. Set CUTTLE_DATA_DIR.`);

  const closers: (() => unknown)[] = [];
  try {
    await move({ ...settings, databaseUrl, blobUrl, allowDamage }, (closer) => closers.push(closer));
  } finally {
    for (const closer of closers.reverse()) await closer();
  }
}

async function move(settings: Move, onClose: OnClose): Promise<void> {
  const { dataDir, databaseUrl, blobUrl } = settings;
  const config = await asUsageError(() => readConfig(settings.config));
  onClose(lockDataDir(dataDir));
  const source = await openSqlite(join(dataDir, DATA.database));
  onClose(() => source.close());
  const reading = (path: string): Sqlite.Database => {
    const connection = new Sqlite(path, { readonly: true });
    onClose(() => connection.close());
    return connection;
  };
  const original = reading(join(dataDir, DATA.database));
  const target = await openPostgres(databaseUrl).catch((error: unknown) => {
    throw new Error(`CUTTLE_DATABASE_URL: ${messageOf(error)}`);
  });
  onClose(() => target.close());
  await checkEmpty(original, target.read);
  const blobs = { from: new FolderBlobs(join(dataDir, DATA.blobs)), to: await openBlobs(blobUrl) };
  if (
    blobUrl.startsWith('file:') &&
    realpathSync(fileURLToPath(blobUrl)) === join(realpathSync(dataDir), DATA.blobs)
  )
    throw new Failure(
      "CUTTLE_BLOB_URL names the data folder's own blobs. The cluster needs a folder of its own.",
      EXIT.usage,
    );

  const { saved, stopped } = await saveUnattendedSandboxes({
    database: source,
    blobs: blobs.from,
    config,
    openProvider: () => openProvider(settings, config),
  });
  console.error(`running sandboxes: ${saved.length} saved`);
  for (const hand of stopped)
    console.error(`The sandbox of ${hand} had stopped. It goes on from its last checkpoint.`);

  const folder = join(dataDir, 'migrating');
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { mode: 0o700 });
  onClose(markTemporary(folder));
  original.prepare('vacuum into ?').run(join(folder, DATA.database));
  const editing = await openSqlite(join(folder, DATA.database));
  const keyAdvice = await forgetMachine(editing, saved)
    .then(() => carryKeys(editing, settings))
    .finally(() => editing.close());

  // The rows go last and at once, so a move that is cut short leaves the database empty.
  const draft = reading(join(folder, DATA.database));
  const progress = progressPrinter();
  const packs = await copyPacks(draft, blobs, (done, total) => progress('blobs', done, total));
  requireWhole(await findDamage(queriesOn(draft), blobs.to), settings.allowDamage);
  const rows = await copyTables(draft, target, progress);
  console.log(`Copied and verified ${rows} rows and ${packs} blobs. Next:

1. Start the nodes with the same CUTTLE_DATABASE_URL and CUTTLE_BLOB_URL, and your model key and config file.
2. ${keyAdvice}
3. Point clients at the cluster. Every API key still works, and so does the admin key.

${dataDir} is still whole. Do not serve from it as well: both would go on with the same sessions.`);
}

/** Nodes and sandboxes stay behind. A hand whose sandbox was just saved has lost no file. */
function forgetMachine(draft: Database, savedHands: string[]): Promise<void> {
  return draft.write(async (sql) => {
    await sql.updateTable('hands').set({ node: null, sandbox_id: null }).execute();
    for (const batch of inBatches(savedHands))
      await sql
        .updateTable('hands')
        .set({ saved_generation: raw.ref('generation') })
        .where('id', 'in', batch)
        .execute();
    await sql.deleteFrom('nodes').execute();
  });
}

/** Stores the admin key, and seals the secrets with the cluster's master key. Says which that is. */
async function carryKeys(database: Database, { dataDir, apiKey, masterKey }: Settings): Promise<string> {
  const [adminFile, masterFile] = [join(dataDir, DATA.apiKey), join(dataDir, DATA.masterKey)];
  const place = { database, dataDir, workspaceId: await defaultWorkspace(database) };
  const { secrets } = await unlock({ ...place, masterKey }).catch((error: unknown) =>
    existsSync(masterFile) ? unlock(place) : Promise.reject(error),
  );
  const adminKey = apiKey ?? (existsSync(adminFile) ? savedSecret(adminFile, newKey) : undefined);
  const ref = { workspaceId: place.workspaceId, ownerId: place.workspaceId, id: 'admin_key' };
  if (adminKey) await database.write((sql) => secrets.put(sql, ref, adminKey));
  if (masterKey) await secrets.reseal(new Cipher(masterKey));

  const master = masterKey
    ? 'the CUTTLE_MASTER_KEY that this command was given'
    : `the key in ${masterFile} as CUTTLE_MASTER_KEY`;
  return `Give them ${master}${adminKey ? '' : ', and the CUTTLE_API_KEY that the server had'}.`;
}

function progressPrinter(): (what: string, done: number, total: number) => void {
  let last = performance.now();
  return (what, done, total) => {
    if (done < total && performance.now() - last < PROGRESS_EVERY_MS) return;
    last = performance.now();
    console.error(`${what}: ${done} of ${total}`);
  };
}
