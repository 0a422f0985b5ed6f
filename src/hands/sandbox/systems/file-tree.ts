// A system's files, put together in memory. Links are followed here, where there is nothing outside the root to lead
// to. What is then written to disk names each file by its real path, so no write passes through a link.

import { posix } from 'node:path';
import { bytesOf, type Extent } from './tar-file.js';

export const MAX_FILES = 1_000_000;
const MAX_LINKS = 40;

export interface Attributes {
  mode: number;
  uid: number;
  gid: number;
  mtime: Date;
}

export type Folder = Attributes & { type: 'directory'; children: Map<string, TreeNode> };
/** Its hard links are the same object. It has a buffer if Cuttle added it. */
export type File = Attributes & { type: 'file'; content: Extent | Buffer };
export type Symlink = Attributes & { type: 'symlink'; target: string };
export type TreeNode = Folder | File | Symlink;

const ROOTS = { uid: 0, gid: 0, mtime: new Date(0) };

export function newFolder(attributes: Partial<Attributes> = {}): Folder {
  return { ...ROOTS, mode: 0o755, ...attributes, type: 'directory', children: new Map() };
}

export function newFile(content: string | Buffer, attributes: Partial<Attributes> = {}): File {
  return { ...ROOTS, mode: 0o644, ...attributes, type: 'file', content: Buffer.from(content) };
}

export function newSymlink(target: string): Symlink {
  return { ...ROOTS, mode: 0o777, type: 'symlink', target };
}

export class FileTree {
  private readonly root = newFolder();
  private added = 0;

  /** Follows every link. */
  find(path: string): TreeNode | undefined {
    return this.resolve(path, false);
  }

  /** Follows the links on the way, but not one at the end. */
  entry(path: string): TreeNode | undefined {
    const parent = this.find(posix.dirname(path));
    return parent?.type === 'directory' ? parent.children.get(posix.basename(path)) : undefined;
  }

  /** The folder whose real path this is. */
  realFolder(path: string): Folder | undefined {
    let node: TreeNode | undefined = this.root;
    for (const name of namesOf(path)) node = node?.type === 'directory' ? node.children.get(name) : undefined;
    return node?.type === 'directory' ? node : undefined;
  }

  read(path: string): Buffer | undefined {
    const node = this.find(path);
    if (node?.type !== 'file') return undefined;
    return Buffer.isBuffer(node.content) ? node.content : bytesOf(node.content);
  }

  /** Replaces whatever is there, a link too, and makes the folders above it. */
  set(path: string, node: TreeNode): void {
    const parent = this.resolve(posix.dirname(path), true);
    if (parent?.type !== 'directory') throw new Error(`${JSON.stringify(path)} is not in a folder.`);
    this.add(parent, posix.basename(path), node);
  }

  remove(path: string): void {
    const parent = this.find(posix.dirname(path));
    if (parent?.type === 'directory') parent.children.delete(posix.basename(path));
  }

  /** Everything, by its real path, and each folder before what it holds. */
  nodes(): Map<string, TreeNode> {
    const all = new Map<string, TreeNode>([['.', this.root]]);
    for (const [path, node] of all) {
      if (path.length > 4000) throw new Error(`The path ${JSON.stringify(path.slice(0, 100))}… is too long.`);
      if (node.type === 'directory')
        for (const [name, child] of node.children) all.set(`${path}/${name}`, child);
    }
    return all;
  }

  private add(parent: Folder, name: string, node: TreeNode): TreeNode {
    if (++this.added > MAX_FILES) throw new Error(`It has more than ${MAX_FILES} files.`);
    parent.children.set(name, node);
    return node;
  }

  private resolve(path: string, makeFolders: boolean): TreeNode | undefined {
    const [ahead, way]: [string[], TreeNode[]] = [namesOf(path), []];
    let links = 0;
    for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
      const here = way.at(-1) ?? this.root;
      if (here.type !== 'directory') return undefined;
      if (name === '..') {
        way.pop();
        continue;
      }
      const next = here.children.get(name) ?? (makeFolders ? this.add(here, name, newFolder()) : undefined);
      if (!next || (next.type === 'symlink' && ++links > MAX_LINKS)) return undefined;
      if (next.type === 'symlink') {
        if (next.target.startsWith('/')) way.length = 0;
        ahead.unshift(...namesOf(next.target));
      } else way.push(next);
    }
    return way.at(-1) ?? this.root;
  }
}

export function namesOf(path: string): string[] {
  return path.split('/').filter((name) => name !== '' && name !== '.');
}
