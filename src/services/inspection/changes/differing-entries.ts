import { pace } from '../../../base/time-slices.js';
import type { ObjectSource } from '../../../hands/checkpoint/objects.js';
import { readListingPage, type Tree, type TreeEntry } from '../../../hands/checkpoint/trees.js';

/** A stretch of a listing: the hash of a page that has not been read, or the entries of one that has. */
type Stretch = string | Tree;

/** By name, what two listings have in the pages that they do not share. A page that they share is never read. */
export async function* differingEntries(
  source: ObjectSource,
  oldTree: string | null,
  newTree: string | null,
): AsyncGenerator<[name: string, before: TreeEntry | undefined, after: TreeEntry | undefined]> {
  let olds: Stretch[] = oldTree === null ? [] : [oldTree];
  let news: Stretch[] = newTree === null ? [] : [newTree];
  while (olds.some(isUnread) || news.some(isUnread))
    [olds, news] = await Promise.all([readUnshared(source, olds, news), readUnshared(source, news, olds)]);

  const [earlier, later] = [entriesIn(olds), entriesIn(news)];
  let [before, after] = [earlier.next().value, later.next().value];
  for (let first = before ?? after; first; first = before ?? after) {
    const name = after && after[0] < first[0] ? after[0] : first[0];
    yield [name, before?.[0] === name ? before[1] : undefined, after?.[0] === name ? after[1] : undefined];
    if (before?.[0] === name) before = earlier.next().value;
    if (after?.[0] === name) after = later.next().value;
    await pace();
  }
}

function isUnread(stretch: Stretch): stretch is string {
  return typeof stretch === 'string';
}

/** Goes one level down. */
async function readUnshared(source: ObjectSource, own: Stretch[], other: Stretch[]): Promise<Stretch[]> {
  const shared = new Set(other);
  const below: Stretch[] = [];
  for (const stretch of own.filter((each) => !shared.has(each))) {
    const page = isUnread(stretch) ? await readListingPage(source, stretch) : { entries: stretch, parts: [] };
    if (page.entries.length > 0) below.push(page.entries);
    for (const [, hash] of page.parts) below.push(hash);
  }
  return below;
}

function* entriesIn(stretches: Stretch[]): Generator<Tree[number], undefined> {
  for (const stretch of stretches) if (!isUnread(stretch)) yield* stretch;
}
