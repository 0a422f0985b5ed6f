// The mount points within the saved folders. What is in a read-only one is neither saved nor restored.

import { accessSync, constants, existsSync, readdirSync } from 'node:fs';
import { onDisk } from './paths.js';

const [UPLOADS, SKILLS] = ['session/uploads', 'workspace/skills'];

function isReadOnly(path: string): boolean {
  try {
    accessSync(onDisk(path), constants.W_OK);
    return false;
  } catch {
    return existsSync(onDisk(path));
  }
}

const skills = existsSync(onDisk(SKILLS)) ? readdirSync(onDisk(SKILLS), 'latin1') : [];

/** Found as the runner starts, before any call can have made such a folder. */
export const READ_ONLY = new Set([UPLOADS, ...skills.map((name) => `${SKILLS}/${name}`)].filter(isReadOnly));

/** Whether mounts are in the way of a checkpoint's entry, as when a fork has skills that its parent had not. */
export function isCovered(path: string): boolean {
  if (path === SKILLS) return skills.length > 0;
  return [2, 3].some((depth) => READ_ONLY.has(path.split('/', depth).join('/')));
}
