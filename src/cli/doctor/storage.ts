// These checks change no data and take no lock, so a server may be running.

import { accessSync, constants, existsSync, readFileSync, statfsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sql } from 'kysely';
import { Cipher } from '../../base/cipher.js';
import { canOpenSecrets } from '../../catalog/vaults/secrets.js';
import type { ClusterSettings, Settings } from '../../config/settings.js';
import { DATA } from '../../store/data-dir.js';
import type { Sql } from '../../store/database.js';
import { checkFormat } from '../../store/migrate.js';
import { openBlobs } from '../../store/open-blobs.js';
import { queriesOn } from '../../store/sqlite.js';
import { messageOf } from '../../wire/errors.js';
import { bytes } from '../client/format.js';
import { type Check, CheckFailure, check } from './check.js';
import { findDamage, findDamageIn } from './verify.js';

const LEAST_FREE_BYTES = 100 * 2 ** 20;
const RESTORE =
  'Move the data folder aside, and fill a new one with `cuttle restore`: see docs/reference/server/storage.md.';

export function checkFolder({ dataDir }: Settings): Promise<Check> {
  const fix = 'Set CUTTLE_DATA_DIR to a folder that this user owns or can make.';
  return check('data folder', fix, async () => {
    let nearest = dataDir;
    while (!existsSync(nearest)) nearest = dirname(nearest);
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
    accessSync(nearest, constants.R_OK | constants.W_OK | constants.X_OK);
    const { bavail, bsize } = statfsSync(nearest);
    const free = `${bytes(bavail * bsize)} free`;
    if (bavail * bsize < LEAST_FREE_BYTES)
      throw new CheckFailure(
        `${dataDir} has only ${free}`,
        'Make room on its disk, or move it to a larger one.',
      );
    return `${dataDir}${nearest === dataDir ? '' : ', to be made at the first start'} (${free})`;
  });
}

export function checkSqlite({ dataDir, masterKey }: Settings): Promise<Check> {
  const [path, keyFile] = [join(dataDir, DATA.database), join(dataDir, DATA.masterKey)];
  return check('database', RESTORE, async () => {
    const isNew = !existsSync(path);
    const connection = openReadOnly(isNew ? undefined : path);
    try {
      const verdict = connection.pragma('quick_check(1)', { simple: true });
      if (verdict !== 'ok') throw new Error(`${path} is damaged: ${verdict}`);
      if (isNew) return 'SQLite works, and the first start will make the database';
      // A rotation that was cut short leaves the right key in the second file.
      const saved = [keyFile, `${keyFile}.next`].filter(existsSync);
      const keys = masterKey ? [masterKey] : saved.map((file) => readFileSync(file, 'utf8').trim());
      await checkContents(queriesOn(connection), keys);
      return `SQLite finds ${DATA.database} intact, and the master key fits`;
    } finally {
      connection.close();
    }
  });
}

function openReadOnly(path: string | undefined): Sqlite.Database {
  try {
    if (path) accessSync(path, constants.R_OK | constants.W_OK);
    return new Sqlite(path, { readonly: path !== undefined });
  } catch (error) {
    throw new CheckFailure(
      messageOf(error),
      Object(error).syscall
        ? 'Run Cuttle as the user who owns the data folder.'
        : 'Build the driver for this version of Node: npm rebuild better-sqlite3',
    );
  }
}

export function checkPostgres({ databaseUrl }: ClusterSettings, { masterKey }: Settings): Promise<Check> {
  const fix =
    'Check that PostgreSQL is running, and the host, user, password and database in CUTTLE_DATABASE_URL.';
  return check('database', fix, async () => {
    const queries = (await import('../../store/postgres.js')).queriesOn(databaseUrl, { max: 1 });
    try {
      const { rows } = await sql<{ version: string; replica: boolean; allowed: boolean | null }>`
        select current_setting('server_version') as version,
          current_setting('transaction_read_only') = 'on' as replica,
          has_schema_privilege(current_schema(), 'create') as allowed`.execute(queries);
      const [found] = rows;
      if (found?.replica)
        throw new CheckFailure('PostgreSQL takes no writes', 'Point CUTTLE_DATABASE_URL at the primary.');
      if (!found?.allowed)
        throw new CheckFailure(
          'This user may not create tables',
          'Make it the owner: ALTER DATABASE <database> OWNER TO <user>;',
        );
      await checkContents(queries, masterKey === undefined ? undefined : [masterKey]);
      return `PostgreSQL ${found.version} at ${new URL(databaseUrl).host}`;
    } finally {
      await queries.destroy();
    }
  });
}

/** One of `masterKeys` must fit, unless this node is not meant to have any. */
async function checkContents(queries: Sql, masterKeys: string[] | undefined): Promise<void> {
  if (!(await queries.introspection.getTables()).some(({ name }) => name === 'format_versions')) return;
  const { rows } = await sql`select version from format_versions`.execute(queries);
  try {
    checkFormat(rows.length);
  } catch (error) {
    throw new CheckFailure(messageOf(error), 'Upgrade Cuttle.');
  }
  if (
    masterKeys &&
    !(await canOpenSecrets(
      queries,
      masterKeys.map((key) => new Cipher(key)),
    ))
  )
    throw new CheckFailure(
      'The master key is missing, or is not the one that this data was encrypted with',
      'Set CUTTLE_MASTER_KEY to that key.',
    );
}

export function checkBlobs(url: string): Promise<Check> {
  return check(
    'blobs',
    'Correct CUTTLE_BLOB_URL, or the store: see docs/reference/server/storage.md.',
    async () => {
      await openBlobs(url);
      return `${url} stored a blob and gave it back`;
    },
  );
}

export function checkStore({ dataDir }: Settings, cluster: ClusterSettings | undefined): Promise<Check> {
  return check(
    'stored files',
    'See that the database and the blobs can be read, and run this again.',
    async () => {
      if (!cluster && !existsSync(join(dataDir, DATA.database))) return 'Nothing is stored yet';
      const hurt = await (cluster ? findDamageOf(cluster) : findDamageIn(dataDir));
      if (hurt.length === 0) return 'Every checkpoint, upload and skill is whole';
      throw new CheckFailure(
        ['These are damaged:', ...hurt].join('\n'),
        'Put the blobs back from a backup, or store the same bytes again: see docs/reference/server/storage.md.',
      );
    },
  );
}

async function findDamageOf({ databaseUrl, blobUrl }: ClusterSettings): Promise<string[]> {
  if (!blobUrl)
    throw new CheckFailure('This node has no blobs', 'Run this on a node with the role api or hands.');
  const blobs = await openBlobs(blobUrl);
  const queries = (await import('../../store/postgres.js')).queriesOn(databaseUrl, { max: 1 });
  try {
    const tables = await queries.introspection.getTables();
    return tables.some(({ name }) => name === 'format_versions') ? await findDamage(queries, blobs) : [];
  } finally {
    await queries.destroy();
  }
}
