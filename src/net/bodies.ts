import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable, type Transform } from 'node:stream';
import * as zlib from 'node:zlib';

/** Lenient about the end, as browsers are, and because a HEAD or a 304 names an encoding and has no body. */
const DECODERS: Record<string, () => Transform> = {
  gzip: () => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH }),
  deflate: () => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH }),
  br: () => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH }),
};

export function encodingsOf({ headers }: IncomingMessage): string[] {
  const names = `${headers['content-encoding'] ?? ''},${headers['transfer-encoding'] ?? ''}`
    .toLowerCase()
    .split(',');
  return names
    .map((name) => name.trim().replace('x-gzip', 'gzip'))
    .filter((name) => !['', 'identity', 'chunked'].includes(name));
}

/** The body with its compression undone, and then passed through `after`. Throws for an encoding that is not known. */
export function decodedBody(response: IncomingMessage, ...after: Transform[]): Readable {
  const names = encodingsOf(response).reverse();
  if (names.length > 2 || !names.every((name) => Object.hasOwn(DECODERS, name))) {
    response.destroy();
    throw new Error('The response is in an encoding that Cuttle cannot read.');
  }
  const steps = [...names.flatMap((name) => DECODERS[name]?.() ?? []), ...after];
  if (steps.length > 0) pipeline([response, ...steps], () => {});
  return steps.at(-1) ?? response;
}

/** The first `limit` bytes of a body, and whether there were more. */
export async function readUpTo(
  body: AsyncIterable<Uint8Array>,
  limit: number,
): Promise<{ bytes: Buffer; cut: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, limit)), cut: size > limit };
}
