// What is on disk at a record's path, as far as its metadata says.

import * as fs from 'node:fs';
import type { Entry } from './listing.js';
import { isInSystem, onDisk } from './paths.js';
import { isWhiteout } from './system-changes.js';

/** File times move in ticks, so a file read this soon after a change could change again and look the same. */
export const TICK_MS = 20;

/** They all share one inode, whose metadata says nothing of any of them. */
export const WHITEOUT: Entry = {
  ctime: 0,
  mtime: 0,
  size: 0,
  inode: 0,
  mode: fs.constants.S_IFCHR,
  links: 1,
  bytes: 0,
  listing: undefined,
};

export function looksSame(old: Entry, entry: Entry): boolean {
  return (
    old.ctime === entry.ctime &&
    old.mtime === entry.mtime &&
    old.size === entry.size &&
    old.inode === entry.inode &&
    old.mode === entry.mode &&
    old.links === entry.links
  );
}

export function isFresh({ ctime }: Entry): boolean {
  return Date.now() - ctime < TICK_MS;
}

export function isFolder({ mode }: Entry): boolean {
  return (mode & fs.constants.S_IFMT) === fs.constants.S_IFDIR;
}

export function isFile({ mode }: Entry): boolean {
  return (mode & fs.constants.S_IFMT) === fs.constants.S_IFREG;
}

/** Only files, folders, symbolic links and the system's whiteouts are saved. */
export function entryAt(path: string): Entry | undefined {
  const stats = unlessGone(() => fs.lstatSync(onDisk(path), { throwIfNoEntry: false }));
  if (stats && isWhiteout(stats) && isInSystem(path)) return { ...WHITEOUT };
  if (!stats || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) return undefined;
  // A file that is being deleted can show no names at all.
  const links = stats.isDirectory() ? 1 : Math.max(stats.nlink, 1);
  const { ctimeMs: ctime, mtimeMs: mtime, size, ino: inode, mode } = stats;
  return { ctime, mtime, size, inode, mode, links, bytes: (stats.blocks * 512) / links, listing: undefined };
}

export function namesIn(path: string): string[] {
  return unlessGone(() => fs.readdirSync(onDisk(path), 'latin1')) ?? [];
}

/** Background jobs go on during a scan, so a path may vanish or turn into something else. Other failures fail the scan. */
export function unlessGone<Result>(access: () => Result): Result | undefined {
  try {
    return access();
  } catch (error) {
    const code = error instanceof Error && 'code' in error ? error.code : undefined;
    if (code === 'ENOENT' || code === 'ENOTDIR' || code === 'ELOOP' || code === 'EINVAL') return undefined;
    throw error;
  }
}
