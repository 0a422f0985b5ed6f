import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { CONDA_BIN } from '../../scripts/conda.mjs';
import { ACPX_BIN } from '../../scripts/npm-programs.mjs';

const folders = [CONDA_BIN, ACPX_BIN, ...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
const find = (name) => folders.map((folder) => join(folder, name)).find((path) => existsSync(path));

/** Where a program is that `scripts/setup.mjs --tests` installs. */
export function programPath(name) {
  const path = find(name);
  if (!path) throw new Error(`${name} is not installed. Put micromamba on the PATH, and run npm test.`);
  return path;
}

/** Whether to skip the tests that need these programs. CI never skips: there a missing one is a failure. */
export function skipWithout(...names) {
  const missing = names.filter((name) => !find(name));
  if (missing.length === 0 || process.env.CI) return false;
  console.warn(`Not installed: ${missing.join(', ')}. The tests that need that are skipped.`);
  return true;
}
