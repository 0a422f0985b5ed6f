// A work item is a lease on one session, for a worker that runs its sandbox tools through the event API.

import type { Sql } from '../../store/database.js';
import { fromJson, type WorkRow } from '../../store/schema.js';
import { newId } from '../../wire/ids.js';
import { fromNow, now } from '../../wire/time.js';
import type { WorkItem } from '../../wire/work.js';
import type { LoggedEvent } from '../events.js';
import type { Draft } from '../rules/draft.js';
import type { SessionHead } from '../session.js';

/** What a change to an item may also set in its row. */
export type Lease = Partial<
  Pick<WorkRow, 'offered_at' | 'expires_at' | 'ttl_seconds' | 'token_hash' | 'key_id'>
>;

/** How long a poll's item is kept for it, unless the next poll says otherwise. */
export const RECLAIM_MS = 5000;

const WANT_A_WORKER = new Set<LoggedEvent['type']>([
  'hand.served',
  'user.message',
  'user.define_outcome',
  'user.interrupt',
  'user.tool_confirmation',
  'user.custom_tool_result',
  'agent.tool_use',
]);

export function itemOf({ body }: Pick<WorkRow, 'body'>): WorkItem {
  return fromJson<WorkItem>(body);
}

export function liveItems(sql: Sql) {
  return sql.selectFrom('work_items').selectAll().where('live', '=', 1);
}

export function unacknowledgedItems(sql: Sql, environmentId: string) {
  return liveItems(sql)
    .where('environment_id', '=', environmentId)
    .where('expires_at', 'is', null)
    .orderBy('created_at');
}

/** Those that no poll has been given, or none lately. */
export function availableItems(sql: Sql, environmentId: string, reclaimMs: number) {
  return unacknowledgedItems(sql, environmentId).where((row) =>
    row.or([row('offered_at', 'is', null), row('offered_at', '<', fromNow(-reclaimMs))]),
  );
}

export async function saveItem(sql: Sql, item: WorkItem, lease: Lease = {}): Promise<WorkItem> {
  const row = { ...lease, live: Number(item.state !== 'stopped'), body: JSON.stringify(item) };
  await sql.updateTable('work_items').set(row).where('id', '=', item.id).execute();
  return item;
}

export function stoppedItem(item: WorkItem): WorkItem {
  const time = now();
  return { ...item, state: 'stopped', stop_requested_at: item.stop_requested_at ?? time, stopped_at: time };
}

/** Commits with the session's own change, so no call is ever open with no item. */
export async function keepOffered(sql: Sql, draft: Draft): Promise<void> {
  const { base, state, appended, inbox } = draft;
  if (state.servedBy !== 'client') return;
  if (state.archivedAt !== null) {
    const row = await liveItems(sql).where('session_id', '=', base.id).executeTakeFirst();
    if (row) await saveItem(sql, stoppedItem(itemOf(row)));
  } else if (appended.some(({ type }) => WANT_A_WORKER.has(type)) || inbox.length > base.inbox.length) {
    await offerItem(sql, draft.head);
  }
}

/** Queues an item, unless the session has one. Call it with the session's row locked. */
export async function offerItem(sql: Sql, { id, workspaceId, definition }: SessionHead): Promise<void> {
  if (await liveItems(sql).where('session_id', '=', id).executeTakeFirst()) return;
  const item: WorkItem = {
    type: 'work',
    id: newId('work'),
    environment_id: definition.hands[0].recipe.environmentId,
    data: { type: 'session', id },
    state: 'queued',
    secret: null,
    metadata: {},
    created_at: now(),
    acknowledged_at: null,
    started_at: null,
    latest_heartbeat_at: null,
    stop_requested_at: null,
    stopped_at: null,
  };
  const { environment_id, created_at } = item;
  const owner = { workspace_id: workspaceId, session_id: id, environment_id };
  await sql
    .insertInto('work_items')
    .values({ ...owner, id: item.id, created_at, live: 1, body: JSON.stringify(item) })
    .execute();
}
