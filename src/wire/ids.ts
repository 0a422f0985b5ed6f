import { randomFillSync } from 'node:crypto';
import { type Timestamp, toMicros, toTimestamp } from './time.js';

export type IdPrefix =
  | 'agent'
  | 'apikey'
  | 'audit'
  | 'blob'
  | 'file'
  | 'sesrsc'
  | 'vcrd'
  | 'vlt'
  | 'ckpt'
  | 'depl'
  | 'drm'
  | 'drun'
  | 'env'
  | 'eval'
  | 'evcase'
  | 'evrun'
  | 'hand'
  | 'mem'
  | 'memstore'
  | 'memver'
  | 'msg'
  | 'node'
  | 'outc'
  | 'pack'
  | 'req'
  | 'sbx'
  | 'sesn'
  | 'sevt'
  | 'skill'
  | 'skillver'
  | 'sthr'
  | 'toolu'
  | 'user'
  | 'visit'
  | 'whe'
  | 'whep'
  | 'whdl'
  | 'work'
  | 'wrkspc'
  | 'wrph'
  | 'wrun';

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
const TIME_DIGITS = 8;
const RANDOM_DIGITS = 14;
const MICROS_DIGITS = 11;

const entropy = Buffer.alloc(RANDOM_DIGITS * 256);
let used = entropy.length;
/** Text that is built a character at a time leaves a piece of garbage for each. */
const spelling = new Array<number>(TIME_DIGITS + RANDOM_DIGITS).fill(0);

/** Ids begin with the time, so an index on them grows at its end. They are names, never secrets. */
export function newId(prefix: IdPrefix): string {
  if (used === entropy.length) {
    randomFillSync(entropy);
    used = 0;
  }
  for (let i = TIME_DIGITS - 1, time = Date.now(); i >= 0; i--, time = Math.floor(time / DIGITS.length))
    spelling[i] = DIGITS.charCodeAt(time % DIGITS.length);
  for (let i = TIME_DIGITS; i < spelling.length; i++)
    spelling[i] = DIGITS.charCodeAt(entropy.readUInt8(used++) % DIGITS.length);
  return `${prefix}_01${String.fromCharCode(...spelling)}`;
}

/** An id that holds a time to the microsecond, so that it can stand for its place in a list once its object is gone. */
export function newIdAt(prefix: IdPrefix, time: Timestamp): string {
  const head = `${prefix}_01${toMicros(time).toString(36).padStart(MICROS_DIGITS, '0')}`;
  return head + newId(prefix).slice(head.length);
}

export function timeOf(prefix: IdPrefix, id: string): Timestamp | undefined {
  const digits = new RegExp(`^${prefix}_01([0-9a-z]{${MICROS_DIGITS}})`).exec(id)?.[1];
  return digits && toTimestamp(Number.parseInt(digits, 36));
}

/** Whether the text could name anything. What cannot is never sent to the database. */
export function isId(text: string): boolean {
  return /^[a-z]+_[0-9A-Za-z]{1,64}$/.test(text);
}
