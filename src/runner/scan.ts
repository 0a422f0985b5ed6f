// Finds what changed by comparing each file's metadata with what it was. Only changed files are read.

import { setImmediate } from 'node:timers/promises';
import type { Fingerprints } from './chunks.js';
import { describe, type Sending, stillHolds, type UnsureFiles } from './describe.js';
import { entryAt, isFile, isFolder, isFresh, looksSame, namesIn } from './entries.js';
import { type Entry, Listing } from './listing.js';
import { READ_ONLY } from './mount-points.js';
import { lendPermissions, ROOTS, rootOf } from './paths.js';
import type { Framed } from './records.js';

/** A file that has changed this lately is likely to change again before the pause. */
const BUSY_MS = 250;
const ENTRIES_BETWEEN_BREAKS = 4000;

const MAX_PATH_BYTES = 4000;

export interface ScanIndex {
  /** Lists the saved folders. */
  top: Listing;
  unsure: UnsureFiles;
  /** Of the chunks as they were sent. */
  fingerprints: Fingerprints;
}

export const NO_FILES: ScanIndex = { top: Listing.EMPTY, unsure: new Map(), fingerprints: new Map() };

export interface Conditions {
  /** Whether nothing runs in the sandbox. */
  atRest?: boolean;
  /** Whether another scan is to follow if this one finds changes. Busy files are then left to that. */
  isRough?: boolean;
  /** The inodes of the files that are being written through memory. */
  mapped?: ReadonlySet<number>;
}

/** What may have changed. */
export interface Suspects {
  paths: Set<string>;
  /** Those of the paths where a folder has arrived, so that nothing within it is known. */
  folders: Set<string>;
  /** The low 32 bits of the inodes of files that may have changed under any name. */
  inodes: Set<number>;
  /** The saved folders in which any file may have changed unheard. */
  roots: Set<string>;
}

/** The names to look at in a folder, each with those to look at within it. */
type NameTree = Map<string, NameTree>;

/** The names that changed in one folder. Those that its listing lacks were removed. */
interface Changes {
  prefix: string;
  names: string[];
  listing: Listing;
}

export class Scan {
  readonly index: ScanIndex;
  isTooDeep = false;
  /** The low 32 bits of the inodes of the changed files that have, or had, other names. */
  readonly linked = new Set<number>();
  /** A folder comes before what is in it. */
  private readonly changes: Changes[] = [];
  private readonly loans: (() => void)[] = [];
  private readonly fingerprints: Sending['fingerprints'];
  private entries = 0;

  private constructor(
    private readonly before: ScanIndex,
    private readonly conditions: Conditions,
    private readonly arrivedFolders?: ReadonlySet<string>,
  ) {
    this.fingerprints = new Map(before.fingerprints);
    this.index = { top: Listing.EMPTY, unsure: new Map(), fingerprints: this.fingerprints };
  }

  static async ofEverything(before: ScanIndex, conditions: Conditions): Promise<Scan> {
    const scan = new Scan(before, conditions);
    await scan.compare();
    return scan;
  }

  /** Takes all else to be unchanged, but for the other names of what it finds. Gives nothing if paths are too long. */
  static async ofSuspects(
    suspects: Suspects,
    before: ScanIndex,
    conditions: Conditions,
  ): Promise<Scan | undefined> {
    const written = before.top.pathsOf(suspects.inodes);
    const paths = new Set([...ROOTS, ...suspects.paths, ...written, ...before.unsure.keys()]);
    for (;;) {
      const scan = new Scan(before, conditions, new Set([...suspects.folders, ...suspects.roots]));
      await scan.compare(treeOf(paths));
      const otherNames = before.top
        .pathsOf(scan.linked)
        .filter((path) => !paths.has(path) && !suspects.roots.has(rootOf(path)));
      if (otherNames.length === 0 && !scan.isTooDeep) return scan;
      scan.giveBack();
      if (scan.isTooDeep) return undefined;
      for (const path of otherNames) paths.add(path);
    }
  }

  get foundChanges(): boolean {
    return this.changes.length > 0;
  }

  /**
   * The records that turn `before` into the present, without the chunks that are `stored`. `index` is complete once
   * they have all been taken.
   */
  async *records(links: ReadonlyMap<number, string>, stored: Fingerprints): AsyncGenerator<Framed> {
    try {
      const { atRest = false, isRough, mapped } = this.conditions;
      const { top, unsure } = this.index;
      yield [{ type: 'usage', atRest, bytes: top.bytes, tooDeep: this.isTooDeep }];
      const sending: Sending = { links, sent: new Map(), unsure, stored, fingerprints: this.fingerprints };
      for (const { prefix, names, listing } of this.changes)
        for (const name of names) {
          const [path, entry] = [prefix + name, listing.get(name)];
          const isMapped = entry && isFile(entry) && mapped?.has(entry.inode);
          const isLeft =
            isRough && entry && isFile(entry) && (isMapped || Date.now() - entry.ctime < BUSY_MS);
          if (!entry || isLeft) yield [{ type: 'removed', path }];
          else yield* describe(path, entry, sending);
          if (isLeft || isMapped) unsure.set(path, undefined);
        }
    } finally {
      this.giveBack();
    }
  }

  /** The present, taken to be saved already. */
  adopt(): ScanIndex {
    this.giveBack();
    return this.index;
  }

  private async compare(suspects?: NameTree): Promise<void> {
    try {
      this.index.top = await this.visit('', this.before.top, { names: ROOTS, suspects, isCertain: false });
    } catch (error) {
      this.giveBack();
      throw error;
    }
  }

  private async visit(prefix: string, before: Listing, plan: Plan): Promise<Listing> {
    const edits = new Map<string, Entry | undefined>();
    const changes: Changes = { prefix, names: [], listing: before };
    const noteChange = (name: string, old: Entry | undefined, entry?: Entry): void => {
      if (changes.names.push(name) === 1) this.changes.push(changes);
      edits.set(name, entry);
      this.noteLinks(entry);
      if (!old?.listing) this.forget(prefix + name, old);
      else if (!entry || !isFolder(entry))
        for (const [path, file] of old.listing.files(`${prefix}${name}/`)) this.forget(path, file);
    };

    for (const name of plan.gone ?? []) noteChange(name, before.get(name));
    for (const name of plan.names) {
      // Calls of other threads are served in the breaks.
      if (++this.entries % ENTRIES_BETWEEN_BREAKS === 0) await setImmediate();
      const path = prefix + name;
      if (READ_ONLY.has(path)) continue;
      this.isTooDeep ||= path.length > MAX_PATH_BYTES;
      const [old, entry] = [before.get(name), path.length > MAX_PATH_BYTES ? undefined : entryAt(path)];
      if (!entry) {
        if (old) noteChange(name, old);
        continue;
      }

      const isSame = old !== undefined && looksSame(old, entry) && this.isProven(path, entry);
      if (!isSame) noteChange(name, old, entry);
      if (isFolder(entry)) {
        const loan = lendPermissions(path, entry.mode, 0o500);
        if (loan) this.loans.push(loan);
        const known = old?.listing ?? Listing.EMPTY;
        const isKnown = old?.listing && old.inode === entry.inode && !this.arrivedFolders?.has(path);
        const suspects = isKnown ? plan.suspects?.get(name) : undefined;
        const inner = planFor(path, entry, known, { isSame, suspects });
        entry.listing = await this.visit(`${path}/`, known, inner);
      }
      if (entry.listing !== old?.listing || entry.bytes !== old?.bytes) edits.set(name, entry);
    }
    changes.listing = before.edited(edits, plan.isCertain);
    return changes.listing;
  }

  private forget(path: string, file: Entry | undefined): void {
    if (!file) return;
    this.fingerprints.delete(path);
    this.noteLinks(file);
  }

  /** A scan of everything comes to the other names by itself. */
  private noteLinks(entry: Entry | undefined): void {
    if (this.arrivedFolders && entry && entry.links > 1) this.linked.add(entry.inode >>> 0);
  }

  /** Whether an entry that looks the same is so. A file that was sent just after it was written is read again. */
  private isProven(path: string, entry: Entry): boolean {
    if (isFolder(entry)) return true;
    if (this.conditions.mapped?.has(entry.inode)) return false;
    if (!this.before.unsure.has(path)) return true;
    const [sent, isStillFresh] = [this.before.unsure.get(path), isFresh(entry)];
    if (sent === undefined || !stillHolds(path, entry, sent)) return false;
    if (isStillFresh) this.index.unsure.set(path, sent);
    return true;
  }

  private giveBack(): void {
    for (const loan of this.loans.splice(0).reverse()) loan();
  }
}

/** What to look at in one folder. */
interface Plan {
  names: Iterable<string>;
  /** Names that it is known to have lost. */
  gone?: string[];
  /** Unset if everything within those names is to be looked at. */
  suspects?: NameTree;
  /** Whether the listing that results will be certain. */
  isCertain: boolean;
}

function planFor(
  path: string,
  folder: Entry,
  known: Listing,
  { isSame, suspects }: { isSame: boolean; suspects?: NameTree },
): Plan {
  const isCertain = isSame && known.isCertain;
  if (suspects) return { names: suspects.keys(), suspects, isCertain };
  if (isCertain) return { names: known.names, isCertain };
  // Names that are left out are not in a listing, so a folder that may have any is listed every time.
  const willBeCertain = !isFresh(folder) && path.length <= MAX_PATH_BYTES - 256;
  const names = new Set(namesIn(path));
  return { names, gone: known.names.filter((name) => !names.has(name)), isCertain: willBeCertain };
}

function treeOf(paths: Iterable<string>): NameTree {
  const top: NameTree = new Map();
  for (const path of paths) {
    let folder = top;
    for (const name of path.split('/')) {
      const inner = folder.get(name) ?? new Map();
      folder.set(name, inner);
      folder = inner;
    }
  }
  return top;
}
