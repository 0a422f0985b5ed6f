// The smallest parts of an archive.

import * as z from 'zod';
import { DAY_MS } from '../base/units.js';
import { invalid } from './errors.js';
import { type IdPrefix, isId } from './ids.js';
import { JsonGauge } from './json-limits.js';
import { list, parse } from './parse.js';
import { fromNow, normalizeTime } from './time.js';

/** Room for a request's own depth and values, and for the records around it. */
const LIMITS = { depth: 512, values: 1_000_000 };

export const idSchema = (prefix: IdPrefix) =>
  z
    .string()
    .refine((text) => isId(text) && text.startsWith(`${prefix}_`), `Must be an id that begins ${prefix}_`);

export const word = z.string().max(4096);

/** The API bounds the blocks of one request. The runtime's own lists may be longer. */
export const many = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  list(item, 0, 10_000);

/** Leaves room to go on counting in any database's integer. */
export const counter = z
  .int()
  .min(0)
  .max(2 ** 30);

/** A fork's copy of a checkpoint has the original's id, and then a dot and its own hand's. */
export const checkpointId = z
  .string()
  .regex(/^ckpt_\w{1,64}(\.\w{1,64})?$/, 'Must be the id of a checkpoint');

export function originalOf(checkpoint: string): string {
  return checkpoint.replace(/\..*/, '');
}

/** Later events must come after it, so a time far ahead would spoil them all. */
export const time = z
  .string()
  .refine(
    (text) => !Number.isNaN(Date.parse(text)) && normalizeTime(text) === text && text < fromNow(DAY_MS),
    'Must be a past time in UTC, with six decimals',
  );

export function readJson(bytes: Buffer): unknown {
  const excess = new JsonGauge(LIMITS).excessIn(bytes);
  if (excess) throw invalid(excess);
  try {
    return JSON.parse(bytes.toString());
  } catch {
    throw invalid('Not valid JSON.');
  }
}

export function read<Schema extends z.ZodType>(schema: Schema, bytes: Buffer): z.output<Schema> {
  return parse(schema, readJson(bytes));
}
