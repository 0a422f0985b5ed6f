// The processes that commands have started: which there are, and holding them still.

import { lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { isInSystem, onDisk, recordPathOfAgents } from './paths.js';

/** A process stops only once it is out of the kernel, which a large write or a sync can take this long to leave. */
const STOP_WITHIN_MS = 20_000;
const QUICK_LOOKS = 5;

/** The pids of the shells that wait for a command, and of the processes that only wait for a shell. */
export const idleShells = new Set<number | undefined>();

/** The pids of the runner's own helpers, which are no jobs and must work during a pause. */
export const ownHelpers = new Set<number | undefined>();

interface Process {
  pid: number;
  name: string;
  parent: number;
}

/** The names of the processes that could change a file before the next call. */
export function runningJobs(): string[] {
  return generations()
    .flat()
    .filter(({ pid }) => !idleShells.has(pid) && statesOf(pid).some((state) => !'ZX'.includes(state)))
    .map(({ name }) => name);
}

/**
 * Stops every process until the function that it gives is called. Parents stop first and go on last, so no shell or
 * supervisor sees a child stopped. One that was stopped already stays so.
 */
export async function pauseJobs(): Promise<() => void> {
  const deadline = performance.now() + STOP_WITHIN_MS;
  const paused: number[] = [];
  const resume = (): void => {
    for (const pid of paused.splice(0).reverse()) signal(pid, 'SIGCONT');
  };
  // A process can fork until it has stopped, so this goes on until a listing has none that runs.
  for (let looks = 0; ; looks++) {
    const running = generations()
      .map((generation) => generation.filter(({ pid }) => !isStill(pid)))
      .find((generation) => generation.length > 0);
    if (!running) return resume;
    if (performance.now() > deadline) {
      resume();
      throw new Error(`The process ${running[0]?.name} would not pause.`);
    }
    for (const { pid } of running) {
      signal(pid, 'SIGSTOP');
      if (!paused.includes(pid)) paused.push(pid);
    }
    await (looks < QUICK_LOOKS ? setImmediate() : setTimeout(1));
  }
}

/** The children of the runner and of the first process, then theirs, and so on. What a provider runs from outside descends from neither. */
function generations(): Process[][] {
  const all = readdirSync('/proc').flatMap((name) => processOf(Number(name)) ?? []);
  const found: Process[][] = [];
  for (let parents = new Set([1, process.pid]); parents.size > 0; ) {
    const children = all.filter(({ parent }) => parents.has(parent));
    found.push(children);
    parents = new Set(children.map(({ pid }) => pid));
  }
  return found;
}

function processOf(pid: number): Process | undefined {
  if (!(pid > 1) || pid === process.pid || ownHelpers.has(pid)) return undefined;
  const [, name, parent] = /\((.*)\) \S (\d+) [^)]*$/s.exec(statOf(`${pid}`)) ?? [];
  return name === undefined ? undefined : { pid, name, parent: Number(parent) };
}

function isStill(pid: number): boolean {
  return statesOf(pid).every((state) => 'TtZX'.includes(state));
}

/** One letter for each of its threads. */
export function statesOf(pid: number): string[] {
  try {
    return readdirSync(`/proc/${pid}/task`).map(
      (thread) => /\) (\S) [^)]*$/.exec(statOf(`${pid}/task/${thread}`))?.[1] ?? 'X',
    );
  } catch {
    return [];
  }
}

function statOf(path: string): string {
  try {
    return readFileSync(`/proc/${path}/stat`, 'utf8');
  } catch {
    return '';
  }
}

/** The inodes of the files that some process can change through memory, which need not change their times. */
export function mappedInodes(): Set<number> {
  const inodes = new Set<number>();
  for (const { pid } of generations().flat()) {
    try {
      const maps = readFileSync(`/proc/${pid}/maps`, 'latin1');
      for (const [, inode, whole = ''] of maps.matchAll(/^\S+ .w.s \S+ \S+ (\d+) +(\/.*)/gm)) {
        inodes.add(Number(inode));
        // An overlay may show a file under the inode that it had before it was copied up.
        const path = recordPathOfAgents(whole);
        const copy = path && isInSystem(path) && lstatSync(onDisk(path), { throwIfNoEntry: false });
        if (copy) inodes.add(copy.ino);
      }
    } catch {
      // It has ended, or hides its memory.
    }
  }
  return inodes;
}

export interface HeldFile {
  /** One byte to a character. */
  path: string;
  /** Whether the file may live on under some other path than this. */
  isMisnamed: boolean;
}

const DELETED = ' (deleted)';

/** The files that processes have open, or have mapped and share. Gives nothing if a process hides them. */
export function heldFiles(): HeldFile[] | undefined {
  try {
    return generations()
      .flat()
      .flatMap(({ pid }) => [...openFilesOf(pid), ...(idleShells.has(pid) ? [] : mappedFilesOf(pid))]);
  } catch {
    return undefined;
  }
}

function openFilesOf(pid: number): HeldFile[] {
  return unlessEnded(pid, () => readdirSync(`/proc/${pid}/fd`)).flatMap((descriptor) =>
    unlessEnded(pid, () => {
      const link = `/proc/${pid}/fd/${descriptor}`;
      const path = readlinkSync(link, 'latin1');
      const isMisnamed = path.endsWith(DELETED);
      return isMisnamed && statSync(link).nlink === 0 ? [] : [{ path, isMisnamed }];
    }),
  );
}

function mappedFilesOf(pid: number): HeldFile[] {
  return unlessEnded(pid, () =>
    [...readFileSync(`/proc/${pid}/maps`, 'latin1').matchAll(/^\S+ ...s \S+ \S+ \d+ +(\/[^\n]*)/gm)].map(
      // The kernel writes a line break in a name as an escape, and a backslash as itself.
      ([, path = '']) => ({ path, isMisnamed: path.endsWith(DELETED) || path.includes('\\012') }),
    ),
  );
}

/** A descriptor may be closed, or its process end, while it is being read. */
function unlessEnded<Item>(pid: number, read: () => Item[]): Item[] {
  try {
    return read();
  } catch (error) {
    const isClosed = error instanceof Error && 'code' in error && error.code === 'ENOENT';
    if (isClosed || statesOf(pid).every((state) => 'ZX'.includes(state))) return [];
    throw error;
  }
}

export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended.
  }
}
