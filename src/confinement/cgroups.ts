// The cgroups of one server's sandboxes. In each hierarchy they are laid out like this, beneath the server's own:
//
//   cuttle-<installation>   the totals; it exists only while a sandbox does
//     <sandbox>             the commands, each shell of which the runner starts in it
//     <sandbox>.runner      the rest, which therefore outlives a command that takes all the memory or processes
//
// The jails of its harnesses have a parent of their own, with a single group for each.

import { existsSync, mkdirSync, readdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { readFile, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { CGROUP_FDS } from '../runner/protocol.js';
import { shellQuote } from '../runner/quoting.js';
import { codeOf } from '../wire/errors.js';
import { type Cgroup, type Controller, makeRoomIn, passControllersOn } from './own-cgroups.js';

export interface Amounts {
  memory_mb: number;
  processes: number;
  cpus?: number | undefined;
}

const RUNNER = '.runner';
/** The kernel's default, in microseconds. */
const CPU_PERIOD = 100_000;
/** A group can be removed only once its processes have ended, which takes a moment after they are killed. */
const EMPTY_WITHIN_MS = 5000;

/** A file, what to write in it, and the error that does no harm there. */
type Setting = [file: string, value: string | number, harmless?: string];

export class Cgroups {
  private readonly parents: Cgroup[];

  /** Throws, with the reason, unless memory and processes can both be limited. CPU is limited if it can be. */
  constructor(
    own: Cgroup[],
    name: string,
    private readonly totals: Amounts,
  ) {
    this.parents = own.flatMap((group) => {
      try {
        const home = makeRoomIn(group);
        const parent = { ...home, folder: join(home.folder, name) };
        this.setUp(parent);
        removeIfEmpty(parent.folder);
        return [parent];
      } catch (error) {
        if (group.controllers.every((controller) => controller === 'cpu')) return [];
        throw error;
      }
    });
    for (const needed of ['memory', 'pids'] as const)
      if (!this.has(needed)) throw new Error(`the server's cgroup has no ${needed} controller`);
  }

  has(controller: Controller): boolean {
    return this.parents.some(({ controllers }) => controllers.includes(controller));
  }

  /** The folders of a sandbox's groups, whether or not they exist. */
  foldersOf(id: string): string[] {
    return this.parents.flatMap(({ folder }) => [join(folder, id), join(folder, id + RUNNER)]);
  }

  /** The ids of the sandboxes that have groups. */
  list(): string[] {
    const names = this.parents
      .flatMap(({ folder }) => groupsIn(folder))
      .map((name) => name.replace(RUNNER, ''));
    return [...new Set(names)];
  }

  /**
   * Makes a sandbox's groups. Gives the bash with which a process enters the runner's, and opens `CGROUP_FDS`. None of
   * those files sets a limit, and the kernel judges a write by who opened the file, so the sandbox's user does not matter.
   */
  make(id: string, commands: Amounts, runner: Amounts): string {
    const steps = this.parents.flatMap((parent, index) => {
      if (!existsSync(parent.folder)) this.setUp(parent);
      const { controllers } = parent;
      const folder = join(parent.folder, id);
      makeGroup(folder, settingsFor(parent, commands));
      makeGroup(folder + RUNNER, settingsFor(parent, runner));
      const entrance = entranceOf(parent);
      const counters: Record<Controller, [number, string][]> = {
        memory: [[CGROUP_FDS.memoryEvents, memoryEventsOf(parent)]],
        pids: [
          [CGROUP_FDS.processEvents, 'pids.events'],
          [CGROUP_FDS.processCount, 'pids.current'],
        ],
        cpu: [],
      };
      return [
        `echo 0 > ${shellQuote(join(folder + RUNNER, entrance))}`,
        `exec ${CGROUP_FDS.firstEntrance + index}> ${shellQuote(join(folder, entrance))}`,
        ...controllers
          .flatMap((controller) => counters[controller])
          .map(([descriptor, file]) => `exec ${descriptor}< ${shellQuote(join(folder, file))}`),
      ];
    });
    return `${steps.join(' && ')} || exit`;
  }

  /** Makes one group, and gives the bash with which a process enters it. */
  makeSingle(id: string, amounts: Amounts): string {
    const steps = this.parents.map((parent) => {
      if (!existsSync(parent.folder)) this.setUp(parent);
      makeGroup(join(parent.folder, id), settingsFor(parent, amounts));
      return `echo 0 > ${shellQuote(join(parent.folder, id, entranceOf(parent)))}`;
    });
    return `${steps.join(' && ')} || exit`;
  }

  /** The controller that has killed a process of this group or refused it one, if any has. */
  async limitMetBy(id: string): Promise<'memory' | 'pids' | undefined> {
    for (const parent of this.parents) {
      const counts = async (controller: Controller, file: string, line: RegExp): Promise<boolean> =>
        parent.controllers.includes(controller) &&
        line.test(await readFile(join(parent.folder, id, file), 'utf8').catch(() => ''));
      if (await counts('memory', memoryEventsOf(parent), /^oom_kill [1-9]/m)) return 'memory';
      if (await counts('pids', 'pids.events', /^max [1-9]/m)) return 'pids';
    }
    return undefined;
  }

  /** Removes the empty groups of parents named `<family>-<pid>`, where that process is gone. */
  removeOrphans(family: string): void {
    for (const home of this.parents.map(({ folder }) => dirname(folder))) {
      for (const name of groupsIn(home)) {
        const pid = name.startsWith(`${family}-`) && name.slice(family.length + 1);
        if (!pid || existsSync(`/proc/${pid}`)) continue;
        for (const id of groupsIn(join(home, name))) removeIfEmpty(join(home, name, id));
        removeIfEmpty(join(home, name));
      }
    }
  }

  /** How many descriptors a process must write to, to enter a sandbox's groups. */
  get entrances(): number {
    return this.parents.length;
  }

  private setUp(parent: Cgroup): void {
    const settings = settingsFor(parent, this.totals);
    if (parent.version === 1 && parent.controllers.includes('memory')) {
      // Before Linux 5.11, a limit does not cover the groups beneath unless this is set.
      settings.unshift(['memory.use_hierarchy', 1]);
      // An earlier server's total may be lower, and the limit on memory alone can never be above this one.
      if (existsSync(parent.folder)) settings.unshift(['memory.memsw.limit_in_bytes', -1, 'ENOENT']);
    }
    makeGroup(parent.folder, settings);
    passControllersOn(parent);
  }
}

/** Also removes the parents that this leaves empty. A group that stays busy is left for the next start. */
export async function removeCgroups(folders: string[]): Promise<void> {
  const deadline = performance.now() + EMPTY_WITHIN_MS;
  const isBusy = (error: unknown): boolean => codeOf(error) === 'EBUSY' && performance.now() < deadline;
  for (const folder of folders) while (await rmdir(folder).catch(isBusy)) await setTimeout(5);
  for (const parent of new Set(folders.map(dirname))) removeIfEmpty(parent);
}

/** A thread that moves itself through `tasks` takes no lock that would wait for every CPU. */
function entranceOf({ version }: Cgroup): string {
  return version === 1 ? 'tasks' : 'cgroup.procs';
}

function memoryEventsOf({ version }: Cgroup): string {
  return version === 1 ? 'memory.oom_control' : 'memory.events';
}

/** None, if the folder is gone. */
function groupsIn(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? entry.name : [],
    );
  } catch {
    return [];
  }
}

/** Synchronous, so that it cannot come between the making of a parent and of its child. */
function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // It has groups in it, or is gone.
  }
}

function makeGroup(folder: string, settings: Setting[]): void {
  mkdirSync(folder, { recursive: true });
  for (const [file, value, harmless] of settings) {
    try {
      writeFileSync(join(folder, file), String(value), { flag: 'r+' });
    } catch (error) {
      if (codeOf(error) !== harmless) throw error;
    }
  }
}

/** A kernel that does not account for swap lacks its files. Version 1 refuses more CPU than a group above allows. */
function settingsFor({ version, controllers }: Cgroup, { memory_mb, processes, cpus }: Amounts): Setting[] {
  const bytes = memory_mb * 2 ** 20;
  const quota = cpus && Math.round(cpus * CPU_PERIOD);
  const settings: Record<Controller, Setting[]> =
    version === 1
      ? {
          memory: [
            ['memory.limit_in_bytes', bytes],
            ['memory.memsw.limit_in_bytes', bytes, 'ENOENT'],
            ['memory.swappiness', 0],
          ],
          pids: [['pids.max', processes]],
          cpu: quota ? [['cpu.cfs_quota_us', quota, 'EINVAL']] : [],
        }
      : {
          memory: [
            ['memory.max', bytes],
            ['memory.swap.max', 0, 'ENOENT'],
          ],
          pids: [['pids.max', processes]],
          cpu: quota ? [['cpu.max', `${quota} ${CPU_PERIOD}`]] : [],
        };
  return controllers.flatMap((controller) => settings[controller]);
}
