// Which sessions a list holds. The SDK's filters read the sessions' own indexes, and a search reads their listings.

import { sql as raw } from 'kysely';
import { metadataTerm, termsOf } from '../../session/listing/words.js';
import type { Sql } from '../../store/database.js';
import { fittingCount, readPage, type TwoWayPage } from '../../store/pages.js';
import type { SessionRow } from '../../store/schema.js';
import { hasTerm } from '../../store/word-index.js';
import { invalid } from '../../wire/errors.js';
import { comparisons } from '../../wire/paging.js';
import type { AttentionCounts, SessionListQuery } from '../../wire/sessions.js';

const MAX_TERMS = 32;

export function needsListings({ query, metadata, order_by }: SessionListQuery): boolean {
  return Boolean(query) || metadata !== undefined || order_by === 'updated_at';
}

export function readSessions(
  sql: Sql,
  workspaceId: string,
  query: SessionListQuery,
): Promise<TwoWayPage<SessionRow>> {
  let rows = narrowed(sql, workspaceId, query).selectAll('sessions');
  if (query.statuses) rows = rows.where('status', 'in', query.statuses);
  if (query.deployment_id !== undefined) rows = rows.where('deployment_id', '=', query.deployment_id);
  if (query.agent_id !== undefined) {
    rows = rows.where('agent_id', '=', query.agent_id);
    if (query.agent_version !== undefined) rows = rows.where('agent_version', '=', query.agent_version);
  }
  const paging = { ...query, hasLargeBodies: true };
  if (query.memory_store_id === undefined) return readPage('sessions', rows, paging);
  const attached = rows
    .innerJoin('session_memory_stores', 'session_id', 'id')
    .where('store_id', '=', query.memory_store_id);
  return readPage('sessions', attached, paging, ['session_created_at', 'session_id']);
}

/** Finds a page's ids first, so that the index of words is asked only once. */
export async function searchSessions(
  sql: Sql,
  workspaceId: string,
  query: SessionListQuery,
): Promise<TwoWayPage<SessionRow>> {
  const time = `session_listings.${query.order_by}` as const;
  const list = query.order_by === 'created_at' ? 'sessions' : 'sessions by update';
  const keys = matching(sql, workspaceId, query).select([
    'sessions.id',
    raw.ref<string>(time).as('created_at'),
    raw<number>`octet_length(body)`.as('size'),
  ]);
  const { page, order, include_archived } = query;
  const read = (limit: number) =>
    readPage(list, keys, { limit, page, order, include_archived }, [time, 'session_listings.session_id']);
  const full = await read(query.limit);
  const fitting = fittingCount(full.data);
  const found = fitting === undefined ? full : await read(fitting);

  const ids = found.data.map(({ id }) => id);
  const rows = await sql
    .selectFrom('sessions')
    .selectAll()
    .where('id', 'in', ['', ...ids])
    .execute();
  const byId = new Map(rows.map((row) => [row.id, row]));
  return { ...found, data: ids.flatMap((id) => byId.get(id) ?? []) };
}

export async function countAttention(sql: Sql, workspaceId: string): Promise<AttentionCounts> {
  const rows = await sql
    .selectFrom('sessions')
    .select(({ fn }) => ['attention', fn.countAll().as('count')])
    .where('workspace_id', '=', workspaceId)
    .where('attention', 'is not', null)
    .groupBy('attention')
    .execute();
  const counts = { approval: 0, tool_result: 0, budget: 0, failed: 0 };
  for (const { attention, count } of rows) if (attention) counts[attention] = Number(count);
  return { type: 'session_attention', counts };
}

/** For a filter that few sessions pass. Given the bare condition, SQLite would read every session in order. */
function idsIn(sql: Sql, workspaceId: string) {
  return sql.selectFrom('sessions').select('id').where('workspace_id', '=', workspaceId);
}

/** No list has trials. */
function narrowed(sql: Sql, workspaceId: string, { attention }: SessionListQuery) {
  const rows = sql
    .selectFrom('sessions')
    .where('sessions.workspace_id', '=', workspaceId)
    .where('trial_of', 'is', null);
  if (!attention) return rows;
  const ids = idsIn(sql, workspaceId).where('attention', 'is not', null).where('attention', 'in', attention);
  return rows.where('sessions.id', 'in', ids);
}

function matching(sql: Sql, workspaceId: string, query: SessionListQuery) {
  const { statuses, deployment_id, agent_id, agent_version, memory_store_id } = query;
  const words = termsOf(query.query ?? '');
  if (words.length > MAX_TERMS)
    throw invalid(
      `query: It may have at most ${MAX_TERMS} different words, and has ${words.length}. Leave some out.`,
    );

  let rows = narrowed(sql, workspaceId, query)
    .innerJoin('session_listings', 'session_listings.session_id', 'sessions.id')
    .where('session_listings.workspace_id', '=', workspaceId);
  if (query.query && words.length === 0) rows = rows.where(raw<boolean>`1 = 0`);
  for (const term of [...words, ...(query.metadata ?? []).map(metadataTerm)])
    rows = rows.where(hasTerm(sql, term));
  for (const [operator, bound] of comparisons(query))
    rows = rows.where('session_listings.created_at', operator, bound);
  // Most sessions are idle. Given the bare column, SQLite would fetch and sort them all.
  if (statuses?.includes('idle')) rows = rows.where(raw`status || ''`, 'in', statuses);
  else if (statuses)
    rows = rows.where('sessions.id', 'in', idsIn(sql, workspaceId).where('status', 'in', statuses));
  if (deployment_id !== undefined)
    rows = rows.where(
      'sessions.id',
      'in',
      idsIn(sql, workspaceId).where('deployment_id', '=', deployment_id),
    );
  if (agent_id !== undefined) {
    rows = rows.where('session_listings.agent_id', '=', agent_id);
    if (agent_version !== undefined) rows = rows.where('agent_version', '=', agent_version);
  }
  if (memory_store_id === undefined) return rows;
  const attached = sql.selectFrom('session_memory_stores').select('session_id');
  return rows.where('sessions.id', 'in', attached.where('store_id', '=', memory_store_id));
}
