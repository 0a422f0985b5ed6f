// Writes GNU tar. The tar library takes names only as text, and a file's name need not be.

import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { Failure } from '../exit.js';

const BLOCK = 512;
const NAME_BYTES = 100;
const PIECE_BYTES = 2 ** 20;
const MAX_NUMBER = 8 ** 11 - 1;
const TYPES = { file: '0', link: '2', folder: '5', longTarget: 'K', longName: 'L' };

/** Paths, targets and content are bytes, one to a character. */
export type TarEntry = { path: string } & (
  | { type: 'folder' }
  | { type: 'link'; target: string }
  | { type: 'made'; content: string; mode?: number }
  | { type: 'file'; source: Buffer | string }
);

interface Header {
  type: keyof typeof TYPES;
  path: string;
  mode?: number;
  size?: number;
  mtimeMs?: number;
  target?: string;
}

/** In pieces of about a megabyte, since each costs a trip to zlib and one to the network. */
export async function* tarOf(groups: AsyncIterable<Iterable<TarEntry>>): AsyncGenerator<Buffer> {
  let waiting: Buffer[] = [];
  let size = 0;
  for await (const entries of groups) {
    for (const piece of piecesOf(entries)) {
      waiting.push(piece);
      size += piece.length;
      if (size < PIECE_BYTES) continue;
      yield Buffer.concat(waiting);
      [waiting, size] = [[], 0];
    }
  }
  yield Buffer.concat([...waiting, Buffer.alloc(2 * BLOCK)]);
}

function* piecesOf(entries: Iterable<TarEntry>): Generator<Buffer> {
  for (const entry of entries) {
    if (entry.type === 'file') yield* fileAt(entry.path, entry.source);
    else if (entry.type === 'made')
      yield* withContent({ type: 'file', path: entry.path, mode: entry.mode }, entry.content);
    else yield* headersOf({ ...entry, mode: 0o755 });
  }
}

function* fileAt(path: string, source: Buffer | string): Generator<Buffer> {
  const file = openSync(source, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const { size, mode, mtimeMs } = fstatSync(file);
    if (size > MAX_NUMBER) throw new Failure(`${source} is over 8 GB. Have git ignore it.`);
    yield* headersOf({ type: 'file', path, size, mode, mtimeMs });
    for (let left = size; left > 0; ) {
      const piece = Buffer.allocUnsafe(Math.min(left, PIECE_BYTES));
      const length = readSync(file, piece);
      if (length === 0) throw new Failure(`${source} changed while it was being copied. Try again.`);
      left -= length;
      yield piece.subarray(0, length);
    }
    yield paddingAfter(size);
  } finally {
    closeSync(file);
  }
}

function* withContent(header: Header, content: string): Generator<Buffer> {
  yield* headersOf({ ...header, size: content.length });
  yield Buffer.from(content, 'latin1');
  yield paddingAfter(content.length);
}

function* headersOf(header: Header): Generator<Buffer> {
  const { type, path, target = '', mode = 0o644, size = 0, mtimeMs = Date.now() } = header;
  if (path.length > NAME_BYTES) yield* withContent({ type: 'longName', path: '././@LongLink' }, `${path}\0`);
  if (target.length > NAME_BYTES)
    yield* withContent({ type: 'longTarget', path: '././@LongLink' }, `${target}\0`);
  const block = Buffer.allocUnsafe(BLOCK).fill(0);
  const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, '0');
  const seconds = Math.min(Math.max(Math.floor(mtimeMs / 1000), 0), MAX_NUMBER);
  const numbers = [octal(mode & 0o777, 7), octal(0, 7), octal(0, 7), octal(size, 11), octal(seconds, 11)];
  block.write(path, 0, NAME_BYTES, 'latin1');
  // The checksum counts itself as spaces.
  block.write(`${numbers.join('\0')}\0        ${TYPES[type]}${target.slice(0, NAME_BYTES)}`, 100, 'latin1');
  block.write('ustar  ', 257, 'latin1');
  let sum = 0;
  for (let index = 0; index < 265; index++) sum += block[index] ?? 0;
  block.write(`${octal(sum, 6)}\0`, 148, 'latin1');
  yield block;
}

const ZEROS = Buffer.alloc(BLOCK);

function paddingAfter(size: number): Buffer {
  return ZEROS.subarray(0, (BLOCK - (size % BLOCK)) % BLOCK);
}
