import { readdirSync, readFileSync } from 'node:fs';

/** What Linux says of a process. Empty once it has ended. */
export function procFile(pid: number | string, name: string): string {
  return unlessEnded(() => readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';
}

export function procFolder(pid: number | string, name: string): string[] {
  return unlessEnded(() => readdirSync(`/proc/${pid}/${name}`)) ?? [];
}

function unlessEnded<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes(error.code)) return undefined;
    throw error;
  }
}

/** The processes of Claude Code that descend from this one. */
export function claudesOf(pid: number | string): string[] {
  return descendantsNamed('claude', pid);
}

export function descendantsNamed(name: string, pid: number | string): string[] {
  return descendantsRunning(new RegExp(`^[^\0]*/${name}\0`), pid);
}

/** The outermost whose command line matches. Each of its words ends in a NUL. */
function descendantsRunning(command: RegExp, pid: number | string): string[] {
  return procFile(pid, `task/${pid}/children`)
    .split(' ')
    .filter(Boolean)
    .flatMap((child) =>
      command.test(procFile(child, 'cmdline')) ? child : descendantsRunning(command, child),
    );
}

/** Those that run this file, as their program or as its first argument. */
export function descendantsFrom(file: string, pid: number | string): string[] {
  return descendantsRunning(new RegExp(`^([^\0]*\0)?[^\0]*/${file}\0`), pid);
}
