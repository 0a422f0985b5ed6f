// The container: a gzipped tar, and then a seal that holds the SHA-256 of every byte before it.

import { createHash, randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { atMost } from '../../base/size-limits.js';
import { MB } from '../../base/units.js';
import { ApiError, invalid, messageOf, quote } from '../../wire/errors.js';

const MAX_ENTRY_BYTES = 64 * MB;
const MAX_ENTRIES = 2_000_000;
/** Beyond the first 64 MB. At the level that exports use, gzip cannot shrink anything this much. */
const MAX_EXPANSION = 400;
const READ_BYTES = 256 * 1024;
const GZIP = Buffer.from('1f8b', 'hex');

export type ArchiveEntry = [name: string, bytes: Buffer];

/** An empty gzip member with a comment, which tar and gzip pass over. */
function sealOf(digest: string): Buffer {
  const [header, emptyBody] = [
    Buffer.from('1f8b08100000000000ff', 'hex'),
    Buffer.from('03000000000000000000', 'hex'),
  ];
  return Buffer.concat([header, Buffer.from(`sha256:${digest}\0`), emptyBody]);
}

const SEAL_BYTES = sealOf('0'.repeat(64)).length;

/** If `entries` fails, so does this, before the seal. */
export async function* pack(entries: AsyncIterable<ArchiveEntry>): AsyncGenerator<Buffer> {
  const tar = (await import('tar-stream')).default.pack();
  const fill = async (): Promise<void> => {
    for await (const [name, bytes] of entries) {
      await new Promise<void>((added, failed) =>
        tar.entry({ name, mode: 0o600 }, bytes, (error) => (error ? failed(error) : added())),
      );
    }
    tar.finalize();
  };
  const hash = createHash('sha256');
  const gzip = pipeline(
    Readable.from(tar),
    joined,
    createGzip({ level: 1, chunkSize: READ_BYTES }),
    () => {},
  );
  fill().catch((error) => tar.destroy(error));
  try {
    for await (const bytes of gzip) {
      hash.update(bytes);
      yield bytes;
    }
  } finally {
    tar.destroy();
  }
  yield sealOf(hash.digest('hex'));
}

/** Each write to zlib is a trip to another thread, so small ones go together. */
async function* joined(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let waiting: Buffer[] = [];
  let size = 0;
  for await (const piece of pieces) {
    waiting.push(piece);
    size += piece.length;
    if (size < READ_BYTES) continue;
    yield Buffer.concat(waiting);
    [waiting, size] = [[], 0];
  }
  yield Buffer.concat(waiting);
}

/** An archive that has arrived whole. Its contents are yet to be checked. */
export interface Archive {
  digest: string;
  entries(): AsyncIterable<ArchiveEntry>;
}

interface Upload {
  body: AsyncIterable<Buffer>;
  size: number | undefined;
  /** Where it waits, in a file that has no name, so that not even a crash leaves it behind. */
  folder: string;
  /** Packed or unpacked. */
  maxBytes: number;
}

/** Nothing of an upload is unpacked until all of it has arrived, and matches its seal. */
export async function withArchive<Result>(
  upload: Upload,
  use: (archive: Archive) => Promise<Result>,
): Promise<Result> {
  if ((upload.size ?? 0) > upload.maxBytes) throw tooLarge(upload.maxBytes);
  const path = join(upload.folder, `import-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  try {
    await rm(path);
    const digest = await spool(upload, file);
    return await use({ digest, entries: () => unpack(file, upload.maxBytes) });
  } finally {
    await file.close();
  }
}

/** Writes all but the seal, and gives the digest. */
async function spool({ body, maxBytes }: Upload, file: FileHandle): Promise<string> {
  const hash = createHash('sha256');
  let tail = Buffer.alloc(0);
  let size = 0;
  for await (const piece of atMost(body, maxBytes, () => tooLarge(maxBytes))) {
    const bytes = Buffer.concat([tail, piece]);
    if (size < GZIP.length && bytes.length >= GZIP.length && !bytes.subarray(0, GZIP.length).equals(GZIP))
      throw invalid(
        'archive: Not an export of a session. Send the .tar.gz that an export gave, byte for byte (with curl, by --data-binary).',
      );
    size += piece.length;
    const sealed = bytes.subarray(0, -SEAL_BYTES);
    tail = bytes.subarray(sealed.length);
    hash.update(sealed);
    await file.writeFile(sealed);
  }
  const digest = hash.digest('hex');
  if (!tail.equals(sealOf(digest)))
    throw invalid(
      'archive: It does not match its checksum, so it is damaged or cut short. Export the session again.',
    );
  return digest;
}

function tooLarge(maxBytes: number): ApiError {
  return new ApiError(413, `archive: May hold at most ${maxBytes / MB} MB.`);
}

async function* unpack(file: FileHandle, maxBytes: number): AsyncGenerator<ArchiveEntry> {
  const tar = (await import('tar-stream')).default.extract();
  const gunzip = createGunzip({ chunkSize: READ_BYTES });
  let [unpacked, taken, count] = [0, 0, 0];
  async function* limited(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const piece of pieces) {
      unpacked += piece.length;
      if (unpacked > maxBytes) throw new Error(`It unpacks to more than ${maxBytes / MB} MB.`);
      if (unpacked > MAX_ENTRY_BYTES + gunzip.bytesWritten * MAX_EXPANSION)
        throw new Error(`It unpacks to more than ${MAX_EXPANSION} times its size.`);
      // The tar reader keeps extended headers to itself, whatever their size.
      if (unpacked - taken > MAX_ENTRY_BYTES + 4 * MB) throw new Error('It holds data that is in no entry.');
      yield piece;
    }
  }
  pipeline(Readable.from(contentsOf(file)), gunzip, limited, tar, (error) => error && tar.destroy(error));
  try {
    for await (const entry of tar) {
      const { name, type, size = 0 } = entry.header;
      if (++count > MAX_ENTRIES) throw new Error(`It has more than ${MAX_ENTRIES} entries.`);
      if (type !== 'file') throw new Error(`${quote(name)} is not a plain file.`);
      if (!(size >= 0 && size <= MAX_ENTRY_BYTES))
        throw new Error(`${quote(name)} is over ${MAX_ENTRY_BYTES / MB} MB.`);
      const bytes = Buffer.concat(await Readable.from(entry).toArray());
      taken = unpacked;
      yield [name, bytes];
    }
  } catch (error) {
    throw invalid(`archive: ${messageOf(error)}`);
  } finally {
    gunzip.destroy();
  }
}

/** A stream of the handle's own would close it, and it may be read twice. */
async function* contentsOf(file: FileHandle): AsyncGenerator<Buffer> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.allocUnsafe(16 * 1024), position });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}
