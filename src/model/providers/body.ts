// The body of a request to a provider. Its length is known before it is sent, and not all of it need be in memory.

import { randomUUID } from 'node:crypto';
import { remembered } from '../../base/remembered.js';
import { readableJson } from './json-body.js';

/** Stands for a string in a message, whose bytes are read only as they are sent. They must need no escapes, as base64 does not. */
export class StreamedText {
  /** `read` is called once for each time that the body is sent or signed, and must give just `length` bytes. */
  constructor(
    readonly length: number,
    readonly read: () => AsyncIterable<Uint8Array>,
  ) {}
}

type Piece = Uint8Array | StreamedText;
export type Body = readonly Piece[];

/** It never leaves this module, so no text can hold it. */
const GAP = randomUUID();
/** A small Buffer is part of a larger one, and would keep all of that in memory. */
const encoder = new TextEncoder();

/** A request as JSON that every provider can read. A frozen message is written once, however many requests hold it. */
export function bodyOf({
  messages,
  ...rest
}: {
  messages?: readonly object[];
  [field: string]: unknown;
}): Body {
  if (!messages) return piecesOf(rest);
  const head = JSON.stringify({ ...rest, messages: [] }).slice(0, -']}'.length);
  const pieces: Piece[] = [Buffer.from(readableJson(head))];
  for (const message of messages)
    for (const piece of pieces.length > 1 ? laterMessage(message) : firstMessage(message)) pieces.push(piece);
  pieces.push(Buffer.from(']}'));
  return joined(pieces);
}

const firstMessage = remembered(piecesOf);
const laterMessage = remembered((message: object) => piecesOf(message, ','));

function piecesOf(value: object, before = ''): Piece[] {
  const streamed: StreamedText[] = [];
  const json = JSON.stringify(value, (_, part: unknown) => {
    if (!(part instanceof StreamedText)) return part;
    streamed.push(part);
    return GAP;
  });
  return readableJson(before + json)
    .split(GAP)
    .flatMap((text, index) => [encoder.encode(text), ...streamed.slice(index, index + 1)]);
}

/** One copy costs less than a write for each message. */
function joined(pieces: Piece[]): Body {
  const body: Piece[] = [];
  const ready: Uint8Array[] = [];
  for (const piece of pieces) {
    if (piece instanceof StreamedText) body.push(Buffer.concat(ready.splice(0)), piece);
    else ready.push(piece);
  }
  return [...body, Buffer.concat(ready)];
}

export function lengthOf(body: Body): number {
  return body.reduce((total, { length }) => total + length, 0);
}

export async function* chunksOf(body: Body): AsyncGenerator<Uint8Array> {
  for (const piece of body) {
    if (piece instanceof StreamedText) yield* exactly(piece);
    else yield piece;
  }
}

/** Too few bytes would leave the provider waiting, and too many would pass for the start of another request. */
async function* exactly({ length, read }: StreamedText): AsyncGenerator<Uint8Array> {
  let left = length;
  for await (const chunk of read()) {
    left -= chunk.length;
    if (left < 0) break;
    yield chunk;
  }
  if (left !== 0) throw new Error(`A part of the request does not have the ${length} bytes that it should.`);
}
