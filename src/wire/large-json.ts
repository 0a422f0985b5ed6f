// JSON.stringify takes some milliseconds for each megabyte, and nothing else runs meanwhile.

import { setImmediate } from 'node:timers/promises';

/** In characters. */
const PIECE = 1024 * 1024;
const OPENINGS = ['[', '{'];

/** About the length of a value's JSON, without making it. Escapes are not counted. */
export function jsonLength(value: unknown): number {
  if (typeof value === 'string') return value.length + 2;
  if (typeof value !== 'object' || value === null) return 4;
  let length = 2;
  if (Array.isArray(value)) for (const item of value) length += jsonLength(item) + 1;
  else for (const key in value) length += key.length + jsonLength(Reflect.get(value, key)) + 4;
  return length;
}

export function isLarge(value: unknown): boolean {
  return jsonLength(value) > PIECE;
}

/** What JSON.stringify gives for plain data, in parts. The server does other work between two of them. */
export async function* jsonParts(value: unknown): AsyncGenerator<string> {
  let part = '';
  for (const piece of piecesOf(value)) {
    // Each level of a large value is measured again, which takes time too.
    if (part.length > PIECE / 2 || (part !== '' && OPENINGS.includes(piece))) {
      yield part;
      part = '';
      await setImmediate();
    }
    part += piece;
  }
  yield part;
}

function* piecesOf(value: unknown): Generator<string> {
  if (!isLarge(value)) yield JSON.stringify(value) ?? 'null';
  else if (typeof value === 'string') yield* piecesOfText(value);
  else {
    const isList = Array.isArray(value);
    const fields = Object.entries(value ?? {}).filter(([, field]) => isList || field !== undefined);
    yield isList ? '[' : '{';
    for (const [index, [key, field]] of fields.entries()) {
      yield `${index > 0 ? ',' : ''}${isList ? '' : `${JSON.stringify(key)}:`}`;
      yield* piecesOf(field);
    }
    yield isList ? ']' : '}';
  }
}

function* piecesOfText(text: string): Generator<string> {
  yield '"';
  for (let start = 0, end = 0; start < text.length; start = end) {
    const splitsPair = (text.codePointAt(start + PIECE - 1) ?? 0) > 0xffff;
    end = start + PIECE + (splitsPair ? 1 : 0);
    yield JSON.stringify(text.slice(start, end)).slice(1, -1);
  }
  yield '"';
}
