// How much each workspace stores. Tables are added up a few thousand rows at a time, so other requests get in between.

import { sql as raw, type SelectQueryBuilder } from 'kysely';
import { pace } from '../base/time-slices.js';
import type { Sql } from './database.js';
import type { Schema } from './schema.js';
import { isSqlite } from './word-index.js';

const ROWS_PER_STEP = 2000;

/** In bytes. */
export type SizeByWorkspace = Map<string, number>;

type SizedRows = SelectQueryBuilder<
  Schema,
  never,
  { key: string; workspace_id: string; bytes: number | null }
>;

/** With its indexes and its free pages. */
export async function databaseSize(sql: Sql): Promise<number> {
  const query = isSqlite(sql)
    ? raw<{ bytes: unknown }>`select page_count * page_size as bytes from pragma_page_count, pragma_page_size`
    : raw<{ bytes: unknown }>`select pg_database_size(current_database()) as bytes`;
  return Number((await query.execute(sql)).rows[0]?.bytes);
}

export function logSizes(sql: Sql): Promise<SizeByWorkspace> {
  const rows = sql
    .selectFrom('session_listings')
    .select(['session_id as key', 'workspace_id', 'log_bytes as bytes']);
  return addUp(sql, (after) => rows.where('session_id', '>', after));
}

export function memorySizes(sql: Sql): Promise<SizeByWorkspace> {
  const rows = sql.selectFrom('memory_versions').select(['id as key', 'workspace_id', 'size as bytes']);
  return addUp(sql, (after) => rows.where('id', '>', after));
}

/** Skills and files are both contents. One that is both counts as a skill. */
export function contentSizes(sql: Sql, kind: 'skills' | 'files'): Promise<SizeByWorkspace> {
  const isSkill = raw`exists (
    select 1 from content_holds join skill_versions on skill_versions.id = owner_id
    where content_holds.content_id = contents.id
  )`;
  const isWanted = kind === 'skills' ? isSkill : raw`not ${isSkill}`;
  const bytes = raw<number | null>`case when ${isWanted} then size end`.as('bytes');
  const rows = sql.selectFrom('contents').select(['id as key', 'workspace_id', bytes]);
  return addUp(sql, (after) => rows.where('id', '>', after));
}

export async function checkpointSizes(sql: Sql): Promise<SizeByWorkspace> {
  const sizes: SizeByWorkspace = new Map();
  const rows = sql.selectFrom('objects').select(['hash as key', 'workspace_id', 'length as bytes']);
  for (const { id } of await sql.selectFrom('workspaces').select('id').execute())
    await addUp(sql, (after) => rows.where('workspace_id', '=', id).where('hash', '>', after), sizes);
  return sizes;
}

/** `rowsAfter` must give each key once. */
async function addUp(
  sql: Sql,
  rowsAfter: (key: string) => SizedRows,
  sizes: SizeByWorkspace = new Map(),
): Promise<SizeByWorkspace> {
  for (let after: string | undefined = ''; after !== undefined; ) {
    const sums: { workspace_id: string; bytes: unknown; last: string }[] = await sql
      .selectFrom(rowsAfter(after).orderBy('key').limit(ROWS_PER_STEP).as('step'))
      .select(({ fn }) => ['workspace_id', fn.sum('bytes').as('bytes'), fn.max('key').as('last')])
      .groupBy('workspace_id')
      .orderBy('last')
      .execute();
    for (const { workspace_id, bytes } of sums)
      sizes.set(workspace_id, (sizes.get(workspace_id) ?? 0) + Number(bytes));
    after = sums.at(-1)?.last;
    await pace();
  }
  return sizes;
}
