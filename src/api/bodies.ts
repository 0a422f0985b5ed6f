import { once } from 'node:events';
import { Readable } from 'node:stream';
import contentDisposition from 'content-disposition';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { parse } from 'secure-json-parse';
import { invalid, messageOf } from '../wire/errors.js';
import { excessOf } from '../wire/json-limits.js';
import { isLarge, jsonParts } from '../wire/large-json.js';
import { type SentBytes, sendBytes } from './sent.js';

export const MAX_BODY_BYTES = 32 * 1024 * 1024;
const LIMITS = { depth: 128, values: 100_000 };

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads every body as JSON, whatever it is labelled: `curl -d` calls it a form. */
export function acceptJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, async (_: unknown, body: Buffer) => {
    if (body.length === 0) return undefined;
    const excess = await excessOf(body, LIMITS);
    if (excess) throw invalid(`body: ${excess}`);
    try {
      return parse(utf8.decode(body), { protoAction: 'error', constructorAction: 'ignore' });
    } catch (error) {
      // After a comma the parser quotes the body, which may hold a secret.
      throw invalid(`body: Not valid JSON in UTF-8. ${messageOf(error).replace(/, .*/s, '').toWellFormed()}`);
    }
  });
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
