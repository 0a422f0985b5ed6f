import type { SelectQueryBuilder } from 'kysely';
import type { Sql } from './database.js';
import type { Schema } from './schema.js';
import { isSqlite } from './word-index.js';

/** Inside a write, locks those of `rows` that no other write has locked, and leaves out the rest. So it never waits. */
export function unlocked<Table extends keyof Schema, Row>(
  sql: Sql,
  rows: SelectQueryBuilder<Schema, Table, Row>,
): SelectQueryBuilder<Schema, Table, Row> {
  return isSqlite(sql) ? rows : rows.forUpdate().skipLocked();
}
