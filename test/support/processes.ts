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
  return procFile(pid, `task/${pid}/children`)
    .split(' ')
    .filter(Boolean)
    .flatMap((child) =>
      procFile(child, 'cmdline').split('\0')[0].endsWith(`/${name}`) ? child : descendantsNamed(name, child),
    );
}
