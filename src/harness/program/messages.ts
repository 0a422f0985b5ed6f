// JSON-RPC 2.0, one message a line, from a program that may send anything.

import * as z from 'zod';
import { firstCharacters } from '../../runner/shorten.js';
import { JsonGauge } from '../../wire/json-limits.js';
import { jsonOrNothing } from '../../wire/parse.js';

const MAX_LINE_MB = 32;
const JSON_LIMITS = { depth: 128, values: 500_000 };
const NEWLINE = 0x0a;

/** What a program did wrong, as a sentence that begins with "It". */
export class Misconduct extends Error {}

const id = z.union([z.string().max(1000), z.number()]);

const message = z.union([
  z
    .object({ method: z.string().max(1000), params: z.unknown().optional(), id: id.nullish() })
    .transform((call) => ({ kind: 'call' as const, ...call })),
  z
    .object({ id, error: z.object({ message: z.string() }) })
    .transform(({ id, error }) => ({ kind: 'answer' as const, id, failure: error.message })),
  z
    .object({ id, result: z.unknown().optional(), error: z.null().optional(), method: z.never().optional() })
    .transform(({ id }) => ({ kind: 'answer' as const, id, failure: undefined })),
]);

export type Call = Extract<z.output<typeof message>, { kind: 'call' }>;

export function messageIn(line: string): z.output<typeof message> {
  const { data } = message.safeParse(jsonOrNothing(line));
  if (data) return data;
  throw new Misconduct(
    `It wrote a line that is not a JSON-RPC message: ${JSON.stringify(firstCharacters(line, 200))}. Anything else that it prints must go to stderr.`,
  );
}

/** It stops at a line that is too large to hold or to parse, before it has all of that. */
export async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const gauge = new JsonGauge(JSON_LIMITS);
  let pieces: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      const piece = chunk.subarray(start, end);
      start = end;
      pieces.push(piece);
      size += piece.length;
      if (size > MAX_LINE_MB * 2 ** 20) throw new Misconduct(`It wrote a line of over ${MAX_LINE_MB} MB.`);
      const excess = gauge.excessIn(piece);
      if (excess) throw new Misconduct(`It wrote a message that is too large. ${excess}`);
      if (piece.at(-1) !== NEWLINE) continue;
      yield Buffer.concat(pieces).toString().trim();
      [pieces, size] = [[], 0];
    }
  }
  if (size > 0) yield Buffer.concat(pieces).toString().trim();
}
