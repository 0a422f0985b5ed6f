import { pace } from '../../base/time-slices.js';
import { inSteps } from '../../store/batches.js';
import { type ObjectSource, type ObjectWriter, readingBackwards } from './objects.js';
import { type PageRef, readListingPage, type Tree, type TreeEntry } from './trees.js';

/** The most files and folders that one checkpoint may change. It bounds what a sandbox can make the server hold. */
const MAX_CHANGES = 1_000_000;
const PAGE_BYTES = 16 * 1024;
const SORTED_AT_ONCE = 10_000;

type Folder = Extract<TreeEntry, { type: 'folder' }>;

interface FolderChange {
  type: 'folder';
  /** Unset if only what is in it has changed. */
  entry?: Folder;
  /** Whether what was stored under its name has been removed. */
  isNew: boolean;
  inner: Changes;
}

/** By name. */
type Changes = Map<string, FolderChange | Exclude<TreeEntry, Folder> | { type: 'removed' }>;

/** Applies changes to a tree, reading and writing only the pages on the way to them. */
export class TreeEditor {
  private readonly top: Changes = new Map();
  private count = 0;
  private readonly pages: ObjectSource;

  constructor(
    source: ObjectSource,
    private readonly writer: ObjectWriter,
    private readonly root: string | null,
  ) {
    // A page is stored just after the pages under it that changed with it.
    this.pages = readingBackwards(source);
  }

  /** Puts an entry at a path, or removes what is there. A folder that replaces a folder keeps its contents. */
  set(path: string, entry: TreeEntry | undefined): void {
    const names = path.split('/');
    const name = names.pop() ?? '';
    let changes = this.top;
    for (const step of names) changes = this.enter(changes, step).inner;
    if (entry?.type === 'folder') this.enter(changes, name).entry = entry;
    else changes.set(name, entry ?? { type: 'removed' });
    this.countChange();
  }

  /** Stores the pages that changed, and gives the new root. */
  save(): Promise<string | null> {
    return this.edit(this.root, this.top);
  }

  private enter(changes: Changes, name: string): FolderChange {
    const earlier = changes.get(name);
    if (earlier?.type === 'folder') return earlier;
    const folder: FolderChange = { type: 'folder', isNew: earlier !== undefined, inner: new Map() };
    changes.set(name, folder);
    this.countChange();
    return folder;
  }

  private countChange(): void {
    if (++this.count > MAX_CHANGES)
      throw new Error(`More than ${MAX_CHANGES} files and folders changed at once`);
  }

  private async edit(tree: string | null, changes: Changes): Promise<string | null> {
    if (changes.size === 0) return tree;
    let parts = await this.editPage(tree, await sorted([...changes.keys()]), changes);
    while (parts.length > 1) parts = await this.writeIndex(parts);
    return parts[0]?.[1] ?? null;
  }

  /** Gives the pages that take the place of one. `names` are those of the changes that fall in it, in order. */
  private async editPage(hash: string | null, names: string[], changes: Changes): Promise<PageRef[]> {
    const { entries, parts } =
      hash === null ? { entries: [], parts: [] } : await readListingPage(this.pages, hash);
    if (parts.length === 0)
      return this.writePages(await this.merge(entries, names, changes), (items) => `[${items}]`);
    const edited: PageRef[][] = [];
    let end = 0;
    for (const [index, part] of parts.entries()) {
      const [start, next] = [end, parts[index + 1]?.[0]];
      while (end < names.length && (next === undefined || (names[end] ?? '') < next)) end++;
      edited.push(start === end ? [part] : await this.editPage(part[1], names.slice(start, end), changes));
    }
    return this.writeIndex(edited.flat());
  }

  private async merge(entries: Tree, names: string[], changes: Changes): Promise<Tree> {
    const merged: Tree = [];
    let next = 0;
    for (const name of names) {
      for (let kept = entries[next]; kept && kept[0] < name; kept = entries[++next]) merged.push(kept);
      const old = entries[next]?.[0] === name ? entries[next++]?.[1] : undefined;
      const change = changes.get(name);
      if (change?.type === 'folder') merged.push([name, await this.editFolder(old, change)]);
      else if (change && change.type !== 'removed') merged.push([name, change]);
      await pace();
    }
    return merged.concat(entries.slice(next));
  }

  /** A folder that the sandbox was made with is in no checkpoint until it changes, so a missing one is made here. */
  private async editFolder(
    old: TreeEntry | undefined,
    { entry, isNew, inner }: FolderChange,
  ): Promise<Folder> {
    const kept: Folder =
      old?.type === 'folder' && !isNew ? old : { type: 'folder', mode: 0o755, mtime: Date.now(), tree: null };
    return { ...(entry ?? kept), tree: await this.edit(kept.tree, inner) };
  }

  private async writeIndex(parts: PageRef[]): Promise<PageRef[]> {
    return parts.length > 1 ? this.writePages(parts, (items) => `{"parts":[${items}]}`) : parts;
  }

  /** The pages are about equally full, so each that has been split has room to grow. */
  private async writePages(items: Tree | PageRef[], wrap: (items: string) => string): Promise<PageRef[]> {
    const lines: { name: string; text: string }[] = [];
    for (const item of items) {
      lines.push({ name: item[0], text: JSON.stringify(item) });
      await pace();
    }
    const total = lines.reduce((sum, { text }) => sum + text.length, 0);
    const parts: PageRef[] = [];
    for (const page of inSteps(lines, ({ text }) => text.length, total / Math.ceil(total / PAGE_BYTES))) {
      const bytes = Buffer.from(wrap(page.map(({ text }) => text).join()));
      parts.push([page[0]?.name ?? '', await this.writer.add(bytes)]);
    }
    return parts;
  }
}

/** Sorts names that all differ, without holding the thread. */
async function sorted(names: string[]): Promise<string[]> {
  await pace();
  if (names.length <= SORTED_AT_ONCE) return names.sort();
  const pivot = names[Math.floor(Math.random() * names.length)] ?? '';
  const before = await sorted(names.filter((name) => name < pivot));
  return before.concat(await sorted(names.filter((name) => name >= pivot)));
}
