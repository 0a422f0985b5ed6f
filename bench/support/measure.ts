import { readFileSync } from 'node:fs';
import { procFile, procFolder } from '../../test/support/processes.js';

export type Figure = [measure: string, result: string];

export function percentile(samples: number[], rank: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil((rank / 100) * samples.length) - 1];
}

export const median = (samples: number[]): number => percentile(samples, 50);

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function againstFloor(millis: number, floor: number[]): string {
  return `${(millis / median(floor)).toFixed(1)} x (${millis.toFixed(1)} ms; floor ${median(floor).toFixed(1)} ms)`;
}

export const residentMegabytes = (pid: number | undefined): number => statusMegabytes(pid, 'VmRSS');
export const peakMegabytes = (pid: number | undefined): number => statusMegabytes(pid, 'VmHWM');

function statusMegabytes(pid: number | undefined, field: string): number {
  return (
    Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
  );
}

/** Pages that it shares count in part. */
export function proportionalMegabytes(pid: number | string): number {
  return Number(/^Pss:\s+(\d+)/m.exec(procFile(pid, 'smaps_rollup'))?.[1] ?? 0) / 1024;
}

export function descendantsOf(pid: number | string): string[] {
  return procFolder(pid, 'task')
    .flatMap((task) => procFile(pid, `task/${task}/children`).split(' ').filter(Boolean))
    .flatMap((child) => [child, ...descendantsOf(child)]);
}

/** The times of a process itself, in user and system mode, and then of its dead children. Linux counts in hundredths of a second. */
function cpuTimes(pid: number | string): number[] {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return fields.slice(11, 15).map((ticks) => Number(ticks) * 10);
}

/** Of all the threads of a process, and none of its children. */
export function ownCpuMillis(pid: number | string): number {
  const [user, system] = cpuTimes(pid);
  return user + system;
}

/** Of a process and all its children, living and dead. */
export function cpuMillis(pid: number | string): number {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  const own = cpuTimes(pid).reduce((sum, millis) => sum + millis);
  try {
    return children.reduce((sum, child) => sum + cpuMillis(child), own);
  } catch (error) {
    // A child has ended since, and now counts among the dead.
    if (!['ENOENT', 'ESRCH'].includes(error.code)) throw error;
    return cpuMillis(pid);
  }
}
