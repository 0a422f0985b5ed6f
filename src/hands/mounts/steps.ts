// From a mount to the keeper's steps that put it in place.

import { posix } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import type { KeeperStep } from '../../runner/keeper.js';
import { pointOf, type StoredMount } from './mount.js';

const PIECE_BYTES = 512 * 1024;

export async function* stepsToMount({ path, form, read }: StoredMount): AsyncGenerator<KeeperStep> {
  const point = pointOf(path);
  if (form === 'file') return yield* stepsToWrite(point, path, read());
  yield { type: 'remove', point, path };
  const archive = (await import('tar-stream')).default.extract();
  // A failure reaches the loop, since it destroys the archive.
  pipeline(Readable.from(read(), { objectMode: false }), archive, () => {});
  for await (const entry of archive) {
    const { name, type, mode = 0 } = entry.header;
    const inner = posix.join(path, name);
    if (!`${inner}/`.startsWith(`${path}/`)) throw new Error(`${name} is outside ${path}.`);
    if (type === 'file')
      yield* stepsToWrite(point, inner, Readable.from(entry), mode & 0o111 ? 0o755 : 0o644);
    else entry.resume();
    if (type === 'directory') yield { type: 'folder', path: inner };
  }
}

/** It is the mount that forbids writing, and not the mode. So a copy of the file can be written. */
export async function* stepsToWrite(
  point: string,
  path: string,
  chunks: AsyncIterable<Buffer> | Buffer[],
  mode = 0o644,
): AsyncGenerator<KeeperStep> {
  const file = { type: 'write', point, path, mode } as const;
  let data: Buffer = Buffer.alloc(0);
  let offset = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; start += PIECE_BYTES) {
      if (data.length > 0) yield { ...file, offset, data, isLast: false };
      offset += data.length;
      data = chunk.subarray(start, start + PIECE_BYTES);
    }
  }
  yield { ...file, offset, data, isLast: true };
}
