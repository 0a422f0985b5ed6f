// The `standard` system. Its recipe is in deploy/sandbox, where the Docker image shares it.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Scratch } from './image.js';

/** What the recipe writes: its own hash, and the version of everything that it installed. */
export const BUILD_RECORD = '/etc/cuttle-build';

/** Returns the path of a tar of its files. It shows its progress. */
export async function bootstrapStandard(scratch: Scratch): Promise<string> {
  const script = join(
    createRequire(import.meta.url).resolve('cuttle/package.json'),
    '../deploy/sandbox/bootstrap.mjs',
  );
  const tarball = scratch.newPath();
  const [code] = await once(spawn(process.execPath, [script, tarball], { stdio: ['ignore', 2, 2] }), 'close');
  if (code !== 0)
    throw new Error('The standard system was not built, and nothing has changed. The reason is above.');
  return tarball;
}
