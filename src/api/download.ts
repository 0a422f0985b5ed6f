import { once } from 'node:events';
import { Readable } from 'node:stream';
import contentDisposition from 'content-disposition';
import type { FastifyReply } from 'fastify';

/** The first bytes are read before any header is set, so that damage is answered as an error. */
export async function download(
  reply: FastifyReply,
  file: { filename: string; mime_type: string; size_bytes: number },
  bytes: AsyncIterable<Buffer>,
): Promise<FastifyReply> {
  const body = Readable.from(bytes, { objectMode: false });
  await once(body, 'readable');
  const fallback = file.filename.replace(/[^ -~]/gu, '_');
  return reply
    .headers({
      'content-type': file.mime_type,
      'content-length': file.size_bytes,
      'content-disposition': contentDisposition(file.filename, { fallback }),
      // An agent wrote it, so no browser may run it as a page of this origin.
      'content-security-policy': "sandbox; default-src 'none'",
      'x-content-type-options': 'nosniff',
    })
    .send(body);
}
