// A request that the log does not imply is logged as JSON text, in pieces: stretches of an earlier request, stretches
// of events, and only between those, text of its own.

import { hash } from 'node:crypto';
import type { ModelRequest } from '../model/model.js';
import { excessOf, JsonGauge } from '../wire/json-limits.js';
import { isCall, type LoggedEvent, type RequestFingerprint } from './events.js';

export type RequestText = NonNullable<RequestFingerprint['text']>;
export type TextPiece = RequestText['pieces'][number];

/** An imported log may point at the same stretch any number of times, so reading gives up beyond these. */
const LIMITS = { characters: 2 ** 27, pieces: 5_000_000, json: { depth: 512, values: 5_000_000 } };

/** What a request can point at in an event. Logged requests count characters in this, so it must never change. */
export function quotableText(event: LoggedEvent): string {
  switch (event.type) {
    case 'span.model_request_start':
      return (event.sent?.text?.pieces ?? []).filter((piece) => typeof piece === 'string').join('');
    case 'model.inputs':
      return JSON.stringify([event.system, event.tools]);
    case 'model.response':
    case 'model.aside':
      return JSON.stringify(event.response.content);
    case 'model.notice':
      return JSON.stringify(event.text);
    case 'context.compacted':
      return JSON.stringify([event.summary, event.system]);
    case 'harness.state':
      return JSON.stringify([event.data]);
    default:
      if (isCall(event)) return JSON.stringify(event.input);
      return 'content' in event ? JSON.stringify([event.content]) : '';
  }
}

export function digestOfText(text: string): string {
  return hash('sha256', text, 'base64url');
}

/** What was logged of a request. Empty, unless its text is true and small enough to parse. */
export async function readRequest(
  events: readonly LoggedEvent[],
  sent: RequestFingerprint,
): Promise<Partial<ModelRequest>> {
  const text = readRequestText(events, sent);
  if (text === undefined || (await excessOf(Buffer.from(text), new JsonGauge(LIMITS.json)))) return {};
  return JSON.parse(text);
}

/** The text of a request, from the events that its thread had at hand. Nothing, unless it matches its digest. */
export function readRequestText(
  events: readonly LoggedEvent[],
  sent: RequestFingerprint,
): string | undefined {
  const byPosition = new Map(events.map((event) => [event.position, event]));
  const quotable = new Map<number, string>();
  const quotableAt = (position: number): string => {
    const event = byPosition.get(position);
    const known = quotable.get(position) ?? (event ? quotableText(event) : '');
    quotable.set(position, known);
    return known;
  };

  const ends = new Map<RequestText, number[]>();

  let [text, visited] = ['', 0];
  // A stack, since a chain of requests may be longer than calls can nest.
  const pending: (string | [RequestText | undefined, from: number, to: number])[] = [
    [sent.text, 0, Number.POSITIVE_INFINITY],
  ];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    if (text.length > LIMITS.characters || visited > LIMITS.pieces) return undefined;
    if (typeof next === 'string') {
      text += next;
      continue;
    }
    const [request, from, to] = next;
    if (!request) return undefined;
    const base = byPosition.get(request.base ?? -1);
    const baseText = base?.type === 'span.model_request_start' ? base.sent?.text : undefined;
    // A base is always earlier. One that is not would lead round in a circle.
    if ((baseText?.base ?? -1) >= (request.base ?? 0)) return undefined;
    const ownEnds = ends.get(request) ?? endsOf(request.pieces);
    ends.set(request, ownEnds);
    const pieces = within(request.pieces, ownEnds, from, to);
    visited += pieces.length;
    for (const piece of pieces.reverse()) {
      if (typeof piece === 'string') pending.push(piece);
      else if (piece.length === 2) pending.push([baseText, ...piece]);
      else pending.push(quotableAt(piece[2]).slice(piece[0], piece[1]));
    }
  }
  return digestOfText(text) === sent.digest ? text : undefined;
}

/** Where each piece ends, in the text that they make. */
function endsOf(pieces: TextPiece[]): number[] {
  let end = 0;
  return pieces.map((piece) => {
    end += typeof piece === 'string' ? piece.length : Math.max(piece[1] - piece[0], 0);
    return end;
  });
}

/** The pieces of one stretch of the text that these make. A request may take hundreds of stretches from its base. */
function within(pieces: TextPiece[], ends: number[], from: number, to: number): TextPiece[] {
  if (from >= to) return [];
  const skipped = countUpTo(ends, from);
  return pieces.slice(skipped, countUpTo(ends, to - 1) + 1).map((piece, index): TextPiece => {
    const [start, end] = [ends[skipped + index - 1] ?? 0, ends[skipped + index] ?? 0];
    const [first, last] = [Math.max(from, start) - start, Math.min(to, end) - start];
    if (typeof piece === 'string') return piece.slice(first, last);
    const stretch: [number, number] = [piece[0] + first, piece[0] + last];
    return piece.length === 2 ? stretch : [...stretch, piece[2]];
  });
}

function countUpTo(sorted: number[], most: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? 0) <= most) low = middle + 1;
    else high = middle;
  }
  return low;
}
