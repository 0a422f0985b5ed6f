// A memory's text is kept once, in its version. So a redaction has one row to clear.

import type { Sql } from '../../store/database.js';
import { fromJson, type MemoryRow } from '../../store/schema.js';
import type { Timestamp } from '../../wire/time.js';

/** Every memory of a store, without its text. A store is small enough for that. */
export function memoriesOf(sql: Sql, storeId: string): Promise<MemoryRow[]> {
  return sql.selectFrom('memories').selectAll().where('store_id', '=', storeId).execute();
}

/** When a store's memories last changed. */
export async function lastChange(sql: Sql, storeId: string): Promise<Timestamp | undefined> {
  const times = sql.selectFrom('memory_versions').select('created_at').where('store_id', '=', storeId);
  return (await times.orderBy('created_at', 'desc').limit(1).executeTakeFirst())?.created_at;
}

/** By version id. A version that is redacted, or that records a deletion, has none. */
export async function textsOf(sql: Sql, versionIds: string[]): Promise<Map<string, string>> {
  if (versionIds.length === 0) return new Map();
  const versions = sql.selectFrom('memory_versions').select(['id', 'content']).where('id', 'in', versionIds);
  const rows = await versions.execute();
  return new Map(
    rows.flatMap(({ id, content }) => (content === null ? [] : [[id, fromJson<string>(content)]])),
  );
}

export async function memoryTextOf(sql: Sql, versionId: string): Promise<string | undefined> {
  return (await textsOf(sql, [versionId])).get(versionId);
}
