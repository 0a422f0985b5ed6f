import { chmodSync, type PathLike } from 'node:fs';
import { KEPT_IN_HOME, SAVED_FOLDERS } from './protocol.js';

const roots = new Map(Object.entries(SAVED_FOLDERS));
const places = [
  ...roots,
  ...Object.entries(KEPT_IN_HOME).map(([path, name]) => [`home/${name}`, path] as const),
];

/** Where a record's path is in this sandbox, with one byte to a character. */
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

/** A record's path, as `fs` takes it. Strings are much the faster, and exact for ASCII. */
export function onDisk(path: string): PathLike {
  const whole = inSandbox(path);
  return /[\x80-\xff]/.test(whole) ? Buffer.from(whole, 'latin1') : whole;
}

/** Lends the owner permissions that it has taken from itself. Returns the way to give them back, if any were lent. */
export function lendPermissions(path: string, mode: number, needed: number): (() => void) | undefined {
  if ((mode & needed) === needed) return undefined;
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
