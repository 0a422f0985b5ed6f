import * as fs from 'node:fs';
import { promisify } from 'node:util';
import {
  MAX_WHOLE_READ_BYTES,
  type ReadInput,
  type RunnerResult,
  SCRIPT_RESULT,
  scriptResult,
  textResult,
} from '../protocol.js';
import { decode, type Encoding, encodingOf, HEAD_BYTES, hasStrays, readable } from './encodings.js';
import { absolutePath } from './given-path.js';
import { type Line, LineSplitter, numbered } from './lines.js';
import { asAgentSees, openFile } from './places.js';

const PAGE = { lines: 2000, characters: 50_000 };
const MAX_LINE_BYTES = 2000;
const TOO_LONG = `A script is given at most ${SCRIPT_RESULT.inWords}, and this is more. Read it in parts with view_range, or work through it in a command.`;
const CHUNK_BYTES = 256 * 1024;

/** An image may be 5 MiB in base64. */
const IMAGE = { type: 'image', maxBytes: (5 * 2 ** 20 * 3) / 4 };
const MEDIA = [
  { ...IMAGE, media_type: 'image/png', start: /^89504e470d0a1a0a/ },
  { ...IMAGE, media_type: 'image/jpeg', start: /^ffd8ff/ },
  { ...IMAGE, media_type: 'image/gif', start: /^474946383[79]61/ },
  { ...IMAGE, media_type: 'image/webp', start: /^52494646.{8}57454250/ },
  { type: 'document', maxBytes: 20 * 2 ** 20, media_type: 'application/pdf', start: /^255044462d/ },
];

const readAt = promisify(fs.read);

export interface Reading extends RunnerResult {
  /** Set if some of the file was left out. */
  isPart?: boolean;
}

interface TextFile {
  descriptor: number;
  size: number;
  encoding: Encoding;
}

export async function read(input: ReadInput, signal: AbortSignal): Promise<Reading> {
  const descriptor = asAgentSees(absolutePath(input.file_path), openFile);
  try {
    const { size } = fs.fstatSync(descriptor);
    const head = firstBytes(descriptor, HEAD_BYTES);
    const hasRange = (input.view_range ?? []).length > 0;
    const media = MEDIA.find(({ start }) => start.test(head.toString('hex', 0, 12)));
    if (media) {
      const { type, media_type, maxBytes } = media;
      if (hasRange) throw new Error('An image or a PDF has no lines. Leave view_range out.');
      if (size > maxBytes)
        throw new Error(`It is ${size} bytes, and the limit is ${maxBytes}. Make a smaller copy with bash.`);
      const data = firstBytes(descriptor, size).toString('base64');
      return { content: [{ type, source: { type: 'base64', media_type, data } }], isError: false };
    }
    const file = { descriptor, size, encoding: encodingOf(head) };
    if (input.isForScript)
      return hasRange || input.line_numbers ? await wholeLines(file, input, signal) : wholeFile(file);
    if (hasRange || input.line_numbers || size > MAX_WHOLE_READ_BYTES) return await page(file, input, signal);
    if (head.length === 0) return textResult('', false);
    const text = decode(firstBytes(descriptor, MAX_WHOLE_READ_BYTES), file.encoding);
    return shown(file.encoding === 'utf-8' ? text : text.slice(1), file.encoding, []);
  } finally {
    fs.closeSync(descriptor);
  }
}

function firstBytes(descriptor: number, count: number): Buffer {
  const bytes = Buffer.allocUnsafe(count);
  return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, count, 0));
}

function wholeFile({ descriptor, encoding }: TextFile): Reading {
  const bytes = firstBytes(descriptor, SCRIPT_RESULT.bytes + 1);
  if (bytes.length > SCRIPT_RESULT.bytes) throw new Error(TOO_LONG);
  const text = decode(bytes, encoding).slice(encoding === 'utf-8' ? 0 : 1);
  return scriptResult(readable(text), encodingNotes(text, encoding));
}

async function wholeLines(file: TextFile, input: ReadInput, signal: AbortSignal): Promise<Reading> {
  const [first, last] = rangeOf(input);
  const maxBytes = SCRIPT_RESULT.bytes;
  const splitter = new LineSplitter({ maxBytes, skip: first - 1, separator: separatorOf(file) });
  const lines: string[] = [];
  let bytes = 0;
  for await (const line of linesOf(file, splitter, signal)) {
    if (splitter.count > last) break;
    bytes += line.size + 1;
    if (bytes > maxBytes) throw new Error(TOO_LONG);
    lines.push(input.line_numbers ? numbered(splitter.count, textOf(line)) : textOf(line));
  }
  const text = lines.join('\n');
  const isPart = first > 1 || splitter.count > last;
  return { ...scriptResult(readable(text), encodingNotes(text, file.encoding)), isPart };
}

function rangeOf({ view_range: [from = 1, to = 0] = [] }: ReadInput): [first: number, last: number] {
  const [first, last] = [Math.max(from, 1), to > 0 ? to : Number.POSITIVE_INFINITY];
  if (last < first)
    throw new Error('view_range is [first line, last line], and this one ends before it starts.');
  return [first, last];
}

async function page(file: TextFile, input: ReadInput, signal: AbortSignal): Promise<Reading> {
  const { view_range: [, to = 0] = [], line_numbers = true } = input;
  const [first, last] = rangeOf(input);
  const maxBytes = first === last || !line_numbers ? PAGE.characters : MAX_LINE_BYTES;
  const splitter = new LineSplitter({ maxBytes, skip: first - 1, separator: separatorOf(file) });
  const lines: string[] = [];
  const notes: string[] = [];
  let [characters, hasMore, hasCutLine] = [0, false, false];
  for await (const line of linesOf(file, splitter, signal)) {
    const number = splitter.count;
    const text = line_numbers ? numbered(number, textOf(line).replace(/^\ufeff|\r$/g, '')) : textOf(line);
    characters += text.length + 1;
    hasMore =
      number > last || lines.length === PAGE.lines || (lines.length > 0 && characters > PAGE.characters);
    if (hasMore) break;
    hasCutLine ||= line.size > maxBytes;
    lines.push(text);
  }
  const next = first + lines.length;
  if (lines.length === 0) notes.push(`The file has only ${splitter.count} line(s).`);
  if (hasMore && next <= last)
    notes.push(`The file is ${file.size} bytes, and goes on. For more, use view_range [${next}, ${to}].`);
  if (hasCutLine)
    notes.push(
      `A line that is read by itself shows ${PAGE.characters} bytes. For more of one, use grep, or \`cut -b\` in bash.`,
    );
  return { ...shown(lines.join('\n'), file.encoding, notes), isPart: first > 1 || hasMore || hasCutLine };
}

/** A carriage return ends a line only in a small file with no newline. In a log, it is a progress bar's. */
function separatorOf({ descriptor, size }: TextFile): number {
  return size > MAX_WHOLE_READ_BYTES || firstBytes(descriptor, size).includes(0x0a) ? 0x0a : 0x0d;
}

async function* linesOf(
  { descriptor, encoding }: TextFile,
  splitter: LineSplitter,
  signal: AbortSignal,
): AsyncGenerator<Line> {
  const decoder = encoding === 'utf-8' ? undefined : new TextDecoder(encoding);
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let position = 0; ; ) {
    signal.throwIfAborted();
    const { bytesRead } = await readAt(descriptor, buffer, 0, CHUNK_BYTES, position);
    if (bytesRead === 0) return yield* splitter.rest();
    position += bytesRead;
    const chunk = buffer.subarray(0, bytesRead);
    yield* splitter.linesIn(decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk);
  }
}

function textOf({ bytes, size }: Line): string {
  if (size === bytes.length) return decode(bytes);
  // The cut may have left part of a character.
  return `${decode(bytes).replace(/[\udc80-\udcff]{1,3}$/u, '')}… [${size} bytes in this line]`;
}

function encodingNotes(text: string, encoding: Encoding): string[] {
  const kind =
    encoding === 'utf-8'
      ? hasStrays(text) && 'has bytes that are not UTF-8, which are shown as Windows-1252'
      : `is in ${encoding.toUpperCase()}`;
  return kind ? [`The file ${kind}. edit keeps to that, but write makes UTF-8.`] : [];
}

function shown(text: string, encoding: Encoding, notes: string[]): RunnerResult {
  const all = [...notes, ...encodingNotes(text, encoding)];
  return textResult([readable(text), ...all.map((note) => `[${note}]`)].filter(Boolean).join('\n'), false);
}
