// A session's listing and its words. Part 0 holds its labels, and each later part some more words of its messages.

import type { Database, Sql } from '../../store/database.js';
import type { Timestamp } from '../../wire/time.js';
import type { SessionHead } from '../session.js';
import { checkpointBytes } from './footprint.js';
import { labelsOf } from './words.js';

const LABELS = 0;
/** A word that is in none of these may be stored twice, which does no harm. */
const PARTS_REMEMBERED = 50;

const partsOf = (sql: Sql, id: string) => sql.selectFrom('session_words').where('session_id', '=', id);
const listingOf = (sql: Sql, id: string) =>
  sql
    .selectFrom('session_listings')
    .select(['indexed_length', 'log_bytes'])
    .where('session_id', '=', id)
    .executeTakeFirst();

/** The first `length` events of a log. `logBytes` is the size of those that are the session's own. */
export interface Indexed {
  length: number;
  logBytes: number;
}

/** How much of a log has been indexed, and words that need not be stored again. */
export async function readIndexed(sql: Sql, id: string): Promise<Indexed & { known: Set<string> }> {
  const listing = await listingOf(sql, id);
  const said = partsOf(sql, id).select('words').where('part', '>', LABELS);
  const parts = listing ? await said.orderBy('part').limit(PARTS_REMEMBERED).execute() : [];
  return {
    length: listing?.indexed_length ?? 0,
    logBytes: listing?.log_bytes ?? 0,
    known: new Set(parts.flatMap(({ words }) => words.split(' '))),
  };
}

/** Adds `words`, after which the first `length` events are indexed. The caller holds the lock on the session's row. */
export async function saveListing(
  sql: Sql,
  head: SessionHead,
  words: string[],
  { length, logBytes }: Indexed,
  activeAt: Timestamp,
): Promise<void> {
  const owner = { workspace_id: head.workspaceId, session_id: head.id };
  const progress = {
    updated_at: head.state.updatedAt,
    indexed_length: length,
    active_at: activeAt,
    log_bytes: logBytes,
    bytes: logBytes + (await checkpointBytes(sql, head.id)),
  };
  await sql
    .insertInto('session_listings')
    .values({ ...owner, agent_id: head.definition.agent.id, created_at: head.createdAt, ...progress })
    .onConflict((conflict) => conflict.column('session_id').doUpdateSet(progress))
    .execute();

  const parts = partsOf(sql, head.id);
  const added: { part: number; words: string }[] = [];
  const labels = labelsOf(head.definition).join(' ');
  const stored = await parts.select('words').where('part', '=', LABELS).executeTakeFirst();
  if (labels !== (stored?.words ?? '')) {
    await deletePart(sql, head.id, LABELS);
    if (labels !== '') added.push({ part: LABELS, words: labels });
  }
  if (words.length > 0) {
    const last = await parts.select('part').orderBy('part', 'desc').limit(1).executeTakeFirst();
    added.push({ part: (last?.part ?? LABELS) + 1, words: words.join(' ') });
  }
  const rows = added.map((row) => ({ ...owner, ...row }));
  if (rows.length > 0) await sql.insertInto('session_words').values(rows).execute();
}

/** For a session that has been deleted. Each part is a write of its own, so others get in between. */
export async function eraseListing(database: Database, id: string): Promise<void> {
  if (!(await listingOf(database.read, id))) return;
  for (const { part } of await partsOf(database.read, id).select('part').execute())
    await database.write((sql) => deletePart(sql, id, part));
  await database.write((sql) => sql.deleteFrom('session_listings').where('session_id', '=', id).execute());
}

async function deletePart(sql: Sql, id: string, part: number): Promise<void> {
  await sql.deleteFrom('session_words').where('session_id', '=', id).where('part', '=', part).execute();
}
