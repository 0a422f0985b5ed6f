// HTTP to a model's provider. Every answer is bounded in size and time. Redirects are not followed, so the key stays put.

import * as http from 'node:http';
import * as https from 'node:https';
import { Readable } from 'node:stream';
import { createParser } from 'eventsource-parser';
import { atMost, readUpTo } from '../../base/size-limits.js';
import { timeSlice } from '../../base/time-slices.js';
import { MB } from '../../base/units.js';
import { codeOf, messageOf } from '../../wire/errors.js';
import { ModelError, type ResponseListener } from '../model.js';
import { type Body, chunksOf, lengthOf, StreamedText } from './body.js';
import { refusal } from './refusals.js';
import { malformed } from './response.js';
import type { ProviderConnection } from './upstream.js';

const MAX_ERROR_BODY = 64 * 1024;
/** Some protocols wrap each token in 300 bytes. */
const MAX_BODY = 128 * MB;
/** One event is parsed at once. OpenRouter's list of models is one line too. */
const MAX_LINE = 16 * MB;
/** As much of an answer as any protocol reads in a few milliseconds. */
const STEP_BYTES = 16 * 1024;
/** Until the request has left, silence means that the host is down, and not that the model is slow. */
const SEND_TIMEOUT_MS = 30_000;
/** How long a connection is given to finish, once its answer is no longer read, so that it can be used again. */
const LINGER_MS = 1000;
const LAST_EVENT = /^(\[DONE\]|\{\s*"type":\s*"(message_stop|response\.(completed|incomplete|failed))")/;

/** Answers that have been read. The signal of the request that they were for has no more say over their connections. */
const lingering = new WeakSet<http.IncomingMessage>();

export interface Exchange extends ProviderConnection, Pick<ResponseListener, 'onSpent'> {
  url: URL;
  headers: Record<string, string>;
  /** JSON to post. With none, the request is a GET. */
  body?: Body;
  signal: AbortSignal;
}

/** Sends a request, and has its answer read. Every way in which that can fail is a `ModelError`, bar the signal. */
export async function exchange<Result>(
  request: Exchange,
  read: (body: AsyncIterable<Buffer>) => Promise<Result>,
): Promise<Result> {
  try {
    return await read(await answerTo(request));
  } catch (error) {
    throw explained(error, request);
  }
}

/** Hands over the data of each server-sent event of the answer. */
export function postForEvents(request: Exchange, onData: (data: string) => void): Promise<void> {
  return exchange(request, async (body) => {
    for await (const batch of eventsIn(body)) for (const data of batch) onData(data);
  });
}

export function fetchJson(request: Exchange): Promise<unknown> {
  return exchange(request, async (body) => JSON.parse((await readUpTo(body, MAX_LINE)).bytes.toString()));
}

/** The body of an answer that is not a refusal. Pass whatever comes of reading it through `explained`. */
export async function answerTo(request: Exchange): Promise<AsyncIterable<Buffer>> {
  const response = await send(request).catch((error: unknown) => Promise.reject(outage(error, request)));
  const { statusCode = 0, headers } = response;
  const body = bounded(response, request);
  if (statusCode !== 200) {
    const said = (await readUpTo(body, MAX_ERROR_BODY)).bytes.toString();
    throw refusal(`The model's provider answered ${statusCode}`, statusCode, said, {
      headers,
      redact: (text) => redacted(text, request),
    });
  }
  if (!/html|json/.test(headers['content-type'] ?? '')) request.onSpent?.({ characters: 0 });
  return body;
}

/** The data of a stream's events, as they arrive. It ends with the protocol's last event, whether or not the connection does. */
export async function* eventsIn(body: AsyncIterable<Buffer>): AsyncIterable<string[]> {
  const batch: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => batch.push(data) });
  const decoder = new TextDecoder();
  let isFirst = true;
  for await (const chunk of body) {
    const text = decoder.decode(chunk, { stream: true });
    // A wrong address often answers 200 with a page, and some gateways answer 200 with an error.
    if (isFirst && /^\s*[<{[]/.test(text))
      throw refusal("The model's provider answered with something other than a stream", 200, text);
    isFirst = false;
    parser.feed(text);
    const isOver = batch.some((data) => LAST_EVENT.test(data));
    if (batch.length > 0) yield batch.splice(0);
    if (isOver) return;
  }
}

/** The signal's reason if it has aborted, and otherwise a `ModelError` that repeats no secret. */
export function explained(error: unknown, request: Pick<Exchange, 'signal' | 'secrets'>): unknown {
  if (request.signal.aborted) return request.signal.reason;
  const known = modelErrorIn(error) ?? malformed('could not be read', messageOf(error).slice(0, 500));
  return Object.assign(known, { message: redacted(known.message, request) });
}

/** A library may have wrapped it. */
export function modelErrorIn(error: unknown): ModelError | undefined {
  if (error instanceof ModelError) return error;
  return error instanceof Error ? modelErrorIn(error.cause) : undefined;
}

function redacted(text: string, { secrets }: Pick<Exchange, 'secrets'>): string {
  return secrets.reduce<string>((rest, secret) => (secret ? rest.replaceAll(secret, '[key]') : rest), text);
}

function outage(error: unknown, { url }: Exchange): ModelError {
  if (error instanceof ModelError) return error;
  const code = codeOf(error);
  const failed = code === undefined ? 'failed' : `failed (${code})`;
  return new ModelError('unavailable', `The request to the model at ${url.origin} ${failed}`, {
    said: messageOf(error),
  });
}

async function* bounded(response: http.IncomingMessage, request: Exchange): AsyncIterable<Buffer> {
  const tooLarge = (): Error => malformed(`was stopped at ${MAX_BODY / MB} MB.`);
  let line = 0;
  try {
    for await (const chunk of atMost(receivedOn(response), MAX_BODY, tooLarge)) {
      const end = chunk.lastIndexOf(10);
      line = end === -1 ? line + chunk.length : chunk.length - end;
      if (line > MAX_LINE) throw malformed(`was stopped at a line of ${MAX_LINE / MB} MB.`);
      for (let start = 0; start < chunk.length; start += STEP_BYTES) {
        await timeSlice();
        yield chunk.subarray(start, start + STEP_BYTES);
      }
    }
  } catch (error) {
    response.destroy();
    throw outage(error, request);
  } finally {
    if (!response.destroyed) linger(response);
  }
}

/** With what had arrived when the connection broke, which Node's iterator leaves out. It may hold the last event. */
async function* receivedOn(response: http.IncomingMessage): AsyncIterable<Buffer> {
  try {
    yield* response.iterator({ destroyOnReturn: false });
  } catch (error) {
    const rest: Buffer | null = response.read();
    if (rest) yield rest;
    throw error;
  }
}

function linger(response: http.IncomingMessage): void {
  lingering.add(response.on('error', () => {}).resume());
  if (!response.complete) setTimeout(() => response.complete || response.destroy(), LINGER_MS).unref();
}

function send(request: Exchange): Promise<http.IncomingMessage> {
  const { url, headers, extraHeaders, body, signal, idleTimeoutMs, timeLimitMs } = request;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let response: http.IncomingMessage | undefined;
    const outgoing = (url.protocol === 'https:' ? https : http).request(url, {
      method: body === undefined ? 'GET' : 'POST',
      headers: withExtras(
        { 'user-agent': 'cuttle', 'content-type': 'application/json', ...headers },
        extraHeaders,
      ),
      agent: url.protocol === 'https:' ? request.agent : undefined,
      timeout: Math.min(SEND_TIMEOUT_MS, idleTimeoutMs),
    });
    const stop = (reason: Error): void => void (response ?? outgoing).destroy(reason);
    // Given the signal, Node would set a dozen listeners for the same.
    const abort = (): void => {
      if (!(response && lingering.has(response))) stop(signal.reason);
    };
    signal.addEventListener('abort', abort);
    const limit = setTimeout(() => stop(overTime(timeLimitMs)), timeLimitMs);
    outgoing.on('close', () => {
      signal.removeEventListener('abort', abort);
      clearTimeout(limit);
    });
    outgoing.on('finish', () => outgoing.setTimeout(idleTimeoutMs));
    outgoing.on('response', (incoming) => {
      response = incoming;
      resolve(incoming);
    });
    outgoing.on('timeout', () =>
      stop(outgoing.writableFinished ? stalled(idleTimeoutMs) : new Error('The host does not answer.')),
    );
    outgoing.on('error', (error: NodeJS.ErrnoException) => {
      // The provider closed a kept-alive connection just as we took it. That says nothing about its health.
      const stale =
        !response && outgoing.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
      if (stale) resolve(send(request));
      else reject(error);
    });
    write(body ?? [], outgoing, stop);
  });
}

function write(body: Body, outgoing: http.ClientRequest, fail: (reason: Error) => void): void {
  if (body.length > 0) outgoing.setHeader('content-length', lengthOf(body));
  if (body.length <= 1 && !(body[0] instanceof StreamedText)) {
    outgoing.end(body[0]);
    return;
  }
  const chunks = Readable.from(chunksOf(body), { objectMode: false });
  outgoing.on('close', () => chunks.destroy());
  chunks.on('error', fail).pipe(outgoing);
}

/** The operator's headers replace ours, but for the list of betas, which they add to. */
function withExtras(ours: Record<string, string>, extras: Record<string, string>): Record<string, string> {
  const betas = [ours, extras].flatMap((headers) => headers['anthropic-beta'] ?? []).join(',');
  return Object.assign(ours, extras, betas && { 'anthropic-beta': betas });
}

function stalled(millis: number): ModelError {
  return new ModelError(
    'stalled',
    `The model sent nothing for ${millis / 1000} seconds. If it is that slow, raise model.idle_timeout_seconds.`,
  );
}

function overTime(millis: number): ModelError {
  return malformed(
    `had not ended after ${millis / 1000} seconds. If it is that slow, raise model.max_response_seconds.`,
  );
}
