import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 10;
let sliceBegan = 0;

/** Await this in a long loop. It lets other work run whenever such loops have had the thread for a while. */
export async function pace(): Promise<void> {
  if (performance.now() - sliceBegan < SLICE_MS) return;
  await setImmediate();
  sliceBegan = performance.now();
}
