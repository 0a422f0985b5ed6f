// Clients send and get a skill as a zip. The library makes several web streams for each file, which costs ten times
// as much as compressing a small one. So it reads the directory, and the files' bytes go straight to zlib.

import { promisify } from 'node:util';
import { crc32, deflateRaw, inflateRaw } from 'node:zlib';
import type { FileEntry } from '@zip.js/zip.js';
import { pace } from '../../store/batches.js';
import { ApiError, codeOf, invalid, messageOf, quote } from '../../wire/errors.js';
import { MAX_SKILL_FILES, pathOf, type SkillFile, SkillSizeLimit } from './skill-files.js';

/** A zip also lists its folders, and one from macOS has a twin of each file. */
const MAX_ENTRIES = 4 * MAX_SKILL_FILES;
const [STORED, DEFLATED] = [0, 8];
const SIGNATURES = { file: 0x04034b50, listing: 0x02014b50, end: 0x06054b50 };
const [VERSION, ON_UNIX, UTF8_NAME] = [20, 3 << 8, 1 << 11];

/** Every entry's name, kind and size is checked before the first is unpacked. Each is held to its stated size. */
export async function unzip(bytes: Buffer): Promise<SkillFile[]> {
  try {
    const files: SkillFile[] = [];
    for (const [path, entry] of await entriesOf(bytes))
      files.push({ path, executable: entry.executable, bytes: await contentOf(entry, bytes) });
    return files;
  } catch (error) {
    throw error instanceof ApiError ? error : invalid(`files: The zip cannot be read: ${messageOf(error)}.`);
  }
}

async function entriesOf(bytes: Buffer): Promise<[path: string, entry: FileEntry][]> {
  const { BlobReader, ZipReader } = await import('@zip.js/zip.js/lib/zip-core-native.js');
  const reader = new ZipReader(new BlobReader(new Blob([bytes])), { useWebWorkers: false });
  const limit = new SkillSizeLimit();
  const entries: [string, FileEntry][] = [];
  let [count, packed] = [0, 0];
  for await (const entry of reader.getEntriesGenerator({ filenameValidation: 'tolerant' })) {
    await pace();
    const { filename } = entry;
    if (++count > MAX_ENTRIES)
      throw invalid(`files: A zip may have at most ${MAX_ENTRIES.toLocaleString('en')} entries.`);
    if (entry.symlink)
      throw invalid(`files: ${quote(filename)} is a link. Put the file itself in its place.`);
    if (entry.directory || filename.endsWith('\\')) continue;
    const path = pathOf(filename);
    if (path === undefined) continue;
    limit.add(entry.uncompressedSize);
    packed += entry.compressedSize;
    if (packed > bytes.length) throw new Error('Its files overlap');
    entries.push([path, entry]);
  }
  return entries;
}

async function contentOf(entry: FileEntry, archive: Buffer): Promise<Buffer> {
  await pace();
  const content = await unpacked(entry, archive).catch((error: unknown) =>
    codeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? undefined : Promise.reject(error),
  );
  if (content?.length !== entry.uncompressedSize)
    throw new Error(`Invalid uncompressed size of ${quote(entry.filename)}`);
  if (crc32(content) !== entry.crc32) throw new Error(`${quote(entry.filename)} does not match its checksum`);
  return content;
}

async function unpacked(entry: FileEntry, archive: Buffer): Promise<Buffer> {
  const { offset, compressionMethod, compressedSize, uncompressedSize, encrypted } = entry;
  // The library knows rarer methods, and says why it cannot read the rest.
  if (encrypted || ![STORED, DEFLATED].includes(compressionMethod))
    return Buffer.from(await entry.arrayBuffer());
  if (offset + 30 > archive.length || archive.readUInt32LE(offset) !== SIGNATURES.file)
    throw new Error(`${quote(entry.filename)} is not where its directory says`);
  // A header has 30 bytes, which end with the lengths of the name and the extra field that follow it.
  const start = offset + 30 + archive.readUInt16LE(offset + 26) + archive.readUInt16LE(offset + 28);
  const data = archive.subarray(start, start + compressedSize);
  if (compressionMethod === STORED || data.length === 0) return data;
  return promisify(inflateRaw)(data, { maxOutputLength: uncompressedSize + 1 });
}

/** With everything under one folder. A skill's limits keep it clear of zip64, which the SDK does not read. */
export async function zip(folder: string, files: AsyncIterable<SkillFile>, time: Date): Promise<Buffer> {
  const pieces: Buffer[] = [];
  const listings: Buffer[] = [];
  let offset = 0;
  for await (const { path, bytes, executable } of files) {
    const [name, data] = [Buffer.from(`${folder}/${path}`), await promisify(deflateRaw)(bytes)];
    const header = [
      shorts(VERSION, UTF8_NAME, DEFLATED, ...dosTime(time)),
      longs(crc32(bytes), data.length, bytes.length),
      shorts(name.length, 0),
    ];
    const file = Buffer.concat([longs(SIGNATURES.file), ...header, name, data]);
    const place = [shorts(0, 0, 0, 0, executable ? 0o100755 : 0o100644), longs(offset)];
    listings.push(
      Buffer.concat([longs(SIGNATURES.listing), shorts(ON_UNIX | VERSION), ...header, ...place, name]),
    );
    pieces.push(file);
    offset += file.length;
  }
  const [directory, count] = [Buffer.concat(listings), listings.length];
  const end = [longs(SIGNATURES.end), shorts(0, 0, count, count), longs(directory.length, offset), shorts(0)];
  return Buffer.concat([...pieces, directory, ...end]);
}

function dosTime(at: Date): [time: number, date: number] {
  return [
    (at.getUTCHours() << 11) | (at.getUTCMinutes() << 5) | (at.getUTCSeconds() >> 1),
    ((at.getUTCFullYear() - 1980) << 9) | ((at.getUTCMonth() + 1) << 5) | at.getUTCDate(),
  ];
}

const shorts = (...values: number[]): Buffer => littleEndian(2, values);
const longs = (...values: number[]): Buffer => littleEndian(4, values);

function littleEndian(width: number, values: number[]): Buffer {
  const bytes = Buffer.allocUnsafe(width * values.length);
  for (const [index, value] of values.entries()) bytes.writeUIntLE(value, index * width, width);
  return bytes;
}
