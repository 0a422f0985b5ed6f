// A sandbox's private folder on the host, and how its parts are mounted.

import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { HOME, KEPT_IN_HOME, MEMORY_DIR, SAVED_FOLDERS, SKILLS_DIR } from '../../../runner/protocol.js';
import type { MountPoint } from '../../mounts/mount.js';
import type { System } from '../systems/systems.js';
import { makeFolder } from './folders.js';
import { hostPlan } from './host-plan.js';
import type { LayerParts } from './layers.js';
import { machinePlan } from './machine-plan.js';
import type { BindMount, Plan } from './plan.js';

export const MOUNTS = 'mounts';
/** Has an empty folder for each memory store to be mounted on. */
const STORE_POINTS = 'store-points';
/** For the overlay of a sandbox that has a system of its own. */
const CHANGES = 'changes';
export const UPPER = `${CHANGES}/upper`;
const WORK = `${CHANGES}/work`;
/** Checkpoints cover what the agent adds beside its skills. */
const SKILLS = 'skills';
const IN_HOME = Object.values(KEPT_IN_HOME).map((name) => `home/${name}`);

export interface Contents {
  /** Unset for the host's. */
  system?: System;
  points?: MountPoint[];
  layer?(folder: string): LayerParts;
}

/** Makes a sandbox's folders, and gives the plan that mounts them. One that `isResumed` has those with its saved files. */
export function layOut(folder: string, { system, layer, points = [] }: Contents, isResumed: boolean): Plan {
  if (isResumed) {
    requirePlainFolders(folder, points);
  } else {
    fs.mkdirSync(folder, { mode: 0o700 });
    const forOverlay = system ? [CHANGES, UPPER] : [];
    for (const name of [...Object.keys(SAVED_FOLDERS), 'session/outputs', ...IN_HOME, ...forOverlay])
      makeFolder(join(folder, name));
  }
  // The folder that holds all sandboxes keeps others out.
  fs.chmodSync(folder, 0o711);
  if (system) makeFolder(join(folder, WORK));
  fs.mkdirSync(join(folder, STORE_POINTS));
  fs.chmodSync(join(folder, STORE_POINTS), 0o755);

  const packages = layer?.(folder);
  const plan = system ? machinePlan({ system, changes: join(folder, CHANGES), packages }) : hostPlan();
  const added = [...(packages ? [packages.mount] : []), ...points.map((point) => makePoint(folder, point))];
  return { ...plan, mounts: [...plan.mounts, ...ownMounts(folder), ...added] };
}

/** All in a sandbox's folder that holds none of its saved files. */
export function leftoversIn(folder: string): string[] {
  const saved = [...Object.keys(SAVED_FOLDERS), SKILLS, CHANGES];
  const others = fs.readdirSync(folder).filter((name) => !saved.includes(name));
  return [...others, WORK].map((name) => join(folder, name));
}

/**
 * bubblewrap would follow a link at any of these, which lie within what the last sandbox could write. They were mount
 * points there, so none should be one. Each is looked at after those that lead to it, and nothing runs that could change it.
 */
function requirePlainFolders(folder: string, points: MountPoint[]): void {
  const skills = points.filter(({ path }) => dirname(path) === SKILLS_DIR);
  for (const name of [
    ...[...IN_HOME, 'home/.mnt/session', 'home/.mnt/memory', 'session/uploads'],
    ...skills.flatMap(({ path }) => ['workspace/skills', join(SKILLS, basename(path))]),
  ])
    if (!fs.lstatSync(join(folder, name)).isDirectory()) throw new Error(`${name} is not a folder.`);
}

/** Outermost first. */
function ownMounts(folder: string): BindMount[] {
  const bind = (name: string, target: string): BindMount => ({
    source: join(folder, name),
    target,
    writable: true,
  });
  const kept = Object.entries(KEPT_IN_HOME);
  return [
    ...kept.map(([path, name]) => bind(`home/${name}`, path)),
    ...Object.entries(SAVED_FOLDERS).map(([name, path]) => bind(name, path)),
    // As mount points they cannot be moved or replaced, so every checkpoint has them as folders.
    ...kept.map(([, name]) => bind(`home/${name}`, `${HOME}/${name}`)),
    // Read-only, so that nothing which is written there can pass for a memory.
    { source: join(folder, STORE_POINTS), target: MEMORY_DIR },
  ];
}

/** A writable one is kept apart, since the keeper must not work where a sandbox can plant a link. */
function makePoint(folder: string, { path, writable }: MountPoint): BindMount {
  const source = writable ? writableFolderFor(folder, path) : join(folder, MOUNTS, path);
  if (!writable) {
    fs.mkdirSync(source, { recursive: true });
    fs.chmodSync(source, 0o755);
  }
  if (dirname(path) === MEMORY_DIR) fs.mkdirSync(join(folder, STORE_POINTS, basename(path)));
  return { source, target: path, writable };
}

function writableFolderFor(folder: string, path: string): string {
  const source = join(folder, path === SKILLS_DIR ? SKILLS : `writable-${randomUUID()}`);
  if (!fs.existsSync(source)) makeFolder(source);
  return source;
}

export function writeFiles(folder: string, files: Record<string, string | Buffer>): BindMount[] {
  return Object.entries(files).map(([target, content]) => {
    const source = join(folder, basename(target));
    fs.writeFileSync(source, content);
    fs.chmodSync(source, 0o555);
    return { source, target };
  });
}
