// Finding all that a command started. Process groups, sessions and variables can all be left behind, as
// daemons do. A resource limit is inherited by every descendant, and Linux ignores the one on file locks,
// so each command sets that limit to a number of its own. gVisor shows no limits, so there a variable has to do.

import { existsSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { idleShells, signal, statesOf } from './jobs.js';

const MARKING = existsSync('/proc/self/limits')
  ? { command: 'ulimit -S -x ', file: 'limits', pattern: /^Max file locks +(\d+)/m }
  : { command: 'export CALL_MARK=', file: 'environ', pattern: /(?:^|\0)CALL_MARK=(\d+)/ };

const LOAD = existsSync('/proc/loadavg') ? openSync('/proc/loadavg', 'r') : undefined;
const loadText = Buffer.alloc(128);

const MAX_SWEEPS = 100;
let last = 1_000_000;

export function newMark(): number {
  return ++last;
}

/** Shell text after which the shell, and whatever it starts, bears the mark. */
export function markCommand(mark: number): string {
  return `builtin ${MARKING.command}${mark}`;
}

export function killMarked(
  marks: ReadonlySet<number>,
  spared: ReadonlySet<number | undefined> = new Set(),
): void {
  const stopped = new Set<number>();
  // A process can fork between the listing and its stop, so go on until a sweep finds none that is new.
  // None is killed until then, or a fork bomb would fill each place as it came free.
  for (let sweep = 0, before = -1; sweep < MAX_SWEEPS && stopped.size > before; sweep++) {
    before = stopped.size;
    for (const pid of allPids()) {
      if (stopped.has(pid) || spared.has(pid) || !marks.has(markOf(pid))) continue;
      signal(pid, 'SIGSTOP');
      stopped.add(pid);
    }
  }
  for (const pid of stopped) signal(pid, 'SIGKILL');
}

/** Asks them to end, and after `graceMs` ends those that have not. */
export async function terminateMarked(mark: number, graceMs: number): Promise<void> {
  const deadline = performance.now() + graceMs;
  for (const pid of pidsMarked(mark)) signal(pid, 'SIGTERM');
  while (statesOfMarked(mark).length > 0 && performance.now() < deadline) await setTimeout(20);
  killMarked(new Set([mark]));
}

/** One letter for each thread that bears the mark and has not ended. */
export function statesOfMarked(mark: number, except?: number): string[] {
  return pidsMarked(mark, except)
    .flatMap(statesOf)
    .filter((state) => !'ZX'.includes(state));
}

/** While this stays the same, nothing has been started. It is 0 where the kernel does not say, as under gVisor. */
export function newestPid(): number {
  const length = LOAD === undefined ? 0 : readSync(LOAD, loadText, 0, loadText.length, 0);
  return Number(loadText.toString('latin1', 0, length).split(' ').at(-1));
}

/** Ends the processes of the command that has the most threads, but not its shell, if that waits for another. Says whether it did. */
export function killLargestJob(atLeast: number): boolean {
  const sizes = new Map<number, number>();
  for (const pid of allPids()) {
    const mark = markOf(pid);
    if (mark && !idleShells.has(pid)) sizes.set(mark, (sizes.get(mark) ?? 0) + statesOf(pid).length);
  }
  const [largest] = [...sizes].sort(([, a], [, b]) => b - a);
  if (!largest || largest[1] < atLeast) return false;
  killMarked(new Set([largest[0]]), idleShells);
  return true;
}

function pidsMarked(mark: number, except?: number): number[] {
  const mayBe = (pid: number): boolean => pid !== except && pid !== process.pid && !idleShells.has(pid);
  return allPids().filter((pid) => mayBe(pid) && markOf(pid) === mark);
}

function allPids(): number[] {
  return readdirSync('/proc').map(Number).filter(Boolean);
}

/** 0 if it has none. */
function markOf(pid: number): number {
  try {
    return Number(MARKING.pattern.exec(readFileSync(`/proc/${pid}/${MARKING.file}`, 'utf8'))?.[1] ?? 0);
  } catch {
    return 0;
  }
}
