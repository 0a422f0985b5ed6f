import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { rotateMasterKey } from '../catalog/vaults/master-key.js';
import { defaultWorkspace } from '../catalog/workspaces.js';
import { liveNodes } from '../cluster/membership.js';
import { masterKey, type Settings } from '../config/settings.js';
import { DATA, lockDataDir } from '../store/data-dir.js';
import type { Database } from '../store/database.js';
import { openSqlite } from '../store/sqlite.js';
import { count } from './client/format.js';
import { EXIT, Failure } from './exit.js';
import { type Flags, secretFromVariable, settingsFromFlags } from './settings.js';

export async function rotateMaster(flags: Flags): Promise<void> {
  const settings = settingsFromFlags(flags);
  const { dataDir, databaseUrl } = settings;
  const given = masterKey.optional().safeParse(secretFromVariable('CUTTLE_NEW_MASTER_KEY'));
  if (!given.success)
    throw new Failure(`CUTTLE_NEW_MASTER_KEY ${given.error.issues[0]?.message}.`, EXIT.usage);

  const rotate = async (database: Database): Promise<number> =>
    rotateMasterKey({ ...settings, database, workspaceId: await defaultWorkspace(database) }, given.data);
  const secrets = await (databaseUrl ? inCluster(databaseUrl, settings, rotate) : inFolder(dataDir, rotate));
  const where =
    settings.masterKey === undefined
      ? `It is saved in ${join(dataDir, DATA.masterKey)}.`
      : 'Set CUTTLE_MASTER_KEY to it, or put it in the file that CUTTLE_MASTER_KEY_FILE names.';
  console.log(
    `Encrypted ${count(secrets, 'secret')} with the new master key. ${where} Earlier backups still need the old one.`,
  );
}

type Rotate = (database: Database) => Promise<number>;

async function inFolder(dataDir: string, rotate: Rotate): Promise<number> {
  if (!existsSync(join(dataDir, DATA.database)))
    throw new Error(`${dataDir} holds no data. Set CUTTLE_DATA_DIR.`);
  const unlock = lockDataDir(dataDir);
  const database = await openSqlite(join(dataDir, DATA.database));
  return rotate(database).finally(() => database.close().then(unlock));
}

async function inCluster(url: string, settings: Settings, rotate: Rotate): Promise<number> {
  if (settings.masterKey === undefined)
    throw new Failure(
      "Give the cluster's key in CUTTLE_MASTER_KEY, and its successor in CUTTLE_NEW_MASTER_KEY.",
      EXIT.usage,
    );
  const database = await (await import('../store/postgres.js')).openPostgres(url);
  try {
    if (!(await database.read.selectFrom('secrets').select('id').limit(1).executeTakeFirst()))
      throw new Error('The database holds no secrets. Check CUTTLE_DATABASE_URL.');
    if (await hasLiveNode(database))
      throw new Error('A node of this cluster is running. Stop them all, and run this again.');
    return await rotate(database);
  } finally {
    await database.close();
  }
}

async function hasLiveNode({ read }: Database): Promise<boolean> {
  return (await liveNodes(read).select('id').executeTakeFirst()) !== undefined;
}
