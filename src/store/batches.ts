import { setImmediate } from 'node:timers/promises';

/** How many rows one statement takes, well within either database's limit on parameters. */
const ROWS_PER_STATEMENT = 500;

export function* inBatches<Item>(
  items: readonly Item[],
  size: number = ROWS_PER_STATEMENT,
): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** How many characters of stored text are read, written or erased in one step, while every other request waits. */
const STEP_SIZE = 2 * 1024 * 1024;

/** Each step ends with the item that fills it, so none is empty. */
export function* inSteps<Item>(
  items: readonly Item[],
  sizeOf: (item: Item) => number,
  stepSize: number = STEP_SIZE,
): Generator<Item[], undefined> {
  let [start, size] = [0, 0];
  for (const [index, item] of items.entries()) {
    size += sizeOf(item);
    if (size < stepSize && index < items.length - 1) continue;
    yield items.slice(start, index + 1);
    [start, size] = [index + 1, 0];
  }
}

const SLICE_MS = 10;
let sliceBegan = 0;

/** Await this in a long loop. It lets other work run whenever such loops have had the thread for a while. */
export async function pace(): Promise<void> {
  if (performance.now() - sliceBegan < SLICE_MS) return;
  await setImmediate();
  sliceBegan = performance.now();
}
