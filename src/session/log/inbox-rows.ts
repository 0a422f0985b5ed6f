import { LRUCache } from 'lru-cache';
import { inBatches } from '../../store/batches.js';
import type { Sql } from '../../store/database.js';
import { fromJson, type SessionRow } from '../../store/schema.js';
import type { WaitingEvent } from '../events.js';
import type { Draft } from '../rules/draft.js';
import type { InboxEntry } from '../session.js';

/** In characters of JSON, over all sessions. It holds two full inboxes. */
const CAPACITY = 130 * 1024 * 1024;
const KEPT_MS = 300_000;

/** The inboxes that were used last, so that a change does not read and parse all that waits. Nobody may change an entry. */
const recent = new LRUCache<string, InboxEntry[]>({
  maxSize: CAPACITY,
  ttl: KEPT_MS,
  ttlAutopurge: true,
  sizeCalculation: (inbox) => inbox.reduce((total, { size }) => total + size, 1),
});

export function forgetInbox(sessionId: string): void {
  recent.delete(sessionId);
}

export async function readInbox(sql: Sql, { id, inbox_size }: SessionRow): Promise<InboxEntry[]> {
  if (inbox_size === 0) return remember(id, []);
  const rows = sql.selectFrom('inbox').where('session_id', '=', id);
  const waiting = await rows.select(['number', 'event_id']).orderBy('number').execute();
  const known = new Map(recent.get(id)?.map((entry) => [entry.number, entry]));
  // A change that was undone gives its numbers to other events.
  const missing = waiting.filter(({ number, event_id }) =>
    event_id === null ? !known.has(number) : known.get(number)?.event.id !== event_id,
  );
  for (const batch of inBatches(missing.map(({ number }) => number))) {
    for (const number of batch) known.delete(number);
    const read = await rows.select(['number', 'thread_id', 'body']).where('number', 'in', batch).execute();
    for (const { number, thread_id, body } of read)
      known.set(number, {
        number,
        size: body.length,
        threadId: thread_id,
        event: fromJson<WaitingEvent>(body),
      });
  }
  return remember(
    id,
    waiting.flatMap(({ number }) => known.get(number) ?? []),
  );
}

export async function saveInbox(sql: Sql, { base, inbox }: Draft): Promise<void> {
  if (inbox === base.inbox) return;
  const taken = base.inbox.filter((entry) => !inbox.includes(entry)).map(({ number }) => number);
  if (taken.length > 0)
    await sql.deleteFrom('inbox').where('session_id', '=', base.id).where('number', 'in', taken).execute();
  const added = inbox.filter((entry) => !base.inbox.includes(entry));
  for (const batch of inBatches(added)) {
    const rows = batch.map(({ number, threadId, event }) => ({
      workspace_id: base.workspaceId,
      session_id: base.id,
      number,
      thread_id: threadId,
      event_id: event.id,
      body: JSON.stringify(event),
    }));
    await sql.insertInto('inbox').values(rows).execute();
  }
  remember(base.id, inbox);
}

function remember(sessionId: string, inbox: InboxEntry[]): InboxEntry[] {
  if (inbox.length > 0) recent.set(sessionId, inbox);
  else forgetInbox(sessionId);
  return inbox;
}
