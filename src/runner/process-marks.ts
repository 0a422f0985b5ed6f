// Finding all that a command started. Process groups, sessions and variables can all be left behind, as
// daemons do. A resource limit is inherited by every descendant, and Linux ignores the one on file locks,
// so each command sets that limit to a number of its own. gVisor shows no limits, so there a variable has to do.

import { existsSync, readdirSync, readFileSync } from 'node:fs';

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

export function killMarked(marks: ReadonlySet<number>): void {
  const killed = new Set<string>();
  // A process can fork between the listing and its end, so go on until a sweep finds none that is new.
  for (let sweep = 0, before = -1; sweep < MAX_SWEEPS && killed.size > before; sweep++) {
    before = killed.size;
    for (const pid of readdirSync('/proc')) {
      if (/^\d+$/.test(pid) && !killed.has(pid) && killIfMarked(pid, marks)) killed.add(pid);
    }
  }
}

function killIfMarked(pid: string, marks: ReadonlySet<number>): boolean {
  try {
    const mark = MARKING.pattern.exec(readFileSync(`/proc/${pid}/${MARKING.file}`, 'utf8'))?.[1];
    return marks.has(Number(mark)) && process.kill(Number(pid), 'SIGKILL');
  } catch {
    return false;
  }
}
