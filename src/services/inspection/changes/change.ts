import type { ObjectStore } from '../../../hands/checkpoint/objects.js';
import { readStored } from '../../../hands/checkpoint/outputs.js';
import type { TreeEntry } from '../../../hands/checkpoint/trees.js';

/** What a patch can hold. As in git, a folder is there only for what is in it. */
export type Leaf = Extract<TreeEntry, { type: 'file' | 'symlink' }>;

/** A file or a link at one of the two points. Its path is bytes, and starts at the folder that is compared. */
export interface Version {
  path: string;
  entry: Leaf;
}

/** It has at least one version. `path` is that of the later. */
export interface Change {
  path: string;
  before?: Version;
  after?: Version;
}

/** Git keeps one bit of a file's permissions. */
export function gitMode(entry: Leaf): string {
  if (entry.type === 'symlink') return '120000';
  return entry.mode & 0o100 ? '100755' : '100644';
}

/** The same for two that hold the same, and made without reading either. */
export function contentKey(entry: Leaf): string {
  return entry.type === 'symlink' ? `> ${entry.target}` : `${entry.size} ${entry.chunks.join()}`;
}

export function sizeOf(entry: Leaf): number {
  return entry.type === 'symlink' ? entry.target.length : entry.size;
}

/** A link's content is its target. */
export async function* contentOf(store: ObjectStore, entry: Leaf | undefined): AsyncGenerator<Buffer> {
  if (entry?.type === 'symlink') yield Buffer.from(entry.target, 'latin1');
  else if (entry) yield* readStored(store, entry);
}

export async function bytesOf(store: ObjectStore, entry: Leaf | undefined): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of contentOf(store, entry)) chunks.push(chunk);
  return Buffer.concat(chunks);
}
