// What holds jails to their limits: cgroups where the server can have them, and else an rlimit and a look at what each uses.

import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { totalmem } from 'node:os';
import { MB } from '../../base/units.js';
import { type Amounts, Cgroups, removeCgroups } from '../../confinement/cgroups.js';
import { ownCgroups, tightestLimit } from '../../confinement/own-cgroups.js';
import { memoryOf, tasksOf } from '../../confinement/usage.js';
import { HOME } from '../../runner/protocol.js';

/** Half of the process ids that the smallest machines have. */
const TOTAL_PROCESSES = 16_384;
const GROUP = 'cuttle-jails';

/** The folders that a jail can write to, and their sizes. They are in memory. */
export const SCRATCH = { [HOME]: 512 * MB, '/tmp': 128 * MB };

type Resource = 'memory' | 'pids';

export interface JailLimits {
  /** Bash to run first, on the host. */
  enter: string;
  /** Goes before the command, inside the jail. */
  prefix: string[];
  /** Says which limit the jail has passed, if any. `pid` is its bubblewrap's. */
  excess(pid: number | undefined): Promise<string | undefined>;
  release(): Promise<void>;
}

export class JailLimiter {
  private found: { cgroups?: Cgroups } | undefined;

  constructor(private readonly amounts: Amounts) {}

  forOneJail(): JailLimits {
    const { amounts } = this;
    this.found ??= { cgroups: cgroupsFor(amounts) };
    const { cgroups } = this.found;
    if (!cgroups)
      return {
        enter: '',
        prefix: ['prlimit', `--nproc=${amounts.processes}`, 'nice'],
        excess: async (pid) => this.inWords(await overused(pid, amounts)),
        release: async () => {},
      };
    const id = randomUUID();
    return {
      enter: cgroups.makeSingle(id, amounts),
      prefix: [],
      excess: async () => this.inWords(await cgroups.limitMetBy(id)),
      release: () => removeCgroups(cgroups.foldersOf(id)),
    };
  }

  private inWords(resource: Resource | undefined): string | undefined {
    const { memory_mb, processes } = this.amounts;
    const words = {
      memory: `It ran out of memory. It may use ${memory_mb} MB, which jails.memory_mb sets in the config file.`,
      pids: `It started too many processes and threads. It may have ${processes}, which jails.processes sets in the config file.`,
    };
    return resource && words[resource];
  }
}

/** All of a server's jails together may use half of the memory that the server may. */
function cgroupsFor({ memory_mb, processes }: Amounts): Cgroups | undefined {
  const own = ownCgroups();
  const memory = Math.min(totalmem(), tightestLimit(own, ['memory.max', 'memory.limit_in_bytes']));
  const totals = {
    memory_mb: Math.max(memory_mb, Math.floor(memory / MB / 2)),
    processes: Math.max(processes, TOTAL_PROCESSES),
  };
  try {
    const cgroups = new Cgroups(own, `${GROUP}-${process.pid}`, totals);
    cgroups.removeOrphans(GROUP);
    return cgroups;
  } catch {
    return undefined;
  }
}

/** For a jail that has no cgroup. */
export async function overused(pid: number | undefined, amounts: Amounts): Promise<Resource | undefined> {
  const first = Number(await readFile(`/proc/${pid}/task/${pid}/children`, 'utf8').catch(() => ''));
  if (!first) return undefined;
  if ((await tasksOf(first)) >= amounts.processes) return 'pids';
  return (await memoryOf(first, Object.keys(SCRATCH))) > amounts.memory_mb * MB ? 'memory' : undefined;
}
