// Bytes as text and back, with nothing lost. In a file that is not UTF-16, a byte that is no part of a UTF-8 character
// is a stray. It is held as a lone surrogate, and shown as Windows-1252 has it, which agrees with Latin-1 on every letter.

import { isUtf8 } from 'node:buffer';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** How much of a file says what it is. */
export const HEAD_BYTES = 8192;

const STRAY_BASE = 0xdc00;
const STRAYS = /[\udc80-\udcff]/gu;
/** In bytes that were read as Latin-1: a run of UTF-8 characters beyond ASCII, or else one stray. */
const HIGH_BYTES =
  /((?:[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}){1,1000})|[\x80-\xff]/g;
/** The characters of the bytes from 0x80 up. */
const WINDOWS_1252 = `€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ${String.fromCharCode(
  ...Array.from({ length: 96 }, (_, index) => 0xa0 + index),
)}`;

/** Throws if the file that starts so is not text. A few NUL bytes, as in a log, do not make it binary. */
export function encodingOf(start: Buffer): Encoding {
  const head = start.subarray(0, HEAD_BYTES);
  const mark = head.toString('hex', 0, 4);
  if (mark.startsWith('feff')) return 'utf-16be';
  if (mark.startsWith('fffe') && mark !== 'fffe0000') return 'utf-16le';
  const zeros = head.filter((byte) => byte === 0).length;
  if (zeros > head.length / 4 || (zeros > 0 && hasStrays(decode(head).slice(0, -3))))
    throw new Error(
      'It is binary, or text in an encoding that needs iconv. Use bash for it, starting with `file`.',
    );
  return 'utf-8';
}

export function decode(bytes: Buffer, encoding: Encoding = 'utf-8'): string {
  if (encoding !== 'utf-8') {
    if (bytes.length % 2 === 1) throw new Error('It starts as UTF-16 does, but ends in half a character.');
    return (encoding === 'utf-16be' ? Buffer.from(bytes).swap16() : bytes).toString('utf16le');
  }
  if (isUtf8(bytes)) return bytes.toString();
  return bytes
    .toString('latin1')
    .replace(HIGH_BYTES, (found, valid?: string) =>
      valid ? Buffer.from(valid, 'latin1').toString() : String.fromCharCode(STRAY_BASE + found.charCodeAt(0)),
    );
}

export function encode(text: string, encoding: Encoding): Buffer {
  if (encoding === 'utf-16le') return Buffer.from(text, 'utf16le');
  if (encoding === 'utf-16be') return Buffer.from(text, 'utf16le').swap16();
  if (!hasStrays(text)) return Buffer.from(text);
  // As Latin-1, a stray keeps only its low byte, which is the one that it stands for.
  const bytes = text.replace(/[^\p{ASCII}\udc80-\udcff]+/gu, (run) => Buffer.from(run).toString('latin1'));
  return Buffer.from(bytes, 'latin1');
}

export function hasStrays(text: string): boolean {
  return text.search(STRAYS) !== -1;
}

/** Every character keeps its index. */
export function readable(text: string): string {
  return text.replace(STRAYS, (stray) => WINDOWS_1252.charAt(stray.charCodeAt(0) - STRAY_BASE - 0x80));
}

/** Whether all that it has beyond ASCII is strays. */
export function isSingleByte(text: string): boolean {
  return hasStrays(text) && !/[^\p{ASCII}\udc80-\udcff]/u.test(text);
}

/** The stray that is shown as this character, if one is. */
export function strayFor(character: string): string | undefined {
  const index = WINDOWS_1252.indexOf(character);
  return index === -1 ? undefined : String.fromCharCode(STRAY_BASE + 0x80 + index);
}
