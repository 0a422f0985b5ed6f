// What a sandbox has besides its own files. No checkpoint holds any of it.

import { MEMORY_DIR, SKILLS_DIR, UPLOADS_DIR } from '../../runner/protocol.js';
import type { HandRecord } from '../hand.js';

/** A `path` is within `UPLOADS_DIR`, or is or lies within a folder of `SKILLS_DIR` or `MEMORY_DIR`. */
export type Mount = StoredMount | FolderMount;

/** A read-only file, or a read-only folder with the files of a tar archive. */
export interface StoredMount {
  path: string;
  form: 'file' | 'tar';
  /** Names the bytes. They are read again only when it changes. */
  contentId: string;
  read(): AsyncIterable<Buffer>;
}

/** A folder of `MEMORY_DIR` that starts empty. Other mounts fill a read-only one, and only the sandbox a writable one. */
interface FolderMount {
  path: string;
  form: 'read_only' | 'writable';
}

/** What one feature has mounted in a hand. It is asked before every call. */
export type MountSource = (hand: HandRecord) => Promise<Mount[]>;

/** A folder that is a filesystem of its own, so that it cannot be moved or removed. A sandbox's are fixed when it starts. */
export interface MountPoint {
  path: string;
  writable: boolean;
}

const POINT = new RegExp(`^(${UPLOADS_DIR}|(${SKILLS_DIR}|${MEMORY_DIR})/[^/]+)(?=/|$)`);

export function pointOf(path: string): string {
  const point = POINT.exec(path)?.[0];
  if (point === undefined || /\/\.{0,2}(\/|$)/.test(path))
    throw new Error(`Nothing can be mounted at ${path}.`);
  return point;
}

/** Outermost first. Every sandbox has one for uploads, since a file can be added at any time. */
export function pointsFor(mounts: Mount[]): MountPoint[] {
  const paths = new Set([UPLOADS_DIR, ...mounts.map(({ path }) => pointOf(path))]);
  const writable = new Set(mounts.filter(({ form }) => form === 'writable').map(({ path }) => path));
  // An ordinary folder could be renamed, with the skills in it.
  if ([...paths].some((path) => path.startsWith(SKILLS_DIR))) writable.add(SKILLS_DIR);
  return [...new Set([...paths, ...writable])].sort().map((path) => ({ path, writable: writable.has(path) }));
}
