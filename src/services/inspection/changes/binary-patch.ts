// Git's binary patch: the whole new content, deflated, in lines of base 85.

import { pipeline, Readable } from 'node:stream';
import { createDeflate } from 'node:zlib';
import { pace } from '../../../base/time-slices.js';

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
/** A line starts with the letter that says how many bytes it holds. */
const LENGTHS = DIGITS.slice(10, 62);
const PLACES = [85 ** 4, 85 ** 3, 85 ** 2, 85, 1];

export async function* binaryPatch(size: number, content: AsyncIterable<Buffer>): AsyncGenerator<string> {
  yield `GIT binary patch\nliteral ${size}\n`;
  // A failure ends the last stream too, and so is thrown by the loop.
  const deflated = pipeline(Readable.from(content, { objectMode: false }), createDeflate(), () => {});
  let rest = Buffer.alloc(0);
  for await (const chunk of deflated) {
    let lines = '';
    for (
      rest = Buffer.concat([rest, chunk]);
      rest.length > LENGTHS.length;
      rest = rest.subarray(LENGTHS.length)
    )
      lines += lineOf(rest.subarray(0, LENGTHS.length));
    yield lines;
    await pace();
  }
  yield `${lineOf(rest)}\n`;
}

function lineOf(bytes: Buffer): string {
  const padded = bytes.length % 4 === 0 ? bytes : Buffer.concat([bytes, Buffer.alloc(3)]);
  let line = LENGTHS.charAt(bytes.length - 1);
  for (let at = 0; at < bytes.length; at += 4) {
    const word = padded.readUInt32BE(at);
    for (const place of PLACES) line += DIGITS.charAt(Math.floor(word / place) % 85);
  }
  return `${line}\n`;
}
