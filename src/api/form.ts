import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { BusboyInstance } from '@fastify/busboy';
import * as z from 'zod';
import { atMost, readWhole } from '../base/size-limits.js';
import { ApiError, invalid, messageOf, quote } from '../wire/errors.js';
import { type ApiRoute, type UploadCall, upload } from './route.js';

const MAX_TEXT_BYTES = 64 * 1024;
/** What a part may add to its content: its boundary and headers. */
const PART_OVERHEAD_BYTES = 2048;

/** A field or a file. What is left unread of it is dropped when the next is asked for. */
export interface FormPart {
  name: string;
  /** As it was sent, folders included. */
  filename: string | undefined;
  /** In lower case, without parameters. It is text/plain if the client gave none. */
  type: string;
  body: AsyncIterable<Buffer>;
  /** The body of a short field. */
  text(): Promise<string>;
}

interface FormLimits {
  /** For the content of all parts together. The handler checks the exact figure: this allows for headers. */
  maxBytes: number;
  maxParts: number;
  /** The message of the 413. */
  tooLarge: string;
}

interface Form extends Pick<UploadCall<unknown>, 'workspaceId' | 'id' | 'header' | 'once'> {
  /** Ends only if the whole form arrived, so read to the end before making any change. */
  parts: AsyncIterable<FormPart>;
}

/** A POST of multipart/form-data, whose parts the handler reads as they come. `fields` describes them in /openapi.json. */
export function form(
  url: `/${string}`,
  { fields, ...limits }: FormLimits & { fields: z.ZodType },
  handler: (form: Form) => Promise<unknown>,
): ApiRoute {
  const read = upload(url, z.strictObject({}), (sent) => handler({ ...sent, parts: partsOf(sent, limits) }));
  return { ...read, body: fields };
}

async function* partsOf(sent: UploadCall<unknown>, limits: FormLimits): AsyncGenerator<FormPart> {
  const maxBytes = limits.maxBytes + limits.maxParts * PART_OVERHEAD_BYTES;
  if ((sent.size ?? 0) > maxBytes) throw new ApiError(413, limits.tooLarge);
  const parser = await openParser(sent.contentType, limits.maxParts);
  const parts = new Readable({ objectMode: true, read() {} });
  const streams: Readable[] = [parts];
  const fail = (error: unknown): void => {
    for (const stream of streams) stream.destroy(refusalOf(error));
  };
  parser.on('error', fail);
  parser.on('partsLimit', () => fail(invalid(`body: At most ${limits.maxParts} parts are allowed.`)));
  parser.on('file', (name = '', stream, filename, _, type) => {
    streams.push(stream.on('error', fail));
    const body = bodyOf(stream);
    parts.push([{ name, filename, type, body, text: () => textOf(name, body) }, stream]);
  });

  const stop = new AbortController();
  pipeline(
    atMost(sent.body, maxBytes, () => new ApiError(413, limits.tooLarge)),
    parser,
    { signal: stop.signal },
  ).then(() => parts.push(null), fail);
  try {
    for await (const [part, stream] of parts) {
      yield part;
      stream.resume();
    }
  } finally {
    stop.abort();
  }
}

async function* bodyOf(stream: Readable): AsyncGenerator<Buffer> {
  try {
    yield* stream.iterator({ destroyOnReturn: false });
  } catch (error) {
    throw refusalOf(error);
  }
}

function refusalOf(error: unknown): ApiError {
  return error instanceof ApiError ? error : invalid(`body: Not a whole form. ${messageOf(error)}.`);
}

async function openParser(contentType: string, parts: number): Promise<BusboyInstance> {
  if (!/^multipart\/form-data\s*;.*boundary=./i.test(contentType))
    throw invalid('content-type: Must be multipart/form-data, with a boundary.');
  const headers = { 'content-type': contentType };
  const { Busboy } = (await import('@fastify/busboy')).default;
  return new Busboy({ headers, preservePath: true, isPartAFile: () => true, limits: { parts } });
}

async function textOf(name: string, body: AsyncIterable<Buffer>): Promise<string> {
  const tooLarge = (): Error => new ApiError(413, `${quote(name)}: A field may hold at most 64 KB.`);
  return (await readWhole(body, MAX_TEXT_BYTES, tooLarge)).toString();
}
