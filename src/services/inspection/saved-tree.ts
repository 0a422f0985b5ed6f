// Walks a checkpoint by the paths that its sandbox had. It reads stored trees alone, and follows no link.

import { isUtf8 } from 'node:buffer';
import { pace } from '../../base/time-slices.js';
import type { ObjectStore } from '../../hands/checkpoint/objects.js';
import { findEntry, listingOf, type Tree, type TreeEntry } from '../../hands/checkpoint/trees.js';
import { SAVED_FOLDERS } from '../../runner/protocol.js';
import { DamagedError } from '../../store/damage.js';
import { ApiError, invalid, quote } from '../../wire/errors.js';
import type { SavedFile } from '../../wire/inspection.js';
import { normalizeTime } from '../../wire/time.js';

/** A sandbox sets its own times, and a timestamp has four digits for its year. */
const LAST_TIME = Date.UTC(10_000, 0, 1) - 1;
const EMPTY: TreeEntry = { type: 'folder', tree: null, mode: 0, mtime: 0 };
const TOP_FOLDERS = Object.values(SAVED_FOLDERS).map(
  (path): SavedFile => ({ type: 'folder', name: path.slice(1), path, modified_at: null, mode: null }),
);

export class SavedTree {
  constructor(
    private readonly store: ObjectStore,
    private readonly root: string | null,
  ) {}

  /** A slice of the entries whose names hold `part`: folders first, each kind by name. `/` holds the folders that checkpoints cover. */
  async list(
    path: string,
    part: string,
    from: number,
    to: number,
  ): Promise<{ total: number; data: SavedFile[] }> {
    const names = namesIn(path);
    const wanted = folded(part);
    if (names.length === 0) {
      const tops = TOP_FOLDERS.filter(({ name }) => name.includes(wanted));
      return { total: tops.length, data: tops.slice(from, to) };
    }
    const entry = await this.find(path);
    if (entry.type !== 'folder') throw mistaken(path, entry);
    const folders: Tree = [];
    const others: Tree = [];
    let total = 0;
    try {
      for await (const listed of listingOf(this.store, entry.tree)) {
        const [name, { type }] = listed;
        await pace();
        if (wanted && !folded(nameAsText(name)).includes(wanted)) continue;
        total++;
        const ofItsKind = type === 'folder' ? folders : others;
        if (ofItsKind.length < to) ofItsKind.push(listed);
      }
    } catch (error) {
      throw naming(path, error);
    }
    const folder = `/${names.map(escaped).join('/')}`;
    const slice = folders.concat(others).slice(from, to);
    return { total, data: slice.map(([name, child]) => describe(folder, name, child)) };
  }

  async file(path: string): Promise<Extract<TreeEntry, { type: 'file' }>> {
    const entry = namesIn(path).length === 0 ? EMPTY : await this.find(path);
    if (entry.type !== 'file') throw mistaken(path, entry);
    return entry;
  }

  private async find(path: string): Promise<TreeEntry> {
    const { top, mounted, within } = placeOf(namesIn(path));
    // One that nothing has changed is in no checkpoint.
    let entry = (await this.child(this.root, '/', top)) ?? EMPTY;
    let walked = mounted;
    for (const name of within) {
      if (entry.type !== 'folder') throw mistaken(walked, entry);
      const child = await this.child(entry.tree, walked, name);
      walked += `/${escaped(name)}`;
      if (!child) throw new ApiError(404, `path: There was no ${quote(walked)} at this event.`);
      entry = child;
    }
    return entry;
  }

  private child(tree: string | null, folder: string, name: string): Promise<TreeEntry | undefined> {
    return findEntry(this.store, tree, name).catch((error: unknown) => Promise.reject(naming(folder, error)));
  }
}

/** The saved folder that a path is in: its name in a checkpoint, its path in a sandbox, and the way on from there. */
export function placeOf(names: string[]): { top: string; mounted: string; within: string[] } {
  for (const [top, mounted] of Object.entries(SAVED_FOLDERS)) {
    const way = namesIn(mounted);
    if (way.every((name, index) => name === names[index]))
      return { top, mounted, within: names.slice(way.length) };
  }
  throw new ApiError(
    404,
    `path: Checkpoints hold only what is in ${Object.values(SAVED_FOLDERS).join(', ')}.`,
  );
}

/** The same for either case, and for either way of writing an accent. */
function folded(text: string): string {
  return text.toLowerCase().normalize();
}

function naming(folder: string, error: unknown): unknown {
  return error instanceof DamagedError ? new DamagedError(`the listing of ${quote(folder)}`) : error;
}

function describe(folder: string, name: string, entry: TreeEntry): SavedFile {
  const { mtime } = entry;
  const common = {
    name: nameAsText(name),
    path: `${folder}/${escaped(name)}`,
    modified_at: mtime >= 0 && mtime <= LAST_TIME ? normalizeTime(new Date(mtime).toISOString()) : null,
    mode: entry.mode & 0o7777,
  };
  if (entry.type === 'file') return { type: 'file', ...common, size_bytes: entry.size };
  return entry.type === 'symlink'
    ? { type: 'symlink', ...common, target: nameAsText(entry.target) }
    : { type: 'folder', ...common };
}

function mistaken(path: string, entry: TreeEntry): ApiError {
  if (entry.type === 'symlink')
    return invalid(
      `path: ${quote(path)} is a link to ${quote(nameAsText(entry.target))}, and links are not followed.`,
    );
  return invalid(
    entry.type === 'file'
      ? `path: ${quote(path)} is a file, and not a folder.`
      : `path: ${quote(path)} is a folder, and not a file.`,
  );
}

// A checkpoint's names are bytes, one to a character. The API's paths are text, in which `%XX` stands for a byte.

export function nameAsText(name: string): string {
  return Buffer.from(name, 'latin1').toString();
}

/** Escapes only what would not read back the same, so most names stay as they are. */
export function escaped(name: string): string {
  const unambiguous = name.replace(/%(?=[0-9a-f]{2})/gi, '%25');
  return isUtf8(Buffer.from(name, 'latin1'))
    ? nameAsText(unambiguous)
    : unambiguous.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function namesIn(path: string): string[] {
  return path
    .split('/')
    .filter((name) => name !== '')
    .map((name) =>
      Buffer.from(name)
        .toString('latin1')
        .replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
    );
}
