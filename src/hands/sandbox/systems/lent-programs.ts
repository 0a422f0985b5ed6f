// A sandbox needs bash and util-linux's setpriv. An image that lacks one gets the host's, with its loader and libraries.

import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { type FileTree, newFile } from './file-tree.js';
import { USUAL_PATH } from './systems.js';

const LENT = '/usr/local/lib/cuttle-lent';
const EXECUTABLE = { mode: 0o755 };

/** BusyBox answers to both names and is neither, so the real one is known by a word that only it holds. */
const NEEDED = [
  { name: 'bash', path: '/bin/bash', word: 'BASH_VERSINFO' },
  { name: 'setpriv', path: '/usr/bin/setpriv', word: 'securebits' },
];

export function lendPrograms(tree: FileTree): void {
  for (const { name, path, word } of NEEDED) {
    const isReal = (each: string): boolean => [word, LENT].some((mark) => tree.read(each)?.includes(mark));
    const onPath = USUAL_PATH.map((folder) => `${folder}/${name}`).filter((each) => tree.entry(each));
    const unusable = [...new Set([path, ...onPath])].filter((each) => !isReal(each));
    if (unusable.length === 0) continue;
    const script = newFile(lend(tree, name, path), EXECUTABLE);
    for (const each of unusable) tree.set(each, script);
  }
}

/** Returns the script that starts it. */
function lend(tree: FileTree, name: string, path: string): string {
  const program = USUAL_PATH.map((folder) => `${folder}/${name}`).find((each) => existsSync(each));
  if (!program) throw new Error(`It has no ${name}, and nor has this machine one to lend it.`);
  const listing = execFileSync('ldd', [program], { encoding: 'utf8', env: { PATH: USUAL_PATH.join(':') } });
  const libraries = listing.match(/\/\S+(?= \(0x)/g) ?? [];
  const loader = libraries.find((each) => /^ld[-.6]/.test(basename(each)));
  if (!loader) throw new Error(`It has no ${name}, and this machine's has no loader to lend with it.`);
  for (const each of [program, ...libraries])
    tree.set(`${LENT}/${basename(each)}`, newFile(readFileSync(each), EXECUTABLE));
  // Without it, which older loaders lack, $BASH would name a file that cannot be run by itself.
  const ownName = readFileSync(loader).includes('--argv0') ? `--argv0 ${path} ` : '';
  return `#!/bin/sh\nexec ${LENT}/${basename(loader)} --library-path ${LENT} ${ownName}${LENT}/${name} "$@"\n`;
}
