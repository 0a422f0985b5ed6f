// A checkpoint is a tree of objects: a folder lists its entries, and names each child and chunk by hash.
// A long listing is cut into pages under an index, which is itself a page, so a change stores only a few of them.
// The server makes every one. A sandbox only says what changed, and never names a hash.

import { groupBy } from '../../base/group-by.js';
import { pace } from '../../base/time-slices.js';
import { SAVED_FOLDERS, SYSTEM_CHANGES } from '../../runner/protocol.js';
import type { Owner } from '../../runner/records.js';
import { inBatches } from '../../store/batches.js';
import { DamagedError } from '../../store/damage.js';
import { fromJson } from '../../store/schema.js';
import { eachObject, type ObjectSource } from './objects.js';

/** A file's chunk that is null is all zeros. The other fields are as in runner/records.ts. */
export type TreeEntry = { mode: number; mtime: number; owner?: Owner } & (
  | { type: 'file'; size: number; chunks: (string | null)[]; link?: string }
  | { type: 'symlink'; target: string }
  | { type: 'folder'; tree: string | null; replaces?: true }
  | { type: 'hidden' }
);

export type Tree = [name: string, entry: TreeEntry][];

/** A page of a listing, with the first name that is in it. */
export type PageRef = [first: string, page: string];

/** It has entries or parts, in the order of their names, and never both. */
export interface ListingPage {
  entries: Tree;
  parts: PageRef[];
}

const PARSE_BYTES = 256 * 1024;
const BETWEEN_ENTRIES = '}],["';
const ENTRIES_PER_BATCH = 1000;

/** In any order, and only a few are in memory at once. One that is damaged is undefined. */
export async function* eachPage(
  source: ObjectSource,
  hashes: string[],
): AsyncGenerator<[hash: string, page: ListingPage | undefined]> {
  for await (const [hash, bytes] of eachObject(source, hashes))
    yield [hash, bytes && (await parsePage(bytes))];
}

export async function readListingPage(source: ObjectSource, hash: string): Promise<ListingPage> {
  for await (const [, page] of eachPage(source, [hash])) if (page) return page;
  throw new DamagedError("a folder's listing");
}

/** An index is stored as `{parts}`, and any other page as the array of its entries. */
export function isIndex(bytes: Buffer): boolean {
  return bytes.toString('latin1', 0, 1) === '{';
}

/** Format 1 has each folder in one page, however long, so this parses a piece at a time. */
async function parsePage(bytes: Buffer): Promise<ListingPage> {
  await pace();
  if (isIndex(bytes))
    return { entries: [], parts: fromJson<Pick<ListingPage, 'parts'>>(bytes.toString()).parts };
  const pieces: Tree[] = [];
  let start = bytes.indexOf('[') + 1;
  for (let cut = bytes.indexOf(BETWEEN_ENTRIES, PARSE_BYTES); cut !== -1; await pace()) {
    try {
      pieces.push(fromJson(`[${bytes.toString('utf8', start, cut)}}]]`));
      start = cut + '}],'.length;
    } catch {
      // A name ends with those very characters.
    }
    cut = bytes.indexOf(BETWEEN_ENTRIES, Math.max(cut + 1, start + PARSE_BYTES));
  }
  pieces.push(fromJson(`[${bytes.toString('utf8', start)}`));
  return { entries: pieces.flat(), parts: [] };
}

/** Reads only the pages on the way to the name. */
export async function findEntry(
  source: ObjectSource,
  tree: string | null,
  name: string,
): Promise<TreeEntry | undefined> {
  if (tree === null) return undefined;
  const { entries, parts } = await readListingPage(source, tree);
  const part = parts.findLast(([first]) => first <= name);
  return part ? findEntry(source, part[1], name) : entries.find(([each]) => each === name)?.[1];
}

export async function findPath(
  source: ObjectSource,
  root: string | null,
  path: string,
): Promise<TreeEntry | undefined> {
  let entry: TreeEntry | undefined = { type: 'folder', mode: 0, mtime: 0, tree: root };
  for (const name of path.split('/'))
    entry = entry?.type === 'folder' ? await findEntry(source, entry.tree, name) : undefined;
  return entry;
}

/** One folder's entries, by name. */
export async function* listingOf(source: ObjectSource, tree: string | null): AsyncGenerator<Tree[number]> {
  if (tree === null) return;
  const { entries, parts } = await readListingPage(source, tree);
  yield* entries;
  for (const [, page] of parts) yield* listingOf(source, page);
}

/**
 * All that is under a folder, level by level, so that many folders are read at once.
 * A folder whose listing is damaged, in whole or in part, is added to `lost` with a slash at its end.
 */
export async function* entriesOf(
  source: ObjectSource,
  root: string,
  lost: Set<string>,
): AsyncGenerator<[path: string, entry: TreeEntry][]> {
  for (let level = [{ prefix: '', tree: root }]; level.length > 0; ) {
    const places = groupBy(level, ({ tree }) => tree);
    level = [];
    for await (const [hash, page] of eachPage(source, [...places.keys()])) {
      for (const { prefix } of places.get(hash) ?? []) {
        if (!page) lost.add(prefix);
        for (const [, tree] of page?.parts ?? []) level.push({ prefix, tree });
        for (const batch of inBatches(page?.entries ?? [], ENTRIES_PER_BATCH)) {
          for (const [name, entry] of batch)
            if (entry.type === 'folder' && entry.tree !== null)
              level.push({ prefix: `${prefix}${name}/`, tree: entry.tree });
          yield batch.map(([name, entry]) => [prefix + name, entry]);
          await pace();
        }
      }
    }
  }
}

/** A checkpoint's path as its sandbox had it, quoted for a message. One that ends in a slash stands for a listing. */
export function shownPath(path: string): string {
  if (path === '') return 'every saved file';
  const [top, ...names] = Buffer.from(path, 'latin1').toString().split('/');
  const folder =
    Object.entries({ ...SAVED_FOLDERS, [SYSTEM_CHANGES]: '' }).find(([name]) => name === top)?.[1] ?? top;
  const quoted = JSON.stringify([folder, ...names].join('/') || '/');
  return path.endsWith('/') ? `files in ${quoted}` : quoted;
}
