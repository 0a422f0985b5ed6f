// What holds bubblewrap sandboxes to their limits: cgroups where the server can have them, and else rlimits and the watcher.

import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import { MB } from '../../../base/units.js';
import type { Config } from '../../../config/config.js';
import { type Amounts, Cgroups, removeCgroups } from '../../../confinement/cgroups.js';
import { type Cgroup, ownCgroups, tightestLimit } from '../../../confinement/own-cgroups.js';
import { CGROUP_VARIABLE, type CommandLimits } from '../../../runner/protocol.js';
import type { Recipe } from '../../../session/held-hand.js';
import { DATA } from '../../../store/data-dir.js';
import type { CloudConfig } from '../../../wire/environments.js';
import { messageOf } from '../../../wire/errors.js';
import { allowanceRefusal, limitsFor } from '../allowance.js';

/** What the command that starts a sandbox must do about its limits. */
export interface Confinement {
  /** Bash to run first, on the host. Descriptors 10 to 15, which it may open, must reach the runner. */
  enter: string;
  /** For the runner's bubblewrap. */
  options: string[];
  /** For `prlimit`, inside the sandbox, where the one on processes counts that sandbox's alone. */
  rlimits: string[];
  memory_mb: number;
}

/** Kept in a sandbox's folder, since a later server may have other limits, and be in another cgroup. */
const given = z.object({ memory_mb: z.number(), cgroups: z.array(z.string()) });
const GIVEN = 'limits.json';

const enforcement = z.object({
  totals: z.object({ memory_mb: z.number(), processes: z.number() }),
  limitsCpu: z.boolean(),
  /** Why there are no cgroups, if there are none. */
  obstacle: z.string().optional(),
});
export type Enforcement = z.infer<typeof enforcement>;

export class Limiter {
  private found: { cgroups?: Cgroups; enforcement: Enforcement } | undefined;

  /** `root` has a folder for each sandbox. */
  constructor(
    private readonly root: string,
    private readonly limits: Config['sandboxes'],
  ) {}

  get enforcement(): Enforcement {
    return this.find().enforcement;
  }

  /** Clears away the groups of sandboxes that are gone, and notes what is in force for `cuttle doctor`. */
  async open(): Promise<void> {
    const { cgroups, enforcement } = this.find();
    const gone = cgroups?.list().filter((id) => !existsSync(join(this.root, id))) ?? [];
    await removeCgroups(gone.flatMap((id) => cgroups?.foldersOf(id) ?? []));
    try {
      writeFileSync(join(dirname(this.root), DATA.limits), JSON.stringify(enforcement));
    } catch {
      // A server must be able to start on a full disk.
    }
  }

  refusalOf(config: CloudConfig): string | undefined {
    if (config.cpus && !this.enforcement.limitsCpu)
      return 'config.cpus: This server has no cgroup with which to limit CPU. Leave it out, or ask the operator to run `cuttle doctor`, which says how to get one.';
    return allowanceRefusal(config, this.limits);
  }

  /** For the sandbox that is about to start in `folder`. With no recipe, it gets the defaults. */
  confine(folder: string, recipe?: Recipe): Confinement {
    const { cgroups } = this.find();
    const id = basename(folder);
    const own = limitsFor(recipe, this.limits);
    const { memory_mb, processes, disk_mb } = own;
    writeFileSync(join(folder, GIVEN), JSON.stringify({ memory_mb, cgroups: cgroups?.foldersOf(id) ?? [] }));
    const always = [`--fsize=${disk_mb * MB}`, '--core=0'];
    if (!cgroups) {
      // It also counts memory that is only reserved, which breaks some programs. So it is only for want of a cgroup.
      const rlimits = [...always, `--nproc=${processes}`, `--data=${memory_mb * MB}`];
      return { enter: '', options: [], rlimits, memory_mb };
    }
    const told: CommandLimits = { memory_mb, processes, entrances: cgroups.entrances };
    return {
      enter: cgroups.make(id, own, this.limits),
      options: ['--setenv', CGROUP_VARIABLE, JSON.stringify(told)],
      rlimits: always,
      memory_mb,
    };
  }

  /** The limit on its memory, unless the kernel enforces that. */
  watchedMemoryOf(folder: string): number | undefined {
    const { memory_mb, cgroups } = read(given, join(folder, GIVEN)) ?? { ...this.limits, cgroups: [] };
    return cgroups.length > 0 ? undefined : memory_mb;
  }

  /** For a sandbox that has been killed. Its folder may be removed as soon as this has been called. */
  release(folder: string): Promise<void> {
    return removeCgroups(read(given, join(folder, GIVEN))?.cgroups ?? []);
  }

  private find(): NonNullable<Limiter['found']> {
    if (this.found) return this.found;
    const own = ownCgroups();
    const totals = totalsFor(this.limits, own);
    const installation = createHash('sha256').update(resolve(this.root)).digest('hex').slice(0, 16);
    try {
      const cgroups = new Cgroups(own, `cuttle-${installation}`, totals);
      this.found = { cgroups, enforcement: { totals, limitsCpu: cgroups.has('cpu') } };
    } catch (error) {
      this.found = { enforcement: { totals, limitsCpu: false, obstacle: messageOf(error) } };
    }
    return this.found;
  }
}

/** What the last server to start on this data folder found. */
export function enforcementIn(dataDir: string): Enforcement | undefined {
  return read(enforcement, join(dataDir, DATA.limits));
}

/** By default, a quarter of what the server may use is left for it and for the machine, and at least 512 MB. */
function totalsFor({ total_memory_mb, total_processes }: Config['sandboxes'], own: Cgroup[]): Amounts {
  const memory = Math.min(totalmem(), tightestLimit(own, ['memory.max', 'memory.limit_in_bytes'])) / MB;
  const ofKernel = ['pid_max', 'threads-max']
    .map((name) => `/proc/sys/kernel/${name}`)
    .map((path) => read(z.number(), path) ?? 32_768);
  const processes = Math.min(...ofKernel, tightestLimit(own, ['pids.max']));
  return {
    memory_mb: total_memory_mb ?? Math.floor(Math.max(256, Math.min(memory * 0.75, memory - 512))),
    processes: total_processes ?? Math.floor(processes * 0.75),
  };
}

/** Nothing, if the file is missing or was cut short. */
function read<Value>(schema: z.ZodType<Value>, path: string): Value | undefined {
  try {
    return schema.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    return undefined;
  }
}
