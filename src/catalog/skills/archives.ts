// A version is stored as a tar of its folder's contents, which is the form that a sandbox mounts.

import { pipeline, Readable } from 'node:stream';
import { bytesOf } from '../../base/size-limits.js';
import { ApiError, invalid, messageOf, quote } from '../../wire/errors.js';
import { pathOf, type SkillFile, SkillSizeLimit } from './skill-files.js';

/** The same files always give the same bytes. */
export async function tarOf(files: SkillFile[]): Promise<Buffer> {
  const tar = (await import('tar-stream')).default.pack();
  for (const { path, bytes, executable } of files)
    tar.entry({ name: path, mode: executable ? 0o755 : 0o644, mtime: new Date(0) }, bytes);
  tar.finalize();
  return bytesOf(Readable.from(tar));
}

export async function* filesIn(stored: AsyncIterable<Buffer> | Buffer): AsyncGenerator<SkillFile> {
  const tar = (await import('tar-stream')).default.extract();
  pipeline(Readable.from(stored), tar, (error) => error && tar.destroy(error));
  for await (const entry of tar) {
    const { name, type, mode = 0 } = entry.header;
    if (type !== 'file') throw new Error(`${quote(name)} is not a plain file.`);
    yield { path: name, executable: (mode & 0o111) !== 0, bytes: await bytesOf(Readable.from(entry)) };
  }
}

/** For a tar that comes from outside. Its files are put in `folder`. */
export async function untar(folder: string, tar: Buffer): Promise<SkillFile[]> {
  const limit = new SkillSizeLimit();
  const files: SkillFile[] = [];
  try {
    for await (const file of filesIn(tar)) {
      limit.add(file.bytes.length);
      const path = pathOf(file.path);
      if (path !== undefined) files.push({ ...file, path: `${folder}/${path}` });
    }
    return files;
  } catch (error) {
    throw error instanceof ApiError ? error : invalid(messageOf(error));
  }
}
