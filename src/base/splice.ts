import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';

/** Joins two connections until both directions have ended. A failure of either ends both. */
export async function splice(one: Duplex, other: Duplex): Promise<void> {
  await Promise.all([pipeline(one, other), pipeline(other, one)]);
}

/** Resolves once it has closed, for whatever reason. */
export function closingOf(stream: Duplex): Promise<void> {
  return new Promise((resolve) => (stream.closed ? resolve() : stream.once('close', resolve)));
}
