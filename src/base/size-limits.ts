// Reading a stream that may be longer than its reader can afford.

/** Passes chunks on, and throws `tooLarge()` as soon as there are too many bytes. */
export async function* atMost<Chunk extends Uint8Array>(
  chunks: AsyncIterable<Chunk>,
  maxBytes: number,
  tooLarge: () => Error,
): AsyncGenerator<Chunk> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge();
    yield chunk;
  }
}

/** The first `maxBytes` of a stream, and whether it was `cut`. `overread` is what was read beyond them. */
export async function readUpTo(
  chunks: AsyncIterable<Uint8Array>,
  maxBytes: number,
): Promise<{ bytes: Buffer; cut: boolean; overread: Buffer }> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    pieces.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  const read = Buffer.concat(pieces);
  return { bytes: read.subarray(0, maxBytes), cut: size > maxBytes, overread: read.subarray(maxBytes) };
}

/** The whole of a stream. It throws `tooLarge()` as soon as there are too many bytes. */
export async function readWhole(
  chunks: AsyncIterable<Uint8Array>,
  maxBytes: number,
  tooLarge: () => Error,
): Promise<Buffer> {
  const { bytes, cut } = await readUpTo(chunks, maxBytes);
  if (cut) throw tooLarge();
  return bytes;
}

/** For a stream that is bounded already. Node's own `buffer` makes a Blob on the way, which is slow for many small ones. */
export async function bytesOf(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  return (await readUpTo(chunks, Number.POSITIVE_INFINITY)).bytes;
}
