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
