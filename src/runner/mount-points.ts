// The mount points within the saved folders. What is in a read-only one is neither saved nor restored.

import { accessSync, constants, existsSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { hasMachine } from './machine.js';
import { MACHINE } from './machine-layout.js';
import { isWithin, unescaped } from './mount-table.js';
import { isInSystem, onDisk, withinSystem } from './paths.js';
import { HOME, KEPT_IN_HOME, SAVED_FOLDERS, SKILLS_DIR, SYSTEM_CHANGES } from './protocol.js';

const [UPLOADS, SKILLS] = ['session/uploads', 'workspace/skills'];
/** The agent has a mount over it, so the runner may try things there. */
export const UNDER_PROC = `${SYSTEM_CHANGES}/proc`;

function isReadOnly(path: string): boolean {
  try {
    accessSync(onDisk(path), constants.W_OK);
    return false;
  } catch {
    return existsSync(onDisk(path));
  }
}

const skills = mounts()
  .filter(({ target }) => dirname(target) === SKILLS_DIR)
  .map(({ target }) => basename(target));

export const READ_ONLY = new Set([
  ...[UPLOADS, ...skills.map((name) => `${SKILLS}/${name}`)].filter(isReadOnly),
  UNDER_PROC,
]);

/** Where saved files can be written. The folder of skills is a mount of its own, if it has any. */
export const WRITABLE_MOUNTS = [...Object.values(SAVED_FOLDERS), ...(skills.length > 0 ? [SKILLS_DIR] : [])];

let mountedInMachine: string[] | undefined;

/** Whether mounts are in the way of a checkpoint's entry, as when a fork has skills that its parent had not. */
export function isCovered(path: string): boolean {
  if (isInSystem(path)) {
    mountedInMachine ??= mounts()
      .filter(({ target }) => target.startsWith(`${MACHINE.root}/`))
      .map(({ target }) => target.slice(MACHINE.root.length));
    return !hasMachine || ['/proc', ...mountedInMachine].some((point) => isWithin(withinSystem(path), point));
  }
  if (path === SKILLS) return skills.length > 0;
  return [2, 3].some((depth) => READ_ONLY.has(path.split('/', depth).join('/')));
}

/**
 * Whether a saved file can be written only by a path in its saved folder. A hard link cannot cross from one mount to
 * another. So that holds if each is a mount, and no other writable mount lies within it or shows the same files.
 * The folders that are kept in the home folder are no leak: all that is in them has a path there, which `recordPathOf` knows.
 */
export function areSavedFoldersSealed(): boolean {
  // The machine has the same mounts again.
  const writable = mounts().filter(({ isWritable, target }) => isWritable && !isWithin(target, MACHINE.root));
  return WRITABLE_MOUNTS.every((folder) => {
    const own = writable.find(({ target }) => target === folder);
    if (!own) return false;
    const overlaps = (source: string): boolean =>
      isWithin(source, own.source) || isWithin(own.source, source);
    const isKept = ({ source, target }: typeof own): boolean =>
      folder === HOME &&
      Object.entries(KEPT_IN_HOME).some(
        ([path, name]) => source === `${own.source}/${name}` && [path, `${HOME}/${name}`].includes(target),
      );
    return !writable.some(
      (other) =>
        other !== own &&
        !isKept(other) &&
        ((isWithin(other.target, folder) && !WRITABLE_MOUNTS.includes(other.target)) ||
          (other.device === own.device && overlaps(other.source))),
    );
  });
}

function mounts(): { device?: string; source: string; target: string; isWritable: boolean }[] {
  return readFileSync('/proc/self/mountinfo', 'latin1')
    .split('\n')
    .map((line) => line.split(' ').map(unescaped))
    .map(([, , device, source = '', target = '', options = '']) => ({
      device,
      source,
      target,
      isWritable: options.startsWith('rw'),
    }));
}
