import { type SelectQueryBuilder, sql } from 'kysely';
import {
  type Cursor,
  comparisons,
  decodeCursor,
  encodeCursor,
  type Order,
  type Page,
  type TimeBounds,
} from '../wire/paging.js';
import { inSteps } from './batches.js';
import type { ResourceRow, Schema } from './schema.js';

/** In bytes. */
const LARGE_PAGE = 8 * 1024 * 1024;

export interface PageQuery extends TimeBounds {
  limit: number;
  page?: string;
  order?: Order;
  include_archived?: boolean;
  /** Set if a row's `body` may hold megabytes. The page then ends early, once it is large. */
  hasLargeBodies?: boolean;
}

export interface TwoWayPage<Item> extends Page<Item> {
  prev_page: string | null;
}

/**
 * One page of resources by creation time. A cursor is a row's key, so inserts never shift a page. The last
 * parameter names that key's columns, for a list that the index of a joined table answers.
 */
export async function readPage<
  Table extends keyof Schema,
  Row extends Pick<ResourceRow, 'id' | 'created_at'>,
>(
  list: string,
  rows: SelectQueryBuilder<Schema, Table, Row>,
  query: PageQuery,
  [timeColumn, idColumn]: [string, string] = ['created_at', 'id'],
): Promise<TwoWayPage<Row>> {
  const [created, id] = [sql.ref(timeColumn), sql.ref(idColumn)];
  const order = query.order ?? 'desc';
  const cursor = decodeCursor(query, { list, order });
  const backward = cursor?.backward ?? false;
  const direction = (order === 'asc') === backward ? 'desc' : 'asc';

  let select = query.include_archived ? rows : rows.where(sql.ref('archived_at'), 'is', null);
  for (const [operator, time] of comparisons(query)) select = select.where(created, operator, time);
  if (cursor) {
    const beyond = direction === 'asc' ? '>' : '<';
    select = select.where(sql`(${created}, ${id})`, beyond, sql`(${cursor.time}, ${cursor.id ?? ''})`);
  }
  const ordered = select.orderBy(created, direction).orderBy(id, direction);
  const limit = query.hasLargeBodies ? await fittingRows(ordered, query.limit) : query.limit;
  const found = await ordered.limit(limit + 1).execute();

  const data: Row[] = found.slice(0, limit);
  if (backward) data.reverse();
  const more = found.length > limit;
  const from = (row: Row | undefined, turn?: Pick<Cursor, 'backward'>): string | null =>
    row ? encodeCursor({ list, order, time: row.created_at, id: row.id, ...turn }) : null;
  return {
    data,
    next_page: backward || more ? from(data.at(-1)) : null,
    prev_page: (backward ? more : cursor) ? from(data[0], { backward: true }) : null,
  };
}

/** Neither database reads a text to give its length in bytes. */
async function fittingRows<Table extends keyof Schema, Row>(
  rows: SelectQueryBuilder<Schema, Table, Row>,
  limit: number,
): Promise<number> {
  const sizes = await rows
    .clearSelect()
    .select(sql<number>`octet_length(body)`.as('size'))
    .limit(limit)
    .execute();
  return fittingCount(sizes) ?? limit;
}

/** How many of these rows make a page, if they are too large for one. */
export function fittingCount(rows: { size: number }[]): number | undefined {
  const [fitting = [], rest] = inSteps(rows, ({ size }) => size, LARGE_PAGE);
  return rest && fitting.length;
}
