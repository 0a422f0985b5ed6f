// What is done to folders that a sandbox has written. None of it follows a link within them.

import { execFile } from 'node:child_process';
import { chmodSync, chownSync, mkdirSync } from 'node:fs';
import { readdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { syncPath } from '../../../store/blobs.js';
import { runOverSandboxFiles } from './many-users.js';
import { sandboxOwner } from './plan.js';

const run = promisify(execFile);
const env = { PATH: '/usr/bin:/bin' };

/** For a sandbox to write in. */
export function makeFolder(path: string): void {
  const owner = sandboxOwner();
  mkdirSync(path, { recursive: true });
  chmodSync(path, 0o755);
  if (owner !== undefined) chownSync(path, owner, owner);
}

/** Takes any depth. A sandbox may have left folders that are locked, or that belong to its other users. */
export async function removeFolder(folder: string): Promise<void> {
  await run('rm', ['-rf', '--', folder], { env }).catch(async () => {
    const { problem } = await runOverSandboxFiles(['rm', '-rf', '--', folder]);
    if (problem !== undefined) throw new Error(`${folder} could not be removed: ${problem.slice(0, 1000)}`);
  });
}

/** Even after a power cut, `target` is whole or absent. */
export async function publishFolder(folder: string, target: string): Promise<void> {
  await run('sync', ['--file-system', folder], { env });
  await rename(folder, target);
  await syncPath(dirname(target));
}

/** None, if the folder is not there. */
export function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return [];
    throw error;
  });
}

/** `du` follows no link. It complains of files that vanish as it goes, and still gives the total. */
export async function diskUseOf(folder: string): Promise<number> {
  const { output } = await runOverSandboxFiles(['du', '-skx', folder]);
  return (Number.parseInt(output, 10) || 0) * 1024;
}
