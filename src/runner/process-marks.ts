// Finding all that a command started. Process groups, sessions and variables can all be left behind, as
// daemons do. A resource limit is inherited by every descendant, and Linux ignores the one on file locks,
// so each command sets that limit to a number of its own. gVisor shows no limits, so there a variable has to do.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { idleShells, signal, statesOf } from './jobs.js';

const MARKING = existsSync('/proc/self/limits')
  ? { command: 'ulimit -S -x ', file: 'limits', pattern: /^Max file locks +(\d+)/m }
  : { command: 'export CALL_MARK=', file: 'environ', pattern: /(?:^|\0)CALL_MARK=(\d+)/ };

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
