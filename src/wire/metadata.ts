import * as z from 'zod';
import { invalid, quote } from './errors.js';
import { fits } from './parse.js';

export type Metadata = Record<string, string>;

/** In a session's metadata: whether nobody is there to answer the agent's questions. */
export const UNATTENDED_KEY = 'cuttle.unattended';

const ERROR_CODE = 'invalid_metadata';
const MAX_PAIRS = 16;
const MAX_KEY = 64;
const MAX_VALUE = 512;

/** A patch may name keys to remove, so it may be longer than the result. The count is checked before the values. */
const bounded = z.unknown().refine((value) => Object.keys(value ?? {}).length <= 1000, {
  error: `At most ${MAX_PAIRS} keys are allowed`,
  params: { code: ERROR_CODE },
});

export const metadataParams = bounded.pipe(z.record(z.string(), z.string())).nullish();
export const metadataPatch = bounded.pipe(z.record(z.string(), z.string().nullable())).nullish();

/** Merges by key, with null removing one. The limits apply to the result. */
export function patchMetadata(current: Metadata, patch: z.output<typeof metadataPatch>): Metadata {
  const pairs = Object.entries({ ...current, ...patch }).filter(
    (pair): pair is [string, string] => pair[1] !== null,
  );
  const refuse = (problem: string): never => {
    throw invalid(`metadata: ${problem}`, ERROR_CODE);
  };
  if (pairs.length > MAX_PAIRS)
    refuse(`At most ${MAX_PAIRS} keys are allowed, and this makes ${pairs.length}`);
  for (const [key, value] of pairs) {
    if (key === '' || !fits(key, MAX_KEY)) refuse(`The key ${quote(key)} must be 1 to ${MAX_KEY} characters`);
    if (!fits(value, MAX_VALUE)) refuse(`The value of ${quote(key)} is over ${MAX_VALUE} characters`);
  }
  return Object.fromEntries(pairs);
}
