// Passing one request on, and its response back.

import { once } from 'node:events';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { readUpTo, readWhole } from '../../base/size-limits.js';
import { decodedBody, encodingsOf } from '../../net/bodies.js';
import { type Outbound, RefusedError } from '../../net/outbound.js';
import type { Injection } from './injection.js';

/** A body that is larger than this is passed on as it is, placeholders and all. */
const MAX_SWAPPED_BODY = 8 * 1024 * 1024;
const MAX_READ_ANSWER = 8 * 1024 * 1024;

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|host)$/i;

export interface RelayPlan {
  url: URL;
  path: string;
  injection: Injection;
  /** In place of the request's own. */
  authorization?: string;
  /** Gives the body to send in place of the request's own, or throws to refuse it. */
  rewriteBody?(body: Buffer): Buffer;
  /** Called once every secret is in, and before anything is sent. */
  beforeSending(): Promise<unknown>;
  /** These are shown the answer before the client is. */
  readHead?(answer: IncomingMessage): void;
  readBody?(body: Buffer): void;
}

export async function relay(
  request: IncomingMessage,
  response: ServerResponse,
  outbound: Outbound,
  plan: RelayPlan,
): Promise<void> {
  const { url, path, injection, authorization } = plan;
  const headers = injection.intoHeaders(endToEnd(request.rawHeaders));
  if (authorization) headers.authorization = authorization;
  if (request.headers['transfer-encoding']) headers['transfer-encoding'] = 'chunked';

  const { start, whole } = await startOf(request, plan);
  const opening = whole ? injection.intoBody(start) : start;
  if (whole && headers['content-length']) headers['content-length'] = opening.length;
  if (!injection.scrubber.empty || plan.readBody) askForWholeText(headers);
  await plan.beforeSending();

  const outgoing = await outbound.open(url, { method: request.method, path, headers });
  // The client may have left while its request was being prepared.
  if (response.destroyed) return void outgoing.destroy();
  response.once('close', () => response.writableFinished || outgoing.destroy());
  if (opening.length > 0) outgoing.write(opening);
  // If the host stops reading, the rest is drained, or the connection would never close.
  request.pipe(outgoing).once('close', () => request.resume());
  const [answer] = await once(outgoing, 'response');
  // The operator's proxy may quote a request, and so its own password, in an error page or in answer to TRACE.
  if (answer.statusCode >= 400 || request.method === 'TRACE')
    injection.scrubber.add(String(outgoing.getHeader('proxy-authorization') ?? '').replace('Basic ', ''));
  plan.readHead?.(answer);
  await passBack(answer, response, plan);
}

/** A secret that is echoed can be found only if it comes back whole. Any server may ignore a range, so clients cope. */
function askForWholeText(headers: OutgoingHttpHeaders): void {
  headers['accept-encoding'] = 'identity';
  if (/bytes/i.test(String(headers.range))) delete headers.range;
}

async function passBack(
  answer: IncomingMessage,
  response: ServerResponse,
  { injection: { scrubber }, readBody }: RelayPlan,
): Promise<void> {
  const scrub = (text: string): string => scrubber.text(text, 'latin1');
  const decodes = !scrubber.empty && encodingsOf(answer).length > 0;
  const body = scrubber.empty ? answer : decodedBody(answer, scrubber.stream());
  const headers = pairsOf(answer.rawHeaders.map(scrub)).filter(
    ([name]) => !HOP_BY_HOP.test(name) && !(decodes && /^content-(encoding|length)$/i.test(name)),
  );
  response.sendDate = false;
  response.writeHead(answer.statusCode ?? 502, scrub(answer.statusMessage ?? ''), headers.flat());
  if (readBody) {
    const whole = await readWhole(body, MAX_READ_ANSWER, () => new Error('Its answer is too large.'));
    readBody(whole);
    return void response.end(whole);
  }
  // Headers go with the first bytes, unless those may be long in coming.
  if (!answer.headers['content-length']) response.flushHeaders();
  // Not `pipeline`, which makes an abort signal and an exception for every response.
  body.on('error', () => response.destroy()).pipe(response);
}

/** As much of a request's body as must be seen before any is sent. */
async function startOf(
  request: IncomingMessage,
  { injection, rewriteBody }: RelayPlan,
): Promise<{ start: Buffer; whole: boolean }> {
  const isSwapped = injection.readsBody && Number(request.headers['content-length'] ?? 0) <= MAX_SWAPPED_BODY;
  if (!isSwapped && !rewriteBody) return { start: Buffer.alloc(0), whole: false };
  const { bytes, cut, overread } = await readUpTo(
    request.iterator({ destroyOnReturn: false }),
    MAX_SWAPPED_BODY,
  );
  if (!cut) return { start: rewriteBody?.(bytes) ?? bytes, whole: true };
  if (rewriteBody) throw new RefusedError('Its body is too large to be checked.');
  return { start: Buffer.concat([bytes, overread]), whole: false };
}

export function pairsOf(raw: string[]): [name: string, value: string][] {
  return raw.flatMap((name, index): [string, string][] =>
    index % 2 === 0 ? [[name, raw[index + 1] ?? '']] : [],
  );
}

function endToEnd(raw: string[]): OutgoingHttpHeaders {
  const headers = new Map<string, string[]>();
  for (const [name, value] of pairsOf(raw)) {
    if (!HOP_BY_HOP.test(name))
      headers.set(name.toLowerCase(), [...(headers.get(name.toLowerCase()) ?? []), value]);
  }
  return Object.fromEntries(headers);
}
