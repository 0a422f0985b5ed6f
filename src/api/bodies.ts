import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import contentDisposition from 'content-disposition';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { parse } from 'secure-json-parse';
import { encodingsOf } from '../net/bodies.js';
import { ApiError, codeOf, invalid, messageOf, quote } from '../wire/errors.js';
import { excessOf, JsonGauge } from '../wire/json-limits.js';
import { isLarge, jsonParts } from '../wire/large-json.js';
import { type SentBytes, sendBytes } from './sent.js';

export const MAX_BODY_BYTES = 32 * 1024 * 1024;
const LIMITS = { depth: 128, values: 100_000 };

const CHARSETS = ['utf-8', 'utf8', 'us-ascii', 'iso-8859-1'];
const DECOMPRESSORS = new Map<
  string,
  (body: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>
>([
  ['gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
]);

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads every body as JSON, whatever it is labelled: `curl -d` calls it a form. */
export function acceptJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, async (request: FastifyRequest, sent: Buffer) => {
    if (sent.length === 0) return undefined;
    const body = await decompressed(sent, encodingsOf(request.raw).join(', '));
    const gauge = new JsonGauge(LIMITS);
    const excess = await excessOf(body, gauge);
    if (excess)
      throw invalid(
        `body: ${excess}`,
        gauge.passed === 'values' ? 'request_json_values_limit_exceeded' : undefined,
      );
    return jsonIn(body, request.headers['content-type']);
  });
}

async function decompressed(sent: Buffer, encoding: string): Promise<Buffer> {
  if (encoding === '') return sent;
  const decompress = DECOMPRESSORS.get(encoding);
  if (!decompress)
    throw invalid(
      `content-encoding: Use gzip, deflate or br, and not ${quote(encoding)}`,
      'request_body_encoding_unsupported',
    );
  return decompress(sent, { maxOutputLength: MAX_BODY_BYTES }).catch((error: unknown) => {
    throw codeOf(error) === 'ERR_BUFFER_TOO_LARGE'
      ? new ApiError(
          413,
          'body: A request may hold at most 32 MB, once it is decompressed.',
          'request_body_too_large_after_decoding',
        )
      : invalid(
          `body: It is not in ${encoding}, as its content-encoding says`,
          'request_body_encoding_invalid',
        );
  });
}

/** Many clients name a charset that they do not use, so it counts only for a body that is not JSON in UTF-8. */
function jsonIn(body: Buffer, mediaType = ''): unknown {
  const charset = /;\s*charset="?([^\s";]+)/.exec(mediaType.toLowerCase())?.[1] ?? 'utf-8';
  try {
    const text = charset === 'iso-8859-1' && !isUtf8(body) ? body.toString('latin1') : utf8.decode(body);
    return parse(text, { protoAction: 'error', constructorAction: 'ignore' });
  } catch (error) {
    if (!CHARSETS.includes(charset))
      throw invalid(`content-type: Send JSON in UTF-8, and not in ${quote(charset)}`, 'unsupported_charset');
    // After a comma the parser quotes the body, which may hold a secret.
    throw invalid(`body: Not valid JSON in UTF-8. ${messageOf(error).replace(/, .*/s, '').toWellFormed()}`);
  }
}

/** A handler's answer, as a stream if it is a large value. */
export function streamedIfLarge(answer: unknown, reply: FastifyReply): unknown {
  const isData = answer instanceof Object && answer.constructor === Object;
  if (!isData || !isLarge(answer)) return answer;
  reply.type('application/json; charset=utf-8');
  return Readable.from(jsonParts(answer), { objectMode: false });
}

/** Leaves every body unread, for the route to stream. */
export function acceptBytes(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', async () => undefined);
}

/** The first bytes are read before any header is set, so that damage is answered as an error. */
export async function download<MediaType extends string>(
  reply: FastifyReply,
  file: { filename: string; mime_type: MediaType; size_bytes?: number },
  bytes: AsyncIterable<Buffer>,
): Promise<SentBytes<MediaType>> {
  const body = Readable.from(bytes, { objectMode: false });
  await once(body, 'readable');
  const fallback = file.filename.replace(/[^ -~]/gu, '_');
  reply.headers({
    ...(file.size_bytes !== undefined && { 'content-length': file.size_bytes }),
    'content-disposition': contentDisposition(file.filename, { fallback }),
    // An agent wrote it, so no browser may run it as a page of this origin.
    'content-security-policy': "sandbox; default-src 'none'",
    'x-content-type-options': 'nosniff',
  });
  return sendBytes(reply, file.mime_type, body);
}
