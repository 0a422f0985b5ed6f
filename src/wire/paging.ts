import * as z from 'zod';
import { invalid } from './errors.js';
import { jsonOrNothing } from './parse.js';
import { normalizeTime, type Timestamp } from './time.js';

export interface Page<Item> {
  data: Item[];
  next_page: string | null;
  /** Set if a search may lack what is still to be indexed. */
  is_indexing?: true;
}

export type Order = 'asc' | 'desc';

export const order = z.enum(['asc', 'desc']);
export const flag = z.stringbool().default(false);
export const integer = z
  .string()
  .regex(/^-?\d{1,9}$/, 'Must be a whole number of at most 9 digits')
  .transform(Number);

export function pageParams(defaultLimit: number, maxLimit: number) {
  return {
    limit: integer.pipe(z.number().min(1).max(maxLimit)).default(defaultLimit),
    page: z.string().optional(),
  };
}

/** A query parameter that may be given once or repeated. */
export function repeated<Item extends z.ZodType>(item: Item, max: number) {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item).max(max)).optional();
}

const bound = z.iso.datetime({ offset: true }).transform(normalizeTime).optional();

export const timeBounds = {
  'created_at[gt]': bound,
  'created_at[gte]': bound,
  'created_at[lt]': bound,
  'created_at[lte]': bound,
};

export type TimeBounds = { [Name in keyof typeof timeBounds]?: Timestamp };

export function comparisons(bounds: TimeBounds): ['>' | '>=' | '<' | '<=', Timestamp][] {
  const all = [
    ['>', bounds['created_at[gt]']],
    ['>=', bounds['created_at[gte]']],
    ['<', bounds['created_at[lt]']],
    ['<=', bounds['created_at[lte]']],
  ] as const;
  return all.flatMap(([operator, time]) => (time === undefined ? [] : [[operator, time]]));
}

/** Where a page ended: a row's time, and its id or position. */
const cursor = z.strictObject({
  list: z.string(),
  order,
  time: z.iso.datetime({ precision: 6 }),
  id: z.string().regex(/^\w+$/).optional(),
  position: z.int32().optional(),
  /** Where a slice of a log stops. */
  end: z.int32().optional(),
  queued: z.int32().optional(),
  backward: z.boolean().optional(),
});

export type Cursor = z.output<typeof cursor>;

export function encodeCursor(value: Cursor): string {
  return Buffer.from(JSON.stringify(value)).toString('base64url');
}

export function decodeCursor(
  query: TimeBounds & { page?: string },
  expected: Pick<Cursor, 'list' | 'order'>,
): Cursor | undefined {
  if (query.page === undefined) return undefined;
  const value = cursor.safeParse(jsonOrNothing(Buffer.from(query.page, 'base64url').toString())).data;
  if (value?.list !== expected.list)
    throw invalid('page: Not a cursor of this list. Pass a next_page value.');
  if (value.order !== expected.order) throw invalid(`page: This cursor was made with order=${value.order}.`);
  const { time } = value;
  const within = comparisons(query).every(([operator, limit]) =>
    time === limit ? operator.endsWith('=') : time > limit === operator.startsWith('>'),
  );
  if (!within)
    throw invalid('page: This cursor lies outside the created_at range. Start from the first page.');
  return value;
}
