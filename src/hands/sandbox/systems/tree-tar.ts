// An image's layers go into a tree, and the tree comes out as one tar.

import { posix } from 'node:path';
import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type Header, type Pack, pack } from 'tar-stream';
import {
  type Attributes,
  type File,
  type FileTree,
  MAX_FILES,
  namesOf,
  newFolder,
  type TreeNode,
} from './file-tree.js';
import { ID_COUNT } from './ids.js';
import { bytesOf, entriesOf, PIECE_BYTES, streamOf, type TarEntry } from './tar-file.js';

const [WHITEOUT, OPAQUE] = ['.wh.', '.wh..wh..opq'];
const NOBODY = 65_534;

export async function applyLayer(tree: FileTree, tarPath: string): Promise<void> {
  const entries = (await entriesOf(tarPath, MAX_FILES)).map((entry) => ({
    ...entry,
    name: pathOf(entry.name),
  }));
  // A whiteout deletes only from the layers below, wherever in its own it comes.
  for (const { name } of entries.filter(isWhiteout)) {
    const [children, base] = [tree.realFolder(posix.dirname(name))?.children, posix.basename(name)];
    if (base === OPAQUE) children?.clear();
    else children?.delete(base.slice(WHITEOUT.length));
  }
  for (const entry of entries.filter((each) => each.name !== '/' && !isWhiteout(each))) {
    const node = nodeOf(entry, tree);
    if (node) tree.set(entry.name, node);
    else tree.remove(entry.name);
  }
}

function isWhiteout({ name }: TarEntry): boolean {
  return name.includes(`/${WHITEOUT}`);
}

function pathOf(name: string): string {
  const names = namesOf(validName(name));
  if (names.includes('..')) throw new Error(`The path ${JSON.stringify(name)} leads out of the image.`);
  return `/${names.join('/')}`;
}

function validName(name: string | null): string {
  if (name && name.length < 4096 && !name.includes('\0')) return name;
  throw new Error(`${JSON.stringify(name?.slice(0, 100) ?? '')} cannot be the name of a file.`);
}

/** Devices and pipes are left out. */
function nodeOf(entry: TarEntry, tree: FileTree): TreeNode | undefined {
  const attributes = attributesOf(entry);
  switch (entry.type) {
    case 'directory': {
      const old = tree.entry(entry.name);
      return { ...(old?.type === 'directory' ? old : newFolder()), ...attributes };
    }
    case 'file':
    case 'contiguous-file':
      return { ...attributes, type: 'file', content: entry.content };
    case 'symlink':
      return { ...attributes, type: 'symlink', target: validName(entry.linkname) };
    case 'link': {
      const linked = tree.entry(pathOf(entry.linkname));
      if (linked && linked.type !== 'directory') return linked;
      throw new Error(
        `${JSON.stringify(entry.name)} is a hard link to ${JSON.stringify(entry.linkname)}, which is no file of the image.`,
      );
    }
    case 'block-device':
    case 'character-device':
    case 'fifo':
      return undefined;
    default:
      throw new Error(`${JSON.stringify(entry.name)} is of a kind that an image may not have.`);
  }
}

/** A setuid program would do nothing in a sandbox, and on the host it would give its caller the ids of every sandbox. */
function attributesOf({ type, mode, uid, gid, mtime }: TarEntry): Attributes {
  const inRange = (id: number): number => (id >= 0 && id < ID_COUNT ? id : NOBODY);
  return {
    mode: mode & (type === 'directory' ? 0o3777 : 0o777),
    uid: inRange(uid),
    gid: inRange(gid),
    mtime,
  };
}

/** A file that is in a tar. */
export type TarMember = [header: Partial<Header> & { name: string }, content?: File['content']];

/** Symbolic links come last, so that even a disk that ignores case takes no write through one. */
export function membersOf(nodes: Map<string, TreeNode>): TarMember[] {
  const firstNames = new Map<File, string>();
  const members = [...nodes].map(([name, node]): TarMember => {
    // tar-stream would take a mode of 0 for none, and it drops the bit that is added.
    const header = {
      name,
      type: node.type,
      mode: node.mode | 0o10000,
      uid: node.uid,
      gid: node.gid,
      mtime: node.mtime,
    };
    if (node.type === 'directory') return [header];
    if (node.type === 'symlink') return [{ ...header, linkname: node.target }];
    const linkname = firstNames.get(node);
    if (linkname) return [{ ...header, type: 'link', linkname }];
    firstNames.set(node, name);
    return [header, node.content];
  });
  return members.sort(([a], [b]) => Number(a.type === 'symlink') - Number(b.type === 'symlink'));
}

export async function writeTar(members: TarMember[], output: Writable): Promise<void> {
  const tar = pack();
  const written = pipeline(Readable.from(tar), output);
  const packed = async (): Promise<void> => {
    for (const member of members) await addTo(tar, member);
    tar.finalize();
  };
  await Promise.all([written, packed()]);
}

function addTo(tar: Pack, [header, content = Buffer.alloc(0)]: TarMember): Promise<void> {
  return new Promise((resolve, reject) => {
    const done = (error?: Error | null): void => (error ? reject(error) : resolve());
    if (Buffer.isBuffer(content)) tar.entry(header, content, done).on('error', reject);
    else if (content.size <= PIECE_BYTES) tar.entry(header, bytesOf(content), done).on('error', reject);
    else pipeline(streamOf(content), tar.entry({ ...header, size: content.size }, done)).catch(reject);
  });
}
