// What makes a dream fail, apart from its own session. Each of these lasts once it is so, and is therefore not stored.

import type { Sql } from '../../store/database.js';
import { inputsOf } from '../../wire/dream-facts.js';
import type { DreamError } from '../../wire/dreams.js';
import { isId } from '../../wire/ids.js';
import type { SavedDream } from './rows.js';

export function internalError(message: string): DreamError {
  return { type: 'internal_error', message };
}

/** The first of these that the workspace does not have. */
export async function missingSession(
  sql: Sql,
  workspaceId: string,
  ids: string[],
): Promise<string | undefined> {
  const rows = await sql
    .selectFrom('sessions')
    .select(['id', 'workspace_id'])
    .where('id', 'in', ['', ...ids.filter(isId)])
    .execute();
  const found = new Set(rows.filter(({ workspace_id }) => workspace_id === workspaceId).map(({ id }) => id));
  return ids.find((id) => !found.has(id));
}

/** Says which of the things that a dream reads or writes has been removed, if one has. */
export async function removalFor(
  sql: Sql,
  workspaceId: string,
  saved: SavedDream,
): Promise<DreamError | undefined> {
  const { storeId, sessionIds } = inputsOf(saved);
  const input = await fateOf(sql, storeId);
  if (input)
    return { type: 'input_memory_store_unavailable', message: `The memory store ${storeId} was ${input}.` };
  const missing = await missingSession(sql, workspaceId, sessionIds);
  if (missing) return { type: 'input_session_unavailable', message: `The session ${missing} was deleted.` };
  const targetId = saved.target?.store_id;
  const output = targetId && (await fateOf(sql, targetId));
  return output
    ? internalError(`The memory store ${targetId}, which it wrote to, was ${output}.`)
    : undefined;
}

async function fateOf(sql: Sql, storeId: string): Promise<'archived' | 'deleted' | undefined> {
  const query = sql.selectFrom('memory_stores').select('archived_at').where('id', '=', storeId);
  const row = await query.executeTakeFirst();
  if (!row) return 'deleted';
  return row.archived_at === null ? undefined : 'archived';
}
