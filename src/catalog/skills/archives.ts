// A version is stored as a tar of its folder's contents, which is the form that a sandbox mounts. Clients send and get zips.

import { pipeline, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { FileEntry } from '@zip.js/zip.js';
import { ApiError, invalid, messageOf, quote } from '../../wire/errors.js';
import { MAX_SKILL_FILES, pathOf, type SkillFile, SkillSizeLimit } from './skill-files.js';

/** The same files always give the same bytes. */
export async function tarOf(files: SkillFile[]): Promise<Buffer> {
  const tar = (await import('tar-stream')).default.pack();
  for (const { path, bytes, executable } of files)
    tar.entry({ name: path, mode: executable ? 0o755 : 0o644, mtime: new Date(0) }, bytes);
  tar.finalize();
  return buffer(Readable.from(tar));
}

export async function* filesIn(stored: AsyncIterable<Buffer> | Buffer): AsyncGenerator<SkillFile> {
  const tar = (await import('tar-stream')).default.extract();
  pipeline(Readable.from(stored), tar, (error) => error && tar.destroy(error));
  for await (const entry of tar) {
    const { name, type, mode = 0 } = entry.header;
    if (type !== 'file') throw new Error(`${quote(name)} is not a plain file.`);
    yield { path: name, executable: (mode & 0o111) !== 0, bytes: await buffer(Readable.from(entry)) };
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

/** A zip also lists its folders, and one from macOS has a twin of each file. */
const MAX_ENTRIES = 4 * MAX_SKILL_FILES;
const IN_THIS_THREAD = { useWebWorkers: false };

/** Every entry's name, kind and size is checked before the first is unpacked. The library holds each to its stated size. */
export async function unzip(bytes: Buffer): Promise<SkillFile[]> {
  try {
    const files: SkillFile[] = [];
    for (const [path, entry] of await entriesOf(bytes))
      files.push({ path, executable: entry.executable, bytes: Buffer.from(await entry.arrayBuffer()) });
    return files;
  } catch (error) {
    throw error instanceof ApiError ? error : invalid(`files: The zip cannot be read: ${messageOf(error)}.`);
  }
}

async function entriesOf(bytes: Buffer): Promise<[path: string, entry: FileEntry][]> {
  const { BlobReader, ZipReader } = await import('@zip.js/zip.js/lib/zip-core-native.js');
  const reader = new ZipReader(new BlobReader(new Blob([bytes])), { ...IN_THIS_THREAD, checkCrc32: true });
  const limit = new SkillSizeLimit();
  const entries: [string, FileEntry][] = [];
  let count = 0;
  for await (const entry of reader.getEntriesGenerator({ filenameValidation: 'tolerant' })) {
    const { filename } = entry;
    if (++count > MAX_ENTRIES)
      throw invalid(`files: A zip may have at most ${MAX_ENTRIES.toLocaleString('en')} entries.`);
    if (entry.symlink)
      throw invalid(`files: ${quote(filename)} is a link. Put the file itself in its place.`);
    if (entry.directory || filename.endsWith('\\')) continue;
    const path = pathOf(filename);
    if (path === undefined) continue;
    limit.add(entry.uncompressedSize);
    entries.push([path, entry]);
  }
  return entries;
}

/** With everything under one folder, and without zip64, which the SDK does not read. */
export async function zip(folder: string, files: AsyncIterable<SkillFile>, time: Date): Promise<Buffer> {
  const { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } = await import(
    '@zip.js/zip.js/lib/zip-core-native.js'
  );
  const writer = new ZipWriter(new Uint8ArrayWriter(), {
    ...IN_THIS_THREAD,
    zip64: false,
    lastModDate: time,
  });
  for await (const { path, bytes, executable } of files)
    await writer.add(`${folder}/${path}`, new Uint8ArrayReader(bytes), { executable });
  return Buffer.from((await writer.close()).buffer);
}
