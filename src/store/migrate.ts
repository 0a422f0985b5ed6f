import type { Sql } from './database.js';
import { initial } from './migrations/001/index.js';
import { second } from './migrations/002/index.js';

const MIGRATIONS = [initial, second];

type Versions = { format_versions: { version: number } };

/** Brings the schema up to date. The caller's transaction makes that all or nothing. */
export async function migrate(sql: Sql): Promise<void> {
  const versions = sql.withTables<Versions>();
  await sql.schema
    .createTable('format_versions')
    .ifNotExists()
    .addColumn('version', 'integer', (column) => column.primaryKey())
    .execute();
  const applied = (await versions.selectFrom('format_versions').select('version').execute()).length;
  checkFormat(applied);
  for (const [index, migration] of MIGRATIONS.entries()) {
    if (index < applied) continue;
    await migration(sql);
    await versions
      .insertInto('format_versions')
      .values({ version: index + 1 })
      .execute();
  }
}

/** Makes nodes take turns, until the commit, at something that has no row of its own to lock yet. */
export async function lockInstallation(sql: Sql): Promise<void> {
  const versions = sql.withTables<Versions>();
  await versions.updateTable('format_versions').set({ version: 1 }).where('version', '=', 1).execute();
}

export function checkFormat(version: number): void {
  if (version <= MIGRATIONS.length) return;
  throw new Error(
    `The data is in format ${version}, and this version of Cuttle knows formats up to ${MIGRATIONS.length}. ` +
      'Nothing was changed. Upgrade Cuttle to open it.',
  );
}
