// Finds the files that differ between two checkpoints. It enters no folder that they share, and none that is left out.

import { pace } from '../../../base/time-slices.js';
import type { ObjectStore } from '../../../hands/checkpoint/objects.js';
import { findEntry, type TreeEntry } from '../../../hands/checkpoint/trees.js';
import { invalid } from '../../../wire/errors.js';
import { type Change, contentKey, gitMode, type Leaf, sizeOf } from './change.js';
import { differingEntries } from './differing-entries.js';
import { GitView } from './git-view.js';

/** It bounds what one request can make the server hold. */
export const MAX_CHANGES = 200_000;
const NAMED_IGNORED = 20;

export interface Comparison {
  changes: Change[];
  /** The first few paths that differ and are ignored. That of a folder ends in a slash. */
  ignored: string[];
  /** Whether either checkpoint has the folder. */
  isFound: boolean;
}

export interface Compared {
  roots: [before: string | null, after: string | null];
  /** The way from a checkpoint's root to the folder. */
  names: string[];
  includesIgnored: boolean;
  includesGit: boolean;
}

/** With no view, nothing is ignored. */
interface Folder {
  tree: string | null;
  view: GitView | undefined;
}

export async function compare(store: ObjectStore, compared: Compared): Promise<Comparison> {
  const changes: Change[] = [];
  const ignored: string[] = [];
  const ignore = (path: string): void => {
    if (ignored.length < NAMED_IGNORED) ignored.push(path);
  };

  async function walk(prefix: string, earlier: Folder, later: Folder): Promise<void> {
    for await (const [name, before, after] of differingEntries(store, earlier.tree, later.tree)) {
      if (!compared.includesGit && name.toLowerCase() === '.git') continue;
      const path = prefix + name;
      // What either point shows is shown, so a new rule hides no change to a file that was there before it.
      const isShown = async (wasThere: unknown, isThere: unknown, isFolder: boolean): Promise<boolean> =>
        Boolean(
          (wasThere && !(await earlier.view?.hides(name, isFolder))) ||
            (isThere && !(await later.view?.hides(name, isFolder))),
        );

      const [oldLeaf, newLeaf] = [leafOf(before), leafOf(after)];
      if (differ(oldLeaf, newLeaf)) {
        if (await isShown(oldLeaf, newLeaf, false))
          changes.push({
            path,
            before: oldLeaf && { path, entry: oldLeaf },
            after: newLeaf && { path, entry: newLeaf },
          });
        else ignore(path);
      }
      if (changes.length > MAX_CHANGES)
        throw invalid(
          `More than ${MAX_CHANGES} files changed. Ask for a folder further in, or for two closer events.`,
        );

      const [oldTree, newTree] = [treeOf(before), treeOf(after)];
      if (oldTree === newTree) continue;
      if (await isShown(oldTree, newTree, true))
        await walk(`${path}/`, await enter(earlier, name, oldTree), await enter(later, name, newTree));
      else ignore(`${path}/`);
    }
  }

  const [earlier, later] = await Promise.all([
    descend(store, compared.roots[0], compared),
    descend(store, compared.roots[1], compared),
  ]);
  await walk('', earlier, later);
  return { changes: await withRenames(changes), ignored, isFound: earlier.isFound || later.isFound };
}

async function descend(
  store: ObjectStore,
  root: string | null,
  { names, includesIgnored }: Compared,
): Promise<Folder & { isFound: boolean }> {
  let folder: Folder = { tree: root, view: includesIgnored ? undefined : new GitView(store) };
  let entry: TreeEntry | undefined;
  for (const name of names) {
    entry = await findEntry(store, folder.tree, name);
    folder = await enter(folder, name, treeOf(entry), true);
  }
  return { ...folder, isFound: entry?.type === 'folder' };
}

async function enter(
  { view }: Folder,
  name: string,
  tree: string | null,
  isAskedFor = false,
): Promise<Folder> {
  return { tree, view: await view?.enter(name, tree, isAskedFor) };
}

function leafOf(entry: TreeEntry | undefined): Leaf | undefined {
  return entry?.type === 'file' || entry?.type === 'symlink' ? entry : undefined;
}

function treeOf(entry: TreeEntry | undefined): string | null {
  return entry?.type === 'folder' ? entry.tree : null;
}

function differ(before: Leaf | undefined, after: Leaf | undefined): boolean {
  if (!before || !after) return before !== after;
  return gitMode(before) !== gitMode(after) || contentKey(before) !== contentKey(after);
}

/** A new file that holds just what a deleted one did is that file, renamed. */
async function withRenames(changes: Change[]): Promise<Change[]> {
  const deleted = new Map<string, Change[]>();
  for (const change of changes.toReversed()) {
    const entry = change.after ? undefined : change.before?.entry;
    if (entry?.type !== 'file' || sizeOf(entry) === 0) continue;
    const twins = deleted.get(contentKey(entry)) ?? [];
    twins.push(change);
    deleted.set(contentKey(entry), twins);
    await pace();
  }
  const moved = new Set<Change>();
  for (const change of deleted.size > 0 ? changes : []) {
    const source = !change.before && change.after && deleted.get(contentKey(change.after.entry))?.pop();
    if (source) {
      change.before = source.before;
      moved.add(source);
    }
    await pace();
  }
  return changes.filter((change) => !moved.has(change));
}
