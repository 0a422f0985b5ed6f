// What the repositories of a folder have in their last commits. Each is listed once, when it is first asked about.

import { createHash, hash } from 'node:crypto';
import { join } from 'node:path';
import { foldersAbove } from '../../base/paths.js';
import { asText, type Git, gitIn } from './git.js';
import type { LocalFolder } from './local-folder.js';
import type { Version } from './versions.js';

export class LastCommits {
  /** By the repository's place in the folder, which is empty or ends in a slash. */
  private readonly repositories = new Map<string, { git: Git; blobIds: Map<string, string> }>();

  constructor(private readonly folder: LocalFolder) {}

  /** The file as it would be checked out. What git cannot give is uncommitted. */
  async versionAt(path: string, ours: Version): Promise<Version | undefined> {
    const inner = foldersAbove(path).findLast((above) => this.folder.repositoryAt(above));
    const prefix = inner === undefined ? '' : `${inner}/`;
    const { git, blobIds } = this.repositories.get(prefix) ?? (await this.list(prefix));
    const id = blobIds.get(path.slice(prefix.length));
    if (id === undefined) return undefined;
    if (isBlob(id, ours.content)) return ours;
    const blob = await git(['cat-file', 'blob', id]).catch(() => undefined);
    if (blob === undefined) return undefined;
    // git's own filters would start a repository's programs, so Git LFS and line endings are allowed for here.
    if (blob.includes(`\noid sha256:${hash('sha256', ours.content)}\n`)) return ours;
    const isConverted = ours.content.includes('\r\n') && !/[\r\0]/.test(blob);
    return {
      kind: ours.kind,
      content: Buffer.from(isConverted ? blob.replaceAll('\n', '\r\n') : blob, 'latin1'),
    };
  }

  private async list(prefix: string) {
    const git = gitIn(join(this.folder.root, asText(prefix)));
    const listed = await git(['ls-tree', '-r', '-z', 'HEAD']).catch(() => '');
    const entries = listed.matchAll(/\d+ \w+ (\w+)\t([^\0]+)\0/g);
    const repository = { git, blobIds: new Map(Array.from(entries, ([, id = '', path = '']) => [path, id])) };
    this.repositories.set(prefix, repository);
    return repository;
  }
}

function isBlob(id: string, content: Buffer): boolean {
  const digest = createHash(id.length === 40 ? 'sha1' : 'sha256');
  return digest.update(`blob ${content.length}\0`).update(content).digest('hex') === id;
}
