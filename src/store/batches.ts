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
