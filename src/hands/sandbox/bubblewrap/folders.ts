// What is done to folders that a sandbox has written. None of it follows a link within them.

import { execFile } from 'node:child_process';
import { readdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { syncPath } from '../../../store/blobs.js';

const run = promisify(execFile);
const env = { PATH: '/usr/bin:/bin' };

/** Takes any depth. The sandbox may have left folders that even their owner cannot enter. */
export async function removeFolder(folder: string): Promise<void> {
  const script = 'rm -rf -- "$1" || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }';
  await run('/bin/sh', ['-c', script, 'sh', folder], { env });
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
