import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { beneath, listFolderAt, readFileAt } from './files/places.js';
import { MAX_MEMORY_BYTES } from './protocol.js';

const MAX_ENTRIES = 10_000;
/** A file's times are coarse, so one that changed this lately may change again and look the same. */
const SETTLED_MS = 2000;

/** Paths are as in the store. The folder's own is empty. */
export interface Listing {
  files: Map<string, { sha256: string; stamp?: string }>;
  /** What cannot be a memory, and why. Nothing at or under such a path counts as deleted. */
  unfit: Map<string, string>;
}

export function sha256(bytes: Buffer | string): string {
  return createHash('sha256').update(bytes).digest('hex');
}

/** Follows no link, and reads only the files that have changed since `last`. With `only`, it looks at no other file. */
export function scanMemory(folder: string, last?: Listing, only?: string[]): Listing {
  const wanted = only && new Set(only.flatMap(withParents));
  const { files, unfit }: Listing = { files: new Map(), unfit: new Map() };
  const paths = [''];
  const visit = (path: string): void => {
    const stats = fs.lstatSync(folder + path);
    if (stats.isDirectory()) {
      for (const name of beneath(folder, path, listFolderAt)) {
        if (wanted && !wanted.has(`${path}/${name}`)) continue;
        if (isUtf8(name)) paths.push(`${path}/${name}`);
        else unfit.set(`${path}/${name}`, 'Its name is not UTF-8');
      }
    } else if (!stats.isFile())
      unfit.set(path, stats.isSymbolicLink() ? 'It is a link' : 'It is not a regular file');
    else if (stats.size > MAX_MEMORY_BYTES) unfit.set(path, 'It is over 102,400 bytes');
    else {
      const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
      const known = last?.files.get(path);
      if (known?.stamp === stamp) return void files.set(path, known);
      const bytes = beneath(folder, path, readFileAt);
      const isSettled = stats.ctimeMs < Date.now() - SETTLED_MS;
      if (isUtf8(bytes)) files.set(path, { sha256: sha256(bytes), stamp: isSettled ? stamp : undefined });
      else unfit.set(path, 'It is not UTF-8 text');
    }
  };
  for (const path of paths) {
    if (paths.length > MAX_ENTRIES)
      return { files: new Map(), unfit: new Map([['', 'It holds more than 10,000 files and folders']]) };
    try {
      visit(path);
    } catch (error) {
      unfit.set(path, `It cannot be read (${Object(error).code})`);
    }
  }
  return { files, unfit };
}

export function isUnfit(listing: Listing, path: string): boolean {
  return listing.unfit.has(path) || (path !== '' && isUnfit(listing, parentOf(path)));
}

function withParents(path: string): string[] {
  return path === '' ? [] : [path, ...withParents(parentOf(path))];
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf('/'));
}
