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

interface RequestFields {
  tools?: readonly object[];
  messages?: readonly object[];
  [field: string]: unknown;
}

/** A request as JSON that every provider can read. A frozen tool or message is written once, however many requests hold it. */
export function bodyOf({ tools, messages, ...rest }: RequestFields): Body {
  if (!messages) return piecesOf({ ...rest, tools });
  const head = JSON.stringify({ ...rest, messages: [] }).slice(0, -']}'.length);
  const pieces: Piece[] = [Buffer.from(readableJson(head))];
  addItems(pieces, messages);
  if (tools) {
    pieces.push(BEFORE_TOOLS);
    addItems(pieces, tools);
  }
  pieces.push(END);
  return joined(pieces);
}

const [BEFORE_TOOLS, END] = [encoder.encode('],"tools":['), encoder.encode(']}')];
const firstItem = remembered(piecesOf);
const laterItem = remembered((item: object) => piecesOf(item, ','));

function addItems(pieces: Piece[], items: readonly object[]): void {
  for (const [index, item] of items.entries())
    for (const piece of index === 0 ? firstItem(item) : laterItem(item)) pieces.push(piece);
}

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
