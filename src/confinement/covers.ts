// Options for bubblewrap that hide some of what a mounted folder holds.

import { type Dirent, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Each mount takes most of a millisecond. */
const MAX_LISTED = 256;

/** Options, and the path at which they mount. */
export type PlacedMount = [at: string, options: string[]];

/** A cover on a file falls off when an editor replaces that file. So its folder is made anew without it, if that is small. */
export function coversFor(hidden: string[]): PlacedMount[] {
  const isFolder = (path: string): boolean =>
    lstatSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
  return [...new Set(hidden.map(dirname))].flatMap((folder): PlacedMount[] => {
    const here = hidden.filter((path) => dirname(path) === folder);
    const entries = here.every(isFolder) ? [] : entriesOf(folder);
    if (entries.length === 0 || entries.length > MAX_LISTED)
      return here.map((path) => [
        path,
        isFolder(path) ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path],
      ]);
    const rest = entries.flatMap((entry) => {
      const path = join(folder, entry.name);
      if (here.includes(path)) return [];
      return entry.isSymbolicLink() ? sameLink(path) : readOnlyBind(path);
    });
    return [[folder, ['--tmpfs', folder, ...rest]]];
  });
}

export function outermostFirst(mounts: PlacedMount[]): string[] {
  return mounts.toSorted(([a], [b]) => a.length - b.length).flatMap(([, options]) => options);
}

/** Makes covers read-only. It comes after all that is mounted in them. */
export function sealed(covers: PlacedMount[]): string[] {
  return covers.flatMap(([at, [kind]]) => (kind === '--tmpfs' ? ['--remount-ro', at] : []));
}

export const readOnlyBind = (path: string): string[] => ['--ro-bind-try', path, path];
export const sameLink = (path: string): string[] => ['--symlink', readlinkSync(path), path];

/** None, if it is missing or out of this user's reach. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
