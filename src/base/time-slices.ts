// Node reads every socket that is ready, and runs all the promises that follow, before it looks at anything new.
// Work that can arrive in bulk on many sockets at once therefore shares one slice of each turn of the event loop.

import { setImmediate as nextTurn } from 'node:timers/promises';

const [SLICE_MS, SHORT_SLICE_MS] = [10, 1];

const waiting: (() => void)[] = [];
let sliceEnd: number | undefined;
let nextSliceMs = SLICE_MS;

/**
 * Await it before each small step of such work. The first step in a turn of the loop goes at once. The others go in
 * order, as many in each turn as the slice has room for.
 */
export function timeSlice(): Promise<void> | undefined {
  if (waiting.length === 0 && sliceEnd === undefined) return void beginSlice();
  return new Promise((resolve) => {
    waiting.push(resolve);
    setImmediate(admitNext);
  });
}

/** Call it for each connection that is accepted. Node takes one in each turn of the loop, and more may be waiting. */
export function shortenNextSlice(): void {
  nextSliceMs = SHORT_SLICE_MS;
}

/** Node runs what follows from one immediate before the next, so each sees the time that the others took. */
function admitNext(): void {
  if (performance.now() < (sliceEnd ?? beginSlice())) waiting.shift()?.();
  else setImmediate(admitNext);
}

function beginSlice(): number {
  setImmediate(() => {
    sliceEnd = undefined;
  });
  sliceEnd = performance.now() + nextSliceMs;
  nextSliceMs = SLICE_MS;
  return sliceEnd;
}

let pacedAt = 0;

/** Await this in one long loop. It lets other work run whenever such loops have had the thread for a slice. */
export async function pace(): Promise<void> {
  if (performance.now() - pacedAt < SLICE_MS) return;
  await nextTurn();
  pacedAt = performance.now();
}
