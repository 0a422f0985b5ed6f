// A whole system has many users, so it needs a range of the host's ids that no one else has.

import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { promisify } from 'node:util';

/** How many users, and groups, a system can have. */
export const ID_COUNT = 65_536;

/** The host's ids for a system's root. Its other users and groups follow in order. */
export interface IdRange {
  uid: number;
  gid: number;
}

/** Above what shadow and systemd hand out. */
const FOR_ROOT = 0x7000_0000;

/** This user's range. Throws, saying how to get one, if it has none. */
export function ownIdRange(): IdRange {
  if (process.getuid?.() === 0) {
    if (['uid_map', 'gid_map'].every(coversRangeForRoot)) return { uid: FOR_ROOT, gid: FOR_ROOT };
    throw new Error('This container has too few user ids for a whole system. Use CUTTLE_SANDBOX=docker.');
  }
  const [uid, gid] = ['/etc/subuid', '/etc/subgid'].map(firstSubordinateId);
  if (uid === undefined || gid === undefined)
    throw new Error(
      `This user has no ${ID_COUNT} subordinate ids. Give it some that /etc/subuid and /etc/subgid do not list yet:\n` +
        `  sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 ${ownName()}`,
    );
  if (!existsSync('/usr/bin/newuidmap'))
    throw new Error('This machine has no newuidmap. Install it: sudo apt-get install uidmap');
  return { uid, gid };
}

/** Gives a process's new user namespace its ids. Each row is a first id there, the host's id for it, and a count. */
export async function writeIdMap(pid: number, kind: 'uid' | 'gid', map: number[][]): Promise<void> {
  if (process.getuid?.() === 0)
    writeFileSync(`/proc/${pid}/${kind}_map`, map.map((row) => row.join(' ')).join('\n'));
  else await promisify(execFile)(`/usr/bin/new${kind}map`, [pid, ...map.flat()].map(String), { env: {} });
}

function coversRangeForRoot(map: string): boolean {
  return readFileSync(`/proc/self/${map}`, 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number))
    .some(([first = 0, , count = 0]) => first <= FOR_ROOT && first + count >= FOR_ROOT + ID_COUNT);
}

function ownName(): string {
  try {
    return userInfo().username;
  } catch {
    throw new Error(
      `User ${process.getuid?.()} has no account here, and so no subordinate ids. Run Cuttle as a user who has one.`,
    );
  }
}

function firstSubordinateId(file: string): number | undefined {
  const names = [ownName(), String(process.getuid?.())];
  const range = (existsSync(file) ? readFileSync(file, 'utf8') : '')
    .split('\n')
    .map((line) => line.split(':'))
    .find(([name = '', , count]) => names.includes(name) && Number(count) >= ID_COUNT);
  return range && Number(range[1]);
}
