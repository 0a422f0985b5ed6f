import { PAGE_SIZE, selectPage } from '../../session/log/event-rows.js';
import type { InboxEntry, SessionHead } from '../../session/session.js';
import { asSent, publicEventsIn, type View } from '../../session/state/views.js';
import { inSteps } from '../../store/batches.js';
import type { Sql } from '../../store/database.js';
import { type EventListQuery, PUBLIC_TYPES, type PublicEvent } from '../../wire/events.js';
import { jsonLength } from '../../wire/large-json.js';
import { type Cursor, comparisons, decodeCursor, encodeCursor, type Page } from '../../wire/paging.js';

interface Waiting {
  number: number;
  event: PublicEvent;
}

/**
 * A page of the public history. Input that still waits counts as newer than the whole log. A cursor
 * keeps its place in both, so reading forward skips nothing when input is taken up between two pages.
 */
export async function listEvents(
  sql: Sql,
  head: SessionHead,
  view: View,
  query: EventListQuery,
): Promise<Page<PublicEvent>> {
  const { order, limit } = query;
  const list = `events:${head.id}:${view.threadId}`;
  const cursor = decodeCursor(query, { list, order });
  const { length, updatedAt } = head.state;
  const ascending = order === 'asc';
  const position = cursor?.position ?? (ascending ? -1 : length);

  const waiting = waitingAfter(head, view, query, cursor);
  const [fitting = []] = inSteps(waiting, ({ event }) => jsonLength(event), PAGE_SIZE);
  const leading = ascending ? [] : fitting.slice(0, limit);
  const room = !ascending && leading.length < waiting.length ? 0 : limit - leading.length;
  const slice = ascending ? { from: position + 1, to: length } : { from: 0, to: position };
  const filter = {
    ...query,
    ...slice,
    types: query.types ?? PUBLIC_TYPES,
    ...view,
  };
  const { events, more } = await selectPage(sql, head, filter, room);
  const trailing = ascending && !more ? fitting.slice(0, limit - events.length) : [];

  const shown = [...leading, ...trailing];
  const last = events.at(-1);
  const next: Cursor = {
    list,
    order,
    time: last?.processed_at ?? cursor?.time ?? updatedAt,
    position: last?.position ?? position,
    queued: shown.at(-1)?.number ?? cursor?.queued ?? (ascending ? undefined : 0),
  };
  return {
    data: [
      ...leading.map(({ event }) => event),
      ...publicEventsIn(view, events),
      ...trailing.map(({ event }) => event),
    ],
    next_page: more || waiting.length > shown.length ? encodeCursor(next) : null,
  };
}

function waitingAfter(
  { inbox }: SessionHead,
  view: View,
  query: EventListQuery,
  cursor: Cursor | undefined,
): Waiting[] {
  // Bounds are on the time of processing, which these do not have.
  if (comparisons(query).length > 0) return [];
  const wanted = inbox
    .flatMap((entry) => unprocessed(entry, view))
    .filter(({ event }) => query.types?.includes(event.type) ?? true);
  return query.order === 'asc'
    ? wanted.filter(({ number }) => number > (cursor?.queued ?? -1))
    : wanted.filter(({ number }) => number < (cursor?.queued ?? Number.POSITIVE_INFINITY)).reverse();
}

/** Only what a client has sent is shown while it waits. */
function unprocessed({ number, threadId, event }: InboxEntry, view: View): Waiting[] {
  if (event.type !== 'user.message' && event.type !== 'system.message' && event.type !== 'user.interrupt')
    return [];
  const isCrossPosted = view.isPrimary && event.type === 'user.interrupt' && event.session_thread_id != null;
  return threadId === view.threadId || isCrossPosted
    ? [{ number, event: { ...asSent(event), processed_at: null } }]
    : [];
}
