import { setMaxListeners } from 'node:events';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';

/** The two pipelines alone bring a stream near the ten at which Node warns of a leak. */
const MAX_LISTENERS = 30;

/** Joins two connections until both directions have ended. A failure of either ends both. */
export async function splice(one: Duplex, other: Duplex): Promise<void> {
  setMaxListeners(MAX_LISTENERS, one, other);
  await Promise.all([pipeline(one, other), pipeline(other, one)]);
}

/** Resolves once it has closed, for whatever reason. */
export function closingOf(stream: Duplex): Promise<void> {
  return new Promise((resolve) => (stream.closed ? resolve() : stream.once('close', resolve)));
}
