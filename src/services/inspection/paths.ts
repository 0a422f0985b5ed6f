// A checkpoint's names are bytes, one to a character. The API's paths are text, in which `%XX` stands for a byte.

import { isUtf8 } from 'node:buffer';

export function textOf(name: string): string {
  return Buffer.from(name, 'latin1').toString();
}

/** Escapes only what would not read back the same, so most names stay as they are. */
export function escaped(name: string): string {
  const unambiguous = name.replace(/%(?=[0-9a-f]{2})/gi, '%25');
  return isUtf8(Buffer.from(name, 'latin1'))
    ? textOf(unambiguous)
    : unambiguous.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function namesIn(path: string): string[] {
  return path
    .split('/')
    .filter((name) => name !== '')
    .map((name) =>
      Buffer.from(name)
        .toString('latin1')
        .replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
    );
}
