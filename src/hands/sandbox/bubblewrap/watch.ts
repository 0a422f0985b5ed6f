// Nothing caps a sandbox's total disk, nor its memory if it has no cgroup, so those are watched. Looking at every
// sandbox is costly, so it is done when the machine's own free memory or disk has dropped, and seldom otherwise.

import { statfs } from 'node:fs/promises';
import { freemem } from 'node:os';
import { MB } from '../../../base/units.js';
import type { Config } from '../../../config/config.js';
import { memoryOf } from '../../../confinement/usage.js';
import { diskUseOf } from './folders.js';

const TICK_MS = 500;
/** The sandboxes' folders are measured at least this often. */
const DISK_LOOK_MS = 300_000;
/** With less free disk than this, a sandbox that is still growing is ended, so that the log can go on. */
const DISK_RESERVE = 256 * MB;

export interface Watched {
  id: string;
  folder: string;
  /** Of its first process, if that is running. */
  pid: number | undefined;
  /** Its limit, unless the kernel enforces that. */
  memory_mb: number | undefined;
}

type Limits = Pick<Config['sandboxes'], 'memory_mb' | 'disk_mb'> & { total_memory_mb: number };

/** Reports each sandbox that is over a limit. `makeRoom` is called as the disk fills. Returns the way to stop. */
export function watchLimits(
  root: string,
  sandboxes: () => Promise<Watched[]>,
  { memory_mb, total_memory_mb, disk_mb }: Limits,
  report: (id: string, reason: string) => void,
  makeRoom: () => Promise<void>,
): () => void {
  const memoryDropped = dropDetector((Math.min(memory_mb, total_memory_mb) * MB) / 10, 5000);
  const diskChores = diskSchedule(disk_mb * MB);
  let diskBefore = new Map<string, number>();

  const checkMemory = async (): Promise<void> => {
    if (!memoryDropped(freemem())) return;
    const within: { id: string; bytes: number }[] = [];
    for (const { id, pid, memory_mb: limit } of await sandboxes()) {
      if (!pid || !limit) continue;
      const bytes = await memoryOf(pid);
      if (bytes > limit * MB) report(id, `it used more than ${limit} MB of memory`);
      else within.push({ id, bytes });
    }
    // Smallest first, so that as few as possible are ended.
    let total = 0;
    for (const { id, bytes } of within.sort((a, b) => a.bytes - b.bytes)) {
      total += bytes;
      if (total > total_memory_mb * MB)
        report(
          id,
          `the server's sandboxes together used more than ${total_memory_mb} MB of memory, and it was among the largest`,
        );
    }
  };

  const checkDisk = async (): Promise<void> => {
    const { bavail, bsize } = await statfs(root);
    const scarce = bavail * bsize < DISK_RESERVE;
    const due = diskChores(bavail * bsize, Math.max(0, ...diskBefore.values()));
    if (due.makingRoom) await makeRoom().catch(() => {});
    if (!due.measuring) return;
    const sizes = new Map<string, number>();
    for (const { id, folder } of await sandboxes()) {
      const size = await diskUseOf(folder);
      sizes.set(id, size);
      const growth = size - (diskBefore.get(id) ?? size);
      if (size > disk_mb * MB) report(id, `it used more than ${disk_mb} MB of disk`);
      else if (scarce && growth > DISK_RESERVE / 16) report(id, "it was filling the server's disk");
    }
    diskBefore = sizes;
  };

  const stops = [checkMemory, checkDisk].map(repeat);
  return () => {
    for (const stop of stops) stop();
  };
}

/**
 * Says what is due, given the free bytes and the largest size that was last measured. To measure is to walk every file
 * of every sandbox. So it waits for a tenth of the limit to be used, unless a sandbox or the disk is nearly full.
 */
export function diskSchedule(
  limit: number,
): (free: number, largest: number) => { makingRoom: boolean; measuring: boolean } {
  const tenth = limit / 10;
  const droppedMuch = dropDetector(tenth, DISK_LOOK_MS);
  const dropped = dropDetector(Math.min(tenth, DISK_RESERVE / 2), DISK_LOOK_MS);
  const crept = dropDetector(DISK_RESERVE / 8, DISK_LOOK_MS);
  return (free, largest) => {
    const hasDropped = dropped(free) || (free < DISK_RESERVE && crept(free));
    const isNearlyFull = Math.min(limit - largest, free - DISK_RESERVE) < 2 * tenth;
    const measuring = droppedMuch(free) || (hasDropped && isNearlyFull);
    return { makingRoom: hasDropped || measuring, measuring };
  };
}

/** Says whether a free amount has fallen by `step` from its peak since the last yes, or that yes is long ago. */
function dropDetector(step: number, atLeastEveryMs: number): (free: number) => boolean {
  let peak = 0;
  let last = performance.now();
  return (free) => {
    peak = Math.max(peak, free);
    if (peak - free < step && performance.now() - last < atLeastEveryMs) return false;
    [peak, last] = [free, performance.now()];
    return true;
  };
}

/** A check that fails is made again at the next tick. */
function repeat(check: () => Promise<void>): () => void {
  let busy = false;
  const timer = setInterval(async () => {
    if (busy) return;
    busy = true;
    await check().catch(() => {});
    busy = false;
  }, TICK_MS).unref();
  return () => clearInterval(timer);
}
