// Writes what a sandbox may only read. It works outside the sandbox's reach, in a folder that has each of the
// sandbox's read-only mount points at its own path. Nothing else writes there, so there are no links to beware of.

import { chmodSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';

/** `point` is the mount point that `path` is in. Files cannot be moved from one to another. */
export type KeeperStep =
  /** One piece of a file, which appears with its last. */
  | {
      type: 'write';
      point: string;
      path: string;
      offset: number;
      data: Buffer;
      mode: number;
      isLast: boolean;
    }
  | { type: 'folder'; path: string }
  | { type: 'remove'; point: string; path: string }
  /** Gives a file's text, which is empty if there is no such file. */
  | { type: 'read'; path: string };

const PARTIAL = '.cuttle-partial-9f3c1e';

export async function takeKeeperStep(root: string, step: KeeperStep): Promise<string> {
  const path = join(root, step.path);
  if (step.type === 'read') return (await fs.readFile(path, 'utf8').catch(unless('ENOENT'))) ?? '';
  if (step.type === 'folder') makeFolder(path);
  else if (step.type === 'remove') await remove(join(root, step.point), path);
  else {
    // For a piece, each of these takes less time than handing it to another thread would.
    const partial = join(root, step.point, PARTIAL);
    writeFileSync(partial, step.data, { flag: step.offset === 0 ? 'w' : 'a' });
    if (!step.isLast) return '';
    chmodSync(partial, step.mode);
    makeFolder(dirname(path));
    renameSync(partial, path);
  }
  return '';
}

/** Open to all, whatever the umask. */
function makeFolder(path: string): void {
  const first = mkdirSync(path, { recursive: true });
  for (let made = path; first && made.length >= first.length; made = dirname(made)) chmodSync(made, 0o755);
}

/** A mount point is only emptied. Folders that are left empty go too. */
async function remove(point: string, path: string): Promise<void> {
  const doomed = path === point ? (await fs.readdir(point)).map((name) => join(point, name)) : [path];
  for (const each of [...doomed, join(point, PARTIAL)])
    await fs.rm(each, { recursive: true, force: true }).catch(unless('ENOTDIR'));
  for (let folder = dirname(path); folder.length > point.length; folder = dirname(folder))
    await fs.rmdir(folder).catch(unless('ENOTEMPTY', 'ENOENT', 'ENOTDIR'));
}

function unless(...codes: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!codes.includes(error.code ?? '')) throw error;
  };
}
