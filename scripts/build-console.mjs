// Builds the console into dist/console, unless it is already built from the same files.

import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';

const STAMP = 'dist/console/.built-from';

/** `shared` are the files of src/ that the console takes code from. */
function digestOf(shared) {
  const own = readdirSync('console', { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  const hash = createHash('sha256');
  for (const path of [...own.sort(), ...shared.filter(existsSync), 'package-lock.json'])
    hash.update(path).update(readFileSync(path));
  return hash.digest('hex');
}

export async function buildConsole() {
  const last = existsSync(STAMP) && JSON.parse(readFileSync(STAMP, 'utf8'));
  if (last && last.digest === digestOf(last.shared)) return;
  const { output } = await (await import('vite')).build({ root: 'console' });
  const shared = output
    .flatMap(({ moduleIds = [] }) => moduleIds.map((id) => relative('.', id)))
    .filter((path) => path.startsWith('src/'));
  writeFileSync(STAMP, JSON.stringify({ shared, digest: digestOf(shared) }));
}
