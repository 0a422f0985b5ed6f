// A client's gzipped tar becomes a checkpoint's /workspace. Nothing is unpacked on the server's disk.

import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Header as TarHeader } from 'tar-stream';
import * as z from 'zod';
import { atMost } from '../../base/size-limits.js';
import { pace } from '../../base/time-slices.js';
import { unlessZeros } from '../../runner/chunks.js';
import { CHUNK_BYTES } from '../../runner/records.js';
import { ApiError, invalid, messageOf, quote } from '../../wire/errors.js';
import type { ObjectStore, ObjectWriter } from './objects.js';
import { TreeEditor } from './tree-editor.js';
import type { TreeEntry } from './trees.js';

const TOP = 'workspace';
const MAX_PATH_BYTES = 4000;
const MAX_NAME_BYTES = 255;
/** These two bound what an archive can make the server hold. */
const MAX_ENTRIES = 450_000;
const MAX_BYTES_OF_PATHS = 64 * 2 ** 20;
/** Two empty blocks end a tar. */
const END = Buffer.alloc(1024);

const paxFields = z.record(z.string(), z.string()).nullish();

type Header = Omit<TarHeader, 'pax'> & { pax: z.output<typeof paxFields> };
type File = Extract<TreeEntry, { type: 'file' }>;

export interface StoredTar {
  root: string | null;
  /** Files and links. */
  files: number;
  bytes: number;
}

/** Throws unless all of the archive is sound. Paths are bytes, one to a character, as in every checkpoint. */
export async function storeTar(
  { store, writer, maxBytes }: { store: ObjectStore; writer: ObjectWriter; maxBytes: number },
  archive: AsyncIterable<Buffer>,
): Promise<StoredTar> {
  const editor = new TreeEditor(store, writer, null);
  const known = new KnownPaths();
  const total = { files: 0, bytes: 0 };
  const tooLarge = (): ApiError =>
    new ApiError(
      413,
      `archive: The files are larger than a sandbox's disk limit of ${maxBytes / 2 ** 20} MB (sandboxes.disk_mb).`,
    );

  for await (const [header, content] of entriesOf(atMost(archive, maxBytes, tooLarge), maxBytes, tooLarge)) {
    await pace();
    const path = pathOf(header.name, header.pax?.path);
    if (path === '' && header.type === 'directory') continue;
    if (header.size > maxBytes) throw tooLarge();
    const entry = describe(header, known);
    known.add(path, entry);
    total.files += entry.type === 'folder' ? 0 : 1;
    total.bytes += entry.type === 'file' ? entry.size : 0;
    if (total.bytes > maxBytes) throw tooLarge();
    if (entry.type === 'file' && entry.chunks.length === 0) entry.chunks = await storeChunks(writer, content);
    editor.set(`${TOP}/${path}`, entry);
  }
  return { ...total, root: await editor.save() };
}

/** What an archive has held so far. A folder that is only named on the way to something has no entry. */
class KnownPaths {
  private readonly entries = new Map<string, TreeEntry | undefined>();
  private bytes = 0;

  add(path: string, entry: TreeEntry): void {
    if (path === '') throw refusal('.', 'must be a folder');
    const earlier = this.entries.get(path);
    if (this.entries.has(path) && (entry.type !== 'folder' || (earlier && earlier.type !== 'folder')))
      throw refusal(path, 'is in it twice');
    this.set(path, entry);
    let parent = parentOf(path);
    for (; parent !== '' && !this.entries.has(parent); parent = parentOf(parent)) this.set(parent, undefined);
    if ((this.entries.get(parent)?.type ?? 'folder') !== 'folder')
      throw refusal(path, 'is under a link or a file');
  }

  file(path: string): File {
    const entry = this.entries.get(path);
    if (entry?.type !== 'file') throw refusal(path, 'is named by a hard link, and is no earlier file');
    return entry;
  }

  private set(path: string, entry: TreeEntry | undefined): void {
    this.entries.set(path, entry);
    this.bytes += path.length + (entry?.type === 'symlink' ? entry.target.length : 0);
    if (this.entries.size > MAX_ENTRIES || this.bytes > MAX_BYTES_OF_PATHS)
      throw new ApiError(
        413,
        `archive: May hold at most ${MAX_ENTRIES} files and folders, with ${MAX_BYTES_OF_PATHS / 2 ** 20} MB of paths.`,
      );
  }
}

function parentOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf('/'), 0));
}

/** Owners and set-id bits are dropped, and a hard link becomes a copy. A new file has no chunks yet. */
function describe({ name, type, size, linkname, pax, ...header }: Header, known: KnownPaths): TreeEntry {
  const [mode, mtime] = [header.mode & 0o777, header.mtime.getTime() || 0];
  if (type === 'directory') return { type: 'folder', mode: mode | 0o700, mtime, tree: null };
  if (Object.keys(pax ?? {}).some((key) => key.startsWith('GNU.sparse.')))
    throw refusal(name, 'is a sparse file. Make the archive without --sparse');
  if (type === 'file') return { type, mode, mtime, size, chunks: [] };
  if (type !== 'link' && type !== 'symlink') throw refusal(name, 'is not a file, a folder or a link');
  if (size > 0) throw refusal(name, 'is a link with content');
  if (type === 'link') return known.file(pathOf(linkname ?? '', pax?.linkpath));
  const target = asBytes(linkname ?? '', pax?.linkpath);
  if (target === '' || target.length > MAX_PATH_BYTES) throw refusal(name, 'has no valid target');
  return { type, mode: 0o777, mtime, target };
}

/** The reader gives a name as bytes, unless a pax header replaces it with text. */
function asBytes(name: string, fromPax: string | undefined): string {
  return fromPax ? Buffer.from(fromPax).toString('latin1') : name;
}

function pathOf(name: string, fromPax: string | undefined): string {
  const given = asBytes(name, fromPax);
  const names = given.split('/').filter((each) => each !== '' && each !== '.');
  if (given.startsWith('/') || names.includes('..')) throw refusal(given, 'leads out of the folder');
  if (given.length > MAX_PATH_BYTES || names.some(({ length }) => length > MAX_NAME_BYTES))
    throw refusal(given, 'has a name that is too long');
  return names.join('/');
}

function refusal(path: string, why: string): ApiError {
  return invalid(`archive: ${quote(Buffer.from(path, 'latin1').toString())} ${why}.`);
}

function damaged(error: unknown): ApiError {
  return error instanceof ApiError
    ? error
    : invalid(`archive: Not a whole gzipped tar, such as \`tar cz\` makes (${messageOf(error)}).`);
}

async function storeChunks(writer: ObjectWriter, content: AsyncIterable<Buffer>): Promise<File['chunks']> {
  const chunks: File['chunks'] = [];
  const add = async (chunk: Buffer): Promise<unknown> =>
    chunks.push(unlessZeros(chunk) ? await writer.add(chunk) : null);
  let waiting: Buffer[] = [];
  let size = 0;
  for await (const piece of content) {
    waiting.push(piece);
    for (size += piece.length; size >= CHUNK_BYTES; size -= CHUNK_BYTES) {
      const bytes = Buffer.concat(waiting);
      await add(bytes.subarray(0, CHUNK_BYTES));
      waiting = [bytes.subarray(CHUNK_BYTES)];
    }
  }
  if (size > 0 || chunks.length === 0) await add(Buffer.concat(waiting));
  return chunks;
}

async function* entriesOf(
  archive: AsyncIterable<Buffer>,
  maxBytes: number,
  tooLarge: () => Error,
): AsyncGenerator<[header: Header, content: AsyncIterable<Buffer>]> {
  // The library's types lack its option for names.
  const options = { filenameEncoding: 'latin1', highWaterMark: CHUNK_BYTES };
  const tar = (await import('tar-stream')).default.extract(options);
  const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
  async function* whole(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let tail = Buffer.alloc(0);
    for await (const piece of atMost(pieces, maxBytes, tooLarge)) {
      tail = Buffer.concat([tail, piece.subarray(-END.length)]).subarray(-END.length);
      yield piece;
    }
    if (!tail.equals(END)) throw new Error('it is cut short');
  }
  let failure: unknown;
  pipeline(Readable.from(archive), gunzip, whole, tar, (error) => {
    failure = error;
    if (error) tar.destroy(error);
  });
  async function* contentOf(entry: AsyncIterable<unknown>): AsyncGenerator<Buffer> {
    try {
      for await (const piece of entry) if (Buffer.isBuffer(piece)) yield piece;
    } catch (error) {
      throw damaged(failure ?? error);
    }
  }
  try {
    for await (const entry of tar)
      yield [{ ...entry.header, pax: paxFields.parse(entry.header.pax) }, contentOf(entry)];
  } catch (error) {
    throw damaged(failure ?? error);
  } finally {
    gunzip.destroy();
  }
}
