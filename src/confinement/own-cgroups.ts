// The cgroups that this process is in, and whether it may make others beneath them.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { isWithin, unescaped } from '../runner/mount-table.js';

const CONTROLLERS = ['memory', 'pids', 'cpu'] as const;
export type Controller = (typeof CONTROLLERS)[number];

/** A group in one hierarchy. Version 1 has a hierarchy for each controller, and version 2 has one for all. */
export interface Cgroup {
  folder: string;
  version: 1 | 2;
  controllers: Controller[];
}

/** On version 2, a group that gives controllers to its children can hold no process. So the server is in this child. */
const SERVER_GROUP = 'cuttle-server';

/** `proc` is where the process's `cgroup` and `mountinfo` are. */
export function ownCgroups(proc = '/proc/self'): Cgroup[] {
  const mounts = [
    ...textOf(join(proc, 'mountinfo')).matchAll(/^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm),
  ];
  return [...textOf(join(proc, 'cgroup')).matchAll(/^\d+:([^:]*):(.*)$/gm)].flatMap(
    ([, names = '', path = '']): Cgroup[] => {
      const [, root, point] =
        mounts.findLast(
          ([, root = '', , type, options]) =>
            (names ? `,${options},`.includes(`,${names},`) : type === 'cgroup2') &&
            isWithin(path, unescaped(root)),
        ) ?? [];
      if (!root || !point) return [];
      const folder = join(unescaped(point), relative(unescaped(root), path));
      const offered = (names || textOf(join(folder, 'cgroup.controllers'))).split(/[,\s]/);
      const controllers = CONTROLLERS.filter((name) => offered.includes(name));
      return controllers.length > 0 ? [{ folder, version: names ? 1 : 2, controllers }] : [];
    },
  );
}

/** The group beneath which others can have the controllers of `own`. Throws, with the reason, if there is none. */
export function makeRoomIn(own: Cgroup): Cgroup {
  if (own.version === 1) return own;
  const isAside = basename(own.folder) === SERVER_GROUP;
  const isRoot = !existsSync(join(own.folder, 'cgroup.type'));
  if (!isAside && !isRoot) stepAside(own.folder);
  const folder = isAside ? dirname(own.folder) : own.folder;
  const offered = textOf(join(folder, 'cgroup.controllers')).split(/\s/);
  const home = { ...own, folder, controllers: CONTROLLERS.filter((name) => offered.includes(name)) };
  passControllersOn(home);
  return home;
}

export function passControllersOn({ folder, version, controllers }: Cgroup): void {
  if (version === 2)
    writeFileSync(join(folder, 'cgroup.subtree_control'), controllers.map((name) => `+${name}`).join(' '));
}

/** The tightest of the limits that these files set, in these groups and in those above them. */
export function tightestLimit(groups: Cgroup[], files: string[]): number {
  const upFrom = (folder: string): string[] =>
    folder !== '/' && existsSync(join(folder, 'cgroup.procs')) ? [folder, ...upFrom(dirname(folder))] : [];
  const limits = groups
    .flatMap(({ folder }) => upFrom(folder))
    .flatMap((folder) => files.map((file) => Number(textOf(join(folder, file)))));
  return Math.min(...limits.filter((limit) => limit > 0));
}

function stepAside(folder: string): void {
  // While sandboxes were left in such a group, systemd could not start the next server in it.
  if (folder.endsWith('.service'))
    throw new Error(`${basename(folder)} lacks DelegateSubgroup=${SERVER_GROUP}`);
  if (textOf(join(folder, 'cgroup.procs')).trim() !== String(process.pid))
    throw new Error(`other processes share the cgroup ${folder}`);
  mkdirSync(join(folder, SERVER_GROUP), { recursive: true });
  writeFileSync(join(folder, SERVER_GROUP, 'cgroup.procs'), String(process.pid));
}

/** Empty if the kernel has no such file. */
function textOf(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8') : '';
}
