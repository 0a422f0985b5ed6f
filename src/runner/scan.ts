// Finds what changed by comparing each file's metadata with what it was. Only changed files are read.

import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { READ_ONLY } from './mount-points.js';
import { lendPermissions, onDisk } from './paths.js';
import { SAVED_FOLDERS } from './protocol.js';
import { CHUNK_BYTES, type Framed } from './records.js';

/** File times move in ticks, so a file read this soon after a change could change again and look the same. */
const TICK_MS = 20;
/** A file that has changed this lately is likely to change again before the pause. */
const BUSY_MS = 250;
const ENTRIES_BETWEEN_BREAKS = 4000;
/** Inode numbers mean something only within one sandbox. */
const SANDBOX = randomBytes(6).toString('base64url');

const ZEROS = Buffer.alloc(CHUNK_BYTES);
const MAX_PATH_BYTES = 4000;

interface Seen {
  ctime: number;
  mtime: number;
  size: number;
  inode: number;
  /** Set if equal metadata would not prove that it is unchanged. */
  unsure: boolean;
  children?: ScanIndex;
}

export type ScanIndex = Map<string, Seen>;

type Change = { path: string; stats: fs.Stats; seen: Seen } | { path: string; stats?: undefined };

interface Conditions {
  /** Whether nothing runs in the sandbox. */
  atRest?: boolean;
  /** Whether another scan is to follow if this one finds changes. Busy files are then left to that. */
  isRough?: boolean;
  /** The inodes of the files that are being written through memory. */
  mapped?: ReadonlySet<number>;
}

export class Scan {
  readonly index: ScanIndex = new Map();
  private readonly changes: Change[] = [];
  private readonly loans: (() => void)[] = [];
  private entries = 0;
  private readonly usage = { bytes: 0, tooDeep: false };

  constructor(private readonly conditions: Conditions = {}) {}

  get foundChanges(): boolean {
    return this.changes.length > 0;
  }

  /** The records that turn `before` into the present. `index` is complete once they have all been taken. */
  async *records(before: ScanIndex, links: ReadonlyMap<number, string>): AsyncGenerator<Framed> {
    try {
      const { atRest = false, isRough, mapped } = this.conditions;
      await this.walk('', Object.keys(SAVED_FOLDERS), before, this.index);
      yield [{ type: 'usage', atRest, ...this.usage }];
      const sent = new Map<string, string>();
      for (const change of this.changes) {
        const isMapped = change.stats?.isFile() && mapped?.has(change.stats.ino);
        const isLeft =
          isRough && change.stats?.isFile() && (isMapped || Date.now() - change.stats.ctimeMs < BUSY_MS);
        if (isLeft) yield [{ type: 'removed', path: change.path }];
        else yield* describe(change, links, sent);
        if (change.stats && (isLeft || isMapped)) change.seen.unsure = true;
      }
    } finally {
      this.giveBack();
    }
  }

  /** The present, taken to be saved already. */
  async adopt(): Promise<ScanIndex> {
    await this.walk('', Object.keys(SAVED_FOLDERS), new Map(), this.index);
    this.giveBack();
    return this.index;
  }

  private async walk(
    prefix: string,
    names: Iterable<string>,
    before: ScanIndex,
    now: ScanIndex,
  ): Promise<void> {
    for (const name of names) {
      // Calls of other threads are served in the breaks.
      if (++this.entries % ENTRIES_BETWEEN_BREAKS === 0) await setImmediate();
      const path = prefix + name;
      if (READ_ONLY.has(path)) continue;
      this.usage.tooDeep ||= path.length > MAX_PATH_BYTES;
      const stats = path.length > MAX_PATH_BYTES ? undefined : statOf(path);
      if (!stats || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) continue;

      this.usage.bytes += (stats.blocks * 512) / (stats.isDirectory() ? 1 : stats.nlink);
      const old = before.get(name);
      const same = old !== undefined && looksSame(old, stats);
      const certain = same && !old.unsure && !this.conditions.mapped?.has(stats.ino);
      if (certain && !old.children) {
        now.set(name, old);
        continue;
      }
      const seen: Seen = {
        ctime: stats.ctimeMs,
        mtime: stats.mtimeMs,
        size: stats.size,
        inode: stats.ino,
        unsure: false,
      };
      now.set(name, seen);
      if (!same || !stats.isDirectory()) this.changes.push({ path, stats, seen });
      if (!stats.isDirectory()) continue;

      const loan = lendPermissions(path, stats.mode, 0o500);
      if (loan) this.loans.push(loan);
      // Names that are left out are not in the index, so such a folder is listed every time.
      seen.unsure = isFresh(stats) || path.length > MAX_PATH_BYTES - 256;
      seen.children = new Map();
      const known = old?.children ?? new Map();
      await this.walk(`${path}/`, certain ? known.keys() : namesIn(path), known, seen.children);
    }
    for (const name of before.keys()) if (!now.has(name)) this.changes.push({ path: prefix + name });
  }

  private giveBack(): void {
    for (const loan of this.loans.splice(0).reverse()) loan();
  }
}

/** `links` has the ids that restored files came with, by inode, and `sent` the first path of each id in this scan. */
async function* describe(
  change: Change,
  links: ReadonlyMap<number, string>,
  sent: Map<string, string>,
): AsyncGenerator<Framed> {
  const { path } = change;
  if (!change.stats) return yield [{ type: 'removed', path }];
  const { stats, seen } = change;
  const described = { path, mode: stats.mode & 0o7777, mtime: stats.mtimeMs };
  if (stats.isDirectory()) return yield [{ type: 'folder', ...described }];

  // For a large file, the rest of a tick costs less than sending it all again.
  if (stats.size > CHUNK_BYTES && isFresh(stats)) await setTimeout(TICK_MS);
  seen.unsure = isFresh(stats);
  const target = stats.isSymbolicLink()
    ? unlessGone(() => fs.readlinkSync(onDisk(path), 'latin1'))
    : undefined;
  if (target !== undefined) return yield [{ type: 'symlink', ...described, target }];

  const link = stats.nlink > 1 ? (links.get(stats.ino) ?? `${SANDBOX}${stats.ino}`) : undefined;
  const file = {
    type: 'file',
    ...described,
    size: stats.size,
    link,
    sameAs: link && sent.get(link),
  } as const;
  if (file.sameAs) return yield [file];

  const descriptor = stats.isFile() ? open(path, stats.mode) : undefined;
  if (descriptor === undefined) {
    seen.unsure = true;
    return yield [{ type: 'removed', path }];
  }
  try {
    if (link) sent.set(link, path);
    for (let offset = 0; offset === 0 || offset < stats.size; offset += CHUNK_BYTES) {
      const chunk = Buffer.allocUnsafe(Math.min(stats.size - offset, CHUNK_BYTES));
      const body = chunk.subarray(0, fs.readSync(descriptor, chunk, 0, chunk.length, offset));
      yield [
        offset === 0 ? file : { type: 'more' },
        body.equals(ZEROS.subarray(0, body.length)) ? undefined : body,
      ];
    }
  } finally {
    fs.closeSync(descriptor);
  }
}

function looksSame(old: Seen, stats: fs.Stats): boolean {
  return (
    old.ctime === stats.ctimeMs &&
    old.mtime === stats.mtimeMs &&
    old.size === stats.size &&
    old.inode === stats.ino
  );
}

function isFresh(stats: fs.Stats): boolean {
  return Date.now() - stats.ctimeMs < TICK_MS;
}

function statOf(path: string): fs.Stats | undefined {
  return unlessGone(() => fs.lstatSync(onDisk(path)));
}

function namesIn(path: string): string[] {
  return unlessGone(() => fs.readdirSync(onDisk(path), 'latin1')) ?? [];
}

function open(path: string, mode: number): number | undefined {
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
  const giveBack = lendPermissions(path, mode, 0o400);
  try {
    return unlessGone(() => fs.openSync(onDisk(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  } finally {
    giveBack?.();
  }
}

/** Background jobs go on during a scan, so a path may vanish or turn into something else. Other failures fail the scan. */
function unlessGone<Result>(access: () => Result): Result | undefined {
  try {
    return access();
  } catch (error) {
    const code = error instanceof Error && 'code' in error ? error.code : undefined;
    if (code === 'ENOENT' || code === 'ENOTDIR' || code === 'ELOOP' || code === 'EINVAL') return undefined;
    throw error;
  }
}
