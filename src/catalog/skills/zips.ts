// Clients send and get a skill as a zip.

import { isUtf8 } from 'node:buffer';
import { constants } from 'node:fs';
import { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import type { Entry, ZipFile } from 'yauzl';
import { bytesOf } from '../../base/size-limits.js';
import { ApiError, invalid, messageOf, quote } from '../../wire/errors.js';
import { MAX_SKILL_FILES, pathOf, type SkillFile, SkillSizeLimit } from './skill-files.js';

/** A zip also lists its folders, and one from macOS has a twin of each file. */
const MAX_ENTRIES = 4 * MAX_SKILL_FILES;
/** The flag that says so. macOS writes names in UTF-8 without it. */
const UTF8_NAME = 1 << 11;
/** The writer works out the checksum of each piece on this thread. */
const PIECE_BYTES = 256 * 1024;

/** Every entry's name, kind and size is checked before the first is unpacked. The library holds each to its stated size. */
export async function unzip(bytes: Buffer): Promise<SkillFile[]> {
  const { fromBufferPromise } = (await import('yauzl')).default;
  try {
    // Names are left to `pathOf`, which says what is wrong with one.
    const archive = await fromBufferPromise(bytes, { decodeStrings: false });
    const files: SkillFile[] = [];
    for (const [path, entry] of await entriesOf(archive)) {
      const content = await bytesOf(await archive.openReadStreamPromise(entry));
      if (crc32(content) !== entry.crc32) throw new Error(`${quote(path)} does not match its checksum`);
      files.push({ path, executable: (modeOf(entry) & 0o111) !== 0, bytes: content });
    }
    return files;
  } catch (error) {
    throw error instanceof ApiError ? error : invalid(`files: The zip cannot be read: ${messageOf(error)}`);
  }
}

async function entriesOf(archive: ZipFile): Promise<[path: string, entry: Entry][]> {
  const { getFileNameLowLevel } = (await import('yauzl')).default;
  if (archive.entryCount > MAX_ENTRIES)
    throw invalid(`files: A zip may have at most ${MAX_ENTRIES.toLocaleString('en')} entries.`);
  const limit = new SkillSizeLimit();
  const entries: [string, Entry][] = [];
  let packed = 0;
  for await (const entry of archive.eachEntry()) {
    const { fileNameRaw, extraFields } = entry;
    const name = getFileNameLowLevel(isUtf8(fileNameRaw) ? UTF8_NAME : 0, fileNameRaw, extraFields, false);
    const kind = modeOf(entry) & constants.S_IFMT;
    if (kind === constants.S_IFLNK)
      throw invalid(`files: ${quote(name)} is a link. Put the file itself in its place.`);
    if (kind === constants.S_IFDIR || name.endsWith('/')) continue;
    const path = pathOf(name);
    if (path === undefined) continue;
    if (entry.isEncrypted()) throw invalid(`files: ${quote(name)} is encrypted. Zip it without a password.`);
    limit.add(entry.uncompressedSize);
    packed += entry.compressedSize;
    if (packed > archive.fileSize) throw new Error('Its files overlap.');
    entries.push([path, entry]);
  }
  return entries;
}

/** As Unix has it. It is zero in a zip from Windows. */
function modeOf({ externalFileAttributes }: Entry): number {
  return externalFileAttributes >>> 16;
}

/** With everything under one folder. A skill's limits keep it clear of zip64, which the SDK does not read. */
export async function zip(folder: string, files: AsyncIterable<SkillFile>, mtime: Date): Promise<Buffer> {
  const archive = new (await import('yazl')).default.ZipFile();
  for await (const { path, bytes, executable } of files) {
    const options = { mtime, mode: executable ? 0o100755 : 0o100644, size: bytes.length };
    archive.addReadStreamLazy(`${folder}/${path}`, options, (give) =>
      give(null, Readable.from(piecesOf(bytes))),
    );
  }
  archive.end();
  const output = Readable.from(archive.outputStream);
  archive.on('error', (error) => output.destroy(error));
  return bytesOf(output);
}

function* piecesOf(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start < bytes.length; start += PIECE_BYTES)
    yield bytes.subarray(start, start + PIECE_BYTES);
}
