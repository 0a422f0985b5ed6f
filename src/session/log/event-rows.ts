// A log is a shared prefix, made of pieces of other sessions' segments, and then a segment of its own.

import { type Insertable, sql as raw } from 'kysely';
import { inBatches } from '../../store/batches.js';
import { blindWrite } from '../../store/blind-writes.js';
import type { Sql } from '../../store/database.js';
import { fromJson, type Schema } from '../../store/schema.js';
import { isId } from '../../wire/ids.js';
import { comparisons, type Order, type TimeBounds } from '../../wire/paging.js';
import { searchableText } from '../event-text.js';
import type { LoggedEvent } from '../events.js';
import { lightened } from '../light-events.js';
import type { SessionHead, Slice } from '../session.js';
import { type Outline, type Outlined, outlineOf } from './outline.js';

/** The size of text after which a limited read stops, so that large events neither fill memory nor hold up other requests. */
export const PAGE_SIZE = 4 * 1024 * 1024;

export type LogRef = Pick<SessionHead, 'id' | 'workspaceId' | 'tailStart'>;

export interface EventFilter extends Required<Slice>, TimeBounds {
  ids?: string[];
  types?: readonly string[];
  positions?: number[];
  /** As `wordsOf` gives them. */
  words?: string[];
  threadId?: string;
  /** Adds what other threads have cross-posted. */
  isPrimary?: boolean;
  order?: Order;
  /** Gives light copies, and so parses no media. */
  isLight?: boolean;
}

interface Piece {
  segment_id: string;
  from_position: number;
  to_position: number;
}

const insertRows = blindWrite('events', (sql, ...rows: Insertable<Schema['events']>[]) =>
  sql.insertInto('events').values(rows),
);

export async function insertEvents(sql: Sql, log: LogRef, events: LoggedEvent[]): Promise<void> {
  for (const batch of inBatches(events)) {
    const rows = batch.map((event) => {
      const { position, id, type, thread_id, processed_at } = event;
      const body = JSON.stringify(event);
      const outline = outlineOf(event);
      const light = lightened(event);
      return {
        workspace_id: log.workspaceId,
        segment_id: log.id,
        position,
        id,
        type,
        thread_id,
        cross_posted: event.cross_posted ? 1 : 0,
        processed_at,
        size: body.length,
        outline: outline ? JSON.stringify(outline) : null,
        text: searchableText(event),
        body,
        light: light === event ? null : JSON.stringify(light),
      };
    });
    await insertRows(sql, ...rows);
  }
}

export async function selectEvents(sql: Sql, log: LogRef, filter: EventFilter): Promise<LoggedEvent[]> {
  const found: LoggedEvent[][] = [];
  for (const piece of await logPiecesOf(sql, log, filter)) {
    const rows = await matching(sql, piece, filter)
      .select(({ fn, ref }) => (filter.isLight ? fn.coalesce('light', 'body') : ref('body')).as('body'))
      .execute();
    found.push(rows.map(({ body }) => fromJson<LoggedEvent>(body)));
  }
  return found.flat();
}

/** Reads no event's body, so it takes no longer for large ones. */
export async function selectOutlines(sql: Sql, log: LogRef, slice: Required<Slice>): Promise<Outlined[]> {
  const found: Outlined[][] = [];
  for (const piece of await logPiecesOf(sql, log, slice)) {
    const rows = await matching(sql, piece, slice)
      .where('outline', 'is not', null)
      .select(['position', 'thread_id', 'processed_at', 'outline'])
      .$narrowType<{ outline: string }>()
      .execute();
    found.push(
      rows.map(({ position, thread_id, processed_at, outline }) => ({
        position,
        thread: thread_id,
        at: Date.parse(processed_at),
        outline: fromJson<Outline>(outline),
      })),
    );
  }
  return found.flat();
}

/** Up to `limit` events, fewer if they are large, and whether more match. */
export async function selectPage(
  sql: Sql,
  log: LogRef,
  filter: EventFilter,
  limit: number,
): Promise<{ events: LoggedEvent[]; more: boolean }> {
  const candidates: { position: number; size: number }[] = [];
  for (const piece of await logPiecesOf(sql, log, filter)) {
    const wanted = limit + 1 - candidates.length;
    candidates.push(
      ...(await matching(sql, piece, filter).select(['position', 'size']).limit(wanted).execute()),
    );
  }
  const positions: number[] = [];
  let size = 0;
  for (const candidate of candidates) {
    if (positions.length === limit || size >= PAGE_SIZE) break;
    positions.push(candidate.position);
    size += candidate.size;
  }
  if (positions.length === 0) return { events: [], more: candidates.length > 0 };
  const slice = { from: Math.min(...positions), to: Math.max(...positions) + 1 };
  return {
    events: await selectEvents(
      sql,
      log,
      filter.words?.length ? { ...slice, positions, order: filter.order } : { ...filter, ...slice },
    ),
    more: candidates.length > positions.length,
  };
}

/** Makes the first `length` events of `source` the start of `log`, copying none. */
export async function sharePrefix(sql: Sql, log: LogRef, source: LogRef, length: number): Promise<void> {
  for (const piece of await logPiecesOf(sql, source, { from: 0, to: length })) {
    await sql
      .insertInto('log_prefixes')
      .values({ workspace_id: log.workspaceId, session_id: log.id, ...piece })
      .execute();
  }
}

/** The length of the events of a slice together. It reads none of their bodies. */
export async function sizeOfSlice(sql: Sql, log: LogRef, slice: Required<Slice>): Promise<number> {
  let total = 0;
  for (const piece of await logPiecesOf(sql, log, slice)) {
    const sum = matching(sql, piece, slice)
      .clearOrderBy()
      .select(({ fn }) => fn.sum('size').as('size'));
    total += Number((await sum.executeTakeFirstOrThrow()).size);
  }
  return total;
}

export async function logPiecesOf(sql: Sql, log: LogRef, { from, to, order }: EventFilter): Promise<Piece[]> {
  const prefix =
    from >= log.tailStart
      ? []
      : await sql
          .selectFrom('log_prefixes')
          .select(['segment_id', 'from_position', 'to_position'])
          .where('session_id', '=', log.id)
          .orderBy('from_position')
          .execute();
  const pieces = [...prefix, { segment_id: log.id, from_position: log.tailStart, to_position: to }]
    .map((piece) => ({
      segment_id: piece.segment_id,
      from_position: Math.max(piece.from_position, from),
      to_position: Math.min(piece.to_position, to),
    }))
    .filter((piece) => piece.from_position < piece.to_position);
  return order === 'desc' ? pieces.reverse() : pieces;
}

function matching(sql: Sql, piece: Piece, filter: EventFilter) {
  let query = sql
    .selectFrom('events')
    .where('segment_id', '=', piece.segment_id)
    .where('position', '>=', piece.from_position)
    .where('position', '<', piece.to_position);
  if (filter.ids) query = query.where('id', 'in', ['', ...filter.ids.filter(isId)]);
  if (filter.positions) query = query.where('position', 'in', filter.positions);
  for (const word of filter.words ?? [])
    query = query.where(raw<boolean>`text like ${`%${word.replace(/[%_!]/g, '!$&')}%`} escape '!'`);
  if (filter.types) query = query.where('type', 'in', filter.types);
  const { threadId, isPrimary } = filter;
  if (threadId)
    query = query.where((row) =>
      row.or([row('thread_id', '=', threadId), ...(isPrimary ? [row('cross_posted', '=', 1)] : [])]),
    );
  for (const [operator, time] of comparisons(filter)) query = query.where('processed_at', operator, time);
  // Given the bare column, SQLite would walk the whole segment in order rather than look the ids up.
  return query.orderBy(filter.ids ? raw`position + 0` : 'position', filter.order ?? 'asc');
}
