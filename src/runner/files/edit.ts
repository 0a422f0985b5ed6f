import type { EditInput } from '../protocol.js';
import { decode, encode, encodingOf, isSingleByte, readable, strayFor } from './encodings.js';
import { absolutePath } from './given-path.js';
import { nearestText } from './near-misses.js';
import { asAgentSees, readFileAt } from './places.js';
import { overwrite } from './write.js';

const MAX_BYTES = 16 * 2 ** 20;
const MAX_LISTED = 10;

export function edit(input: EditInput): string {
  return asAgentSees(absolutePath(input.file_path), (place) => {
    if (place.stats && place.stats.size > MAX_BYTES)
      throw new Error(`It is ${place.stats.size} bytes, and the limit is ${MAX_BYTES}. Use sed in bash.`);
    const { bytes, count } = edited(readFileAt(place), input);
    overwrite(place, bytes);
    return `edited ${input.file_path} (${count} replacement(s))`;
  });
}

/** Every byte outside the matches stays as it is. */
export function edited(
  bytes: Buffer,
  { old_string, new_string, replace_all }: Omit<EditInput, 'file_path'>,
): { bytes: Buffer; count: number } {
  if (old_string === '') throw new Error('old_string is empty. To make or replace a file, use write.');
  const encoding = encodingOf(bytes);
  const text = decode(bytes, encoding);
  const shown = readable(text);
  // One that spells out its carriage returns may be there to change them.
  const isLiteral = old_string.includes('\r') && shown.includes(old_string);
  const [searched, wanted] = isLiteral ? [shown, old_string] : [withLf(shown), withoutCrlf(old_string)];
  const starts = startsOf(wanted, searched);
  if (starts.length === 0) throw new Error(notFound(searched, wanted, withoutCrlf(new_string)));
  if (starts.length > 1 && !replace_all) throw new Error(ambiguous(searched, starts));

  const indexInText = isLiteral ? (index: number) => index : indexesIn(text);
  const endingAt = endingsIn(text);
  const hasOnlyStrays = encoding === 'utf-8' && isSingleByte(text);
  const keepsEndings = isLiteral || (new_string.includes('\r') && !old_string.includes('\r'));
  let [result, done] = ['', 0];
  for (const index of starts) {
    const [start, end] = [indexInText(index), indexInText(index + wanted.length)];
    const replacement = keepsEndings ? new_string : new_string.replace(/\r?\n/g, endingAt(start));
    result += text.slice(done, start) + speltLike(text.slice(start, end), replacement, hasOnlyStrays);
    done = end;
  }
  return { bytes: encode(result + text.slice(done), encoding), count: starts.length };
}

/** A lone carriage return ends a line only where nothing else does. */
function withLf(text: string): string {
  return text.includes('\n') ? withoutCrlf(text) : text.replaceAll('\r', '\n');
}

function withoutCrlf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

function startsOf(wanted: string, text: string): number[] {
  const starts = [];
  for (let at = text.indexOf(wanted); at !== -1; at = text.indexOf(wanted, at + wanted.length))
    starts.push(at);
  return starts;
}

/** Turns indexes in `withLf(text)`, which must come in order, into those in `text`. */
function indexesIn(text: string): (index: number) => number {
  let [dropped, next] = [0, text.indexOf('\r\n')];
  return (index) => {
    for (; next !== -1 && next < index + dropped; next = text.indexOf('\r\n', next + 2)) dropped += 1;
    return index + dropped;
  };
}

/** Gives the ending of the line at each index, which must come in order. A last line that has none takes the one before. */
function endingsIn(text: string): (index: number) => string {
  const last = text.lastIndexOf('\n');
  const only = text.includes('\r') ? '\r' : '\n';
  let end = -1;
  return (index) => {
    if (last === -1) return only;
    if (end < index) end = index > last ? last : text.indexOf('\n', index);
    return text[end - 1] === '\r' ? '\r\n' : '\n';
  };
}

/** A character is one byte in the new text if it was in the old, or if all the file's are. */
function speltLike(old: string, replacement: string, hasOnlyStrays: boolean): string {
  return replacement.replace(/\P{ASCII}/gu, (character) => {
    const stray = strayFor(character);
    if (hasOnlyStrays && !stray)
      throw new Error(
        `The file is not UTF-8, and has no byte for ${character}. Write that as an escape, or convert the file with iconv.`,
      );
    return stray && (hasOnlyStrays || old.includes(stray)) ? stray : character;
  });
}

function notFound(text: string, wanted: string, replacement: string): string {
  const isDone = replacement.trim() !== '' && startsOf(replacement, text).length === 1;
  return [
    'old_string was not found.',
    ...(isDone ? ['The file already has new_string.'] : []),
    nearestText(text, wanted) ?? 'Nothing in the file is like it. Read the file again.',
  ].join(' ');
}

function ambiguous(text: string, starts: number[]): string {
  const lines = starts.slice(0, MAX_LISTED).map((start) => startsOf('\n', text.slice(0, start)).length + 1);
  const where = `${[...new Set(lines)].join(', ')}${starts.length > MAX_LISTED ? ' and on' : ''}`;
  return `old_string appears ${starts.length} times, at line(s) ${where}. Add some of the text around it, or set replace_all.`;
}
