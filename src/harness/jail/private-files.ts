// What is left out of a folder that a jail is shown, because it is likely to be a secret or a way out.

import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';

const SECRET_FILES = [
  /^\.env|\.(env|key|pem|p12|pfx|jks)$/i,
  /^id_(rsa|ecdsa|ed25519)/,
  /(^|[-_.])(keys?|secrets?|credentials?|password|token)(\.(txt|json|ya?ml|toml))?$/i,
  /^(cuttle|(docker-)?compose)\.(ya?ml|json)$/,
];
/** What editors and people add to the name of a file's earlier copy. */
const COPY = /(~|\.(bak|backup|old|orig|save))+$/i;
/** The public certificates without which Python's HTTP clients do not start. */
const PUBLIC_FILE = 'cacert.pem';
/** What package managers fill. They are large, and nobody keeps a secret there. */
const INSTALLED = /^(node_modules|site-packages|__pycache__|python\d[\d.]*t?|ruby|gems)$/;
/** What gives away a data folder or a backup, of whichever server. */
const DATABASE = 'cuttle.db';
const MAX_ENTRIES = 50_000;

export function isPrivate(entry: Dirent): boolean {
  const { name } = entry;
  if (name !== PUBLIC_FILE && SECRET_FILES.some((pattern) => pattern.test(name.replace(COPY, ''))))
    return !entry.isDirectory() || /^\.|^secrets$/.test(name);
  // A socket or a pipe can be written to even where it is mounted read-only.
  return !entry.isSymbolicLink() && (name.startsWith('.') || !(entry.isFile() || entry.isDirectory()));
}

/** All that is private in a folder, at any depth. A folder that cannot be looked through counts as private. */
export async function findPrivate(top: string): Promise<string[]> {
  const found: string[] = [];
  let seen = 0;
  async function search(folder: string): Promise<void> {
    if (INSTALLED.test(basename(folder))) return;
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
    if (!entries || (folder !== top && entries.some(({ name }) => name === DATABASE)))
      return void found.push(folder);
    seen += entries.length;
    if (seen > MAX_ENTRIES)
      throw new Error(
        `${top} holds too many files to search for secrets. Give the harness a folder of its own.`,
      );
    found.push(...entries.filter(isPrivate).map(({ name }) => join(folder, name)));
    const inner = entries.filter((entry) => entry.isDirectory() && !isPrivate(entry));
    await Promise.all(inner.map(({ name }) => search(join(folder, name))));
  }
  await search(top);
  return found;
}
