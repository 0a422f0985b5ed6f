import { chmodSync, type PathLike } from 'node:fs';
import { hasMachine } from './machine.js';
import { MACHINE } from './machine-layout.js';
import { KEPT_IN_HOME, SAVED_FOLDERS, SYSTEM_CHANGES } from './protocol.js';

const roots = new Map(
  Object.entries({ ...SAVED_FOLDERS, ...(hasMachine && { [SYSTEM_CHANGES]: MACHINE.upper }) }),
);
/** The names of the folders that this sandbox saves. */
export const ROOTS = [...roots.keys()];
/** In a machine, all else is the system. */
const NEVER_SAVED = /^\/((tmp|run|dev|proc|opt\/cuttle)(\/|$)|memfd:|SYSV|\[aio\]|anon_hugepage)/;
const places = [
  ...roots,
  ...Object.entries(KEPT_IN_HOME).map(([path, name]) => [`home/${name}`, path] as const),
];

/** Where a record's path is for the runner, with one byte to a character. */
export function inSandbox(path: string): string {
  const slash = path.indexOf('/');
  return slash === -1 ? `${roots.get(path)}` : `${roots.get(path.slice(0, slash))}${path.slice(slash)}`;
}

/** The reverse, for a path within the saved folders or those kept in the home folder. */
export function recordPathOf(whole: string): string | undefined {
  for (const [name, root] of places)
    if (whole === root || whole.startsWith(`${root}/`)) return name + whole.slice(root.length);
  return undefined;
}

/** The same, for a path as the agent's programs have it. */
export function recordPathOfAgents(whole: string): string | undefined {
  const path = recordPathOf(whole);
  if (!hasMachine || (path !== undefined && !isInSystem(path))) return path;
  return whole.startsWith('/') && !NEVER_SAVED.test(whole) ? SYSTEM_CHANGES + whole : undefined;
}

/** The name of the saved folder that a record's path is in. */
export function rootOf(path: string): string {
  return path.split('/', 1)[0] ?? path;
}

export function isInSystem(path: string): boolean {
  return path === SYSTEM_CHANGES || path.startsWith(`${SYSTEM_CHANGES}/`);
}

/** The path in the machine of a record's path in the system. Its root is empty. */
export function withinSystem(path: string): string {
  return path.slice(SYSTEM_CHANGES.length);
}

/** Where to read what is at a record's path. */
export function onDisk(path: string): PathLike {
  return bytesOf(inSandbox(path));
}

/** Where to write it. Only the overlay may write in its upper folder. */
export function toWrite(path: string): PathLike {
  return isInSystem(path) ? bytesOf(MACHINE.root + withinSystem(path)) : onDisk(path);
}

/** A path as `fs` takes it. Strings are much the faster, and exact for ASCII. */
export function bytesOf(whole: string): PathLike {
  return /[\x80-\xff]/.test(whole) ? Buffer.from(whole, 'latin1') : whole;
}

/** Lends the owner permissions that it has taken from itself. Returns the way to give them back, if any were lent. */
export function lendPermissions(path: string, mode: number, needed: number): (() => void) | undefined {
  // Beside a machine, the runner needs none.
  if (hasMachine || (mode & needed) === needed) return undefined;
  const setMode = (value: number): void => {
    try {
      chmodSync(onDisk(path), value & 0o7777);
    } catch {
      // It is gone, which the next access finds too.
    }
  };
  setMode(mode | needed);
  return () => setMode(mode);
}
