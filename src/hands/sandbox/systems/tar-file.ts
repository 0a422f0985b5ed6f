// Tar files on disk, read in place.

import { closeSync, createReadStream, openSync, readSync } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { extract, type Header } from 'tar-stream';

const BLOCK_BYTES = 512;
export const PIECE_BYTES = 2 ** 20;
/** For what is read whole, such as a manifest or /etc/passwd. */
export const MAX_READ_BYTES = 32 * 2 ** 20;

/** A part of a file. */
export interface Extent {
  path: string;
  start: number;
  size: number;
}

export interface TarEntry extends Header {
  content: Extent;
}

export async function entriesOf(path: string, maxEntries: number): Promise<TarEntry[]> {
  const tar = extract();
  pipeline(
    createReadStream(path, { highWaterMark: PIECE_BYTES }),
    tar,
    (error) => error && tar.destroy(error),
  );
  const entries: TarEntry[] = [];
  let nameBytes = 0;
  for await (const entry of tar) {
    const { header, offset } = entry;
    nameBytes += header.name.length + (header.linkname ?? '').length;
    if (entries.length === maxEntries || nameBytes > maxEntries * 256)
      throw new Error(`It has more than ${maxEntries} files, or names that are too long.`);
    if (Object.keys(header.pax ?? {}).some((key) => key.startsWith('GNU.sparse.')))
      throw new Error(`${JSON.stringify(header.name)} is a sparse file, which an image may not have.`);
    entries.push({ ...header, pax: null, content: { path, start: offset + BLOCK_BYTES, size: header.size } });
    entry.resume();
  }
  return entries;
}

export function bytesOf({ path, start, size }: Extent): Buffer {
  if (size > MAX_READ_BYTES) throw new Error(`A file of ${size} bytes is too large for what it should hold.`);
  const [file, bytes] = [openSync(path, 'r'), Buffer.allocUnsafe(size)];
  try {
    return bytes.subarray(0, readSync(file, bytes, 0, size, start));
  } finally {
    closeSync(file);
  }
}

export function streamOf({ path, start, size }: Extent): Readable {
  if (size === 0) return Readable.from([]);
  return createReadStream(path, { start, end: start + size - 1, highWaterMark: PIECE_BYTES });
}
