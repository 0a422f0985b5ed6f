// From a fetched body to what the model is shown of it.

import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { Mutex } from '../../base/mutex.js';
import { readUpTo } from '../../base/size-limits.js';
import { TYPICAL } from '../../model/token-estimate.js';
import { decodedBody } from '../../net/bodies.js';
import { firstCharacters } from '../../runner/shorten.js';
import { type ResultBlock, textContent } from '../../wire/content.js';
import type { Conversion } from './markdown-worker.js';

const require = createRequire(import.meta.url);

const MAX_MEDIA_BYTES = 20 * 1024 * 1024;
const MAX_TEXT_BYTES = 5 * 1024 * 1024;
export const REST_WAS_CUT = '\n[The rest was cut.]';
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;
const TEXT = /^text\/|[/+-](json|jsonl|ndjson|xml|javascript|yaml|toml|sh|sql)$/;

export async function readWebPage(
  response: IncomingMessage,
  url: URL,
  maxTokens: number,
  signal: AbortSignal,
): Promise<ResultBlock[]> {
  const contentType = response.headers['content-type'] || 'text/plain';
  const mediaType = contentType
    .replace(/[;,].*/, '')
    .trim()
    .toLowerCase();
  const { bytes, cut } = await readUpTo(decodedBody(response), MAX_MEDIA_BYTES);

  // A PDF is often served under some other type.
  const isPdf = bytes.toString('latin1', 0, 5) === '%PDF-';
  if (isPdf || IMAGE.test(mediaType)) {
    if (cut) throw new Error(`${url.href} is over 20 MB.`);
    const source = { type: 'base64', data: bytes.toString('base64') } as const;
    return isPdf
      ? [{ type: 'document', source: { ...source, media_type: 'application/pdf' }, title: url.href }]
      : [{ type: 'image', source: { ...source, media_type: mediaType } }];
  }
  if (!TEXT.test(mediaType))
    throw new Error(`${url.href} is ${mediaType}, which is not text, an image or a PDF.`);

  const charset = /charset=["']?([\w-]+)/i.exec(contentType)?.[1];
  const text = await convert(
    { bytes: bytes.subarray(0, MAX_TEXT_BYTES), mediaType, charset, url: url.href },
    signal,
  );
  const kept = firstCharacters(text, maxTokens * TYPICAL.bytesPerToken);
  const whole = kept === text && bytes.length <= MAX_TEXT_BYTES;
  return textContent(`From ${url.href}\n\n${kept}${whole ? '' : REST_WAS_CUT}`);
}

/** Each conversion may take half a gigabyte, so only these few run at once. */
const LANES = [new Mutex(), new Mutex(), new Mutex(), new Mutex()] as const;

function convert(conversion: Conversion, signal: AbortSignal): Promise<string> {
  const lane = LANES.reduce((shortest, other) => (other.length < shortest.length ? other : shortest));
  return lane.run(() => inWorker(conversion, signal));
}

async function inWorker(workerData: Conversion, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  const worker = new Worker(require.resolve('#markdown-worker'), {
    workerData,
    env: {},
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: 512 },
  });
  // An error can also come after the wait is over.
  worker.on('error', () => {});
  try {
    const [text] = await once(worker, 'message', { signal });
    return text;
  } catch (cause) {
    throw new Error(`${workerData.url} is too large or too deeply nested to convert.`, { cause });
  } finally {
    void worker.terminate();
  }
}
