import { isUtf8 } from 'node:buffer';
import { randomBytes } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { SCRIPT_RESULT } from './protocol.js';
import { fairShares, firstCharacters, lastCharacters } from './shorten.js';

const MAX_CHARACTERS = 30_000;
/** Kept in memory at each end of a stream. Four bytes are the most that a character takes. */
const EDGE_BYTES = MAX_CHARACTERS * 4;
const MAX_SAVED_BYTES = 64 * 1024 * 1024;

/** A file that keeps the output that a result has no room for. */
class Spool {
  private readonly path = `/tmp/output-${randomBytes(6).toString('hex')}.txt`;
  private descriptor: number | undefined;
  private saved = 0;
  private whole = true;

  constructor(private readonly maxBytes = MAX_SAVED_BYTES) {}

  write(chunk: Buffer): void {
    if (!this.whole) return;
    const fitting = chunk.subarray(0, this.maxBytes - this.saved);
    try {
      this.descriptor ??= openSync(this.path, 'wx+');
      writeFileSync(this.descriptor, fitting);
      this.saved += fitting.length;
      this.whole = fitting.length === chunk.length;
    } catch {
      this.whole = false;
    }
  }

  /** As much as the file still has. */
  read(): Buffer {
    const bytes = Buffer.alloc(this.saved);
    if (this.descriptor === undefined) return bytes;
    return bytes.subarray(0, readSync(this.descriptor, bytes, 0, bytes.length, 0));
  }

  /** Says where the output is. */
  close(): string {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    if (this.saved === 0) return 'There was no room in /tmp to save the whole.';
    return `${this.whole ? 'The whole output is' : `The first ${this.saved} bytes are`} in ${this.path}`;
  }

  discard(): void {
    this.close();
    try {
      if (this.descriptor !== undefined) rmSync(this.path);
    } catch {
      // A command has removed it.
    }
  }
}

/** A line, up to the last carriage return after which something other than an escape is printed on it. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal escapes begin with one
const OVERWRITTEN = /(?<![^\n])[^\n]*\r(?=(?:\x1b\[[\d;?]*[A-Za-z])*[^\r\n\x1b])/g;

/** One stream of output, in bounded memory. It is rendered or discarded once. */
export class Output {
  bytes = 0;
  /** Gets each piece as it was printed, once that has been kept. It must copy what it keeps. */
  readonly listeners = new Set<(chunk: Buffer) => void>();
  /** What was printed, until there is so much that it goes to the spool. */
  private unspooled: Buffer[] = [];
  private spool: Spool | undefined;
  /** The two ends of what a terminal would show. There is a head only if the tail has lost its beginning. */
  private head: Buffer | undefined;
  private tail: Buffer = Buffer.alloc(0);

  constructor(private readonly maxSavedBytes = MAX_SAVED_BYTES) {}

  write(chunk: Buffer): void {
    if (chunk.length === 0) return;
    this.bytes += chunk.length;
    if (this.spool) this.spool.write(chunk);
    else this.unspooled.push(Buffer.from(chunk));
    if (this.bytes > EDGE_BYTES) this.spooled();

    const shown = withoutOverwritten(Buffer.concat([this.tail, chunk]), this.tail.lastIndexOf('\n') + 1);
    if (shown.length > EDGE_BYTES) this.head ??= shown.subarray(0, EDGE_BYTES);
    this.tail = shown.subarray(-EDGE_BYTES);
    for (const listener of this.listeners) listener(chunk);
  }

  /** Gives a listener the end of what has been printed so far, and then each new piece. */
  watch(listener: (chunk: Buffer) => void): void {
    if (this.tail.length > 0) listener(this.tail);
    this.listeners.add(listener);
  }

  /** Whether either end has the text. */
  includes(text: string): boolean {
    return [this.tail, this.head].some((end) => end && stripVTControlCharacters(`${end}`).includes(text));
  }

  /** The streams' texts, each cut in the middle as far as is needed for all to fit in `characters`. */
  static render(outputs: Output[], characters = MAX_CHARACTERS): string[] {
    const sizes = outputs.map(({ head, tail }) => (head ? Number.POSITIVE_INFINITY : clean(tail).length));
    const shares = fairShares(sizes, characters);
    return outputs.map((output, index) => output.text(shares[index] ?? 0));
  }

  /** In place of rendering, for a script: all that was printed but for its last newlines, or why that cannot be had. */
  whole(): { text: string } | { problem: string } {
    const refused = (why: string, advice: string): { problem: string } => ({
      problem: `The command ran, but its output ${why}. ${advice} ${this.spooled().close()}`,
    });
    if (this.bytes > SCRIPT_RESULT.bytes)
      return refused(
        `is ${this.bytes} bytes, and a script is given at most ${SCRIPT_RESULT.inWords}`,
        'Filter it in a command, or read it in parts.',
      );
    const bytes = this.spool?.read() ?? Buffer.concat(this.unspooled);
    if (bytes.length < this.bytes) return refused('could not be kept whole', 'Make room in /tmp.');
    if (!isUtf8(bytes)) return refused('is not UTF-8', 'Pass it through iconv or base64.');
    this.discard();
    return { text: withoutLastNewlines(bytes.toString()) };
  }

  discard(): void {
    this.spool?.discard();
  }

  private text(characters: number): string {
    const tail = clean(this.tail);
    if (!this.head && tail.length <= characters) {
      this.discard();
      return tail;
    }
    const half = characters >> 1;
    const note = `[Cut here, from ${this.bytes} bytes in all. ${this.spooled().close()}]`;
    return `${firstCharacters(this.head ? clean(this.head) : tail, half)}\n${note}\n${lastCharacters(tail, half)}`;
  }

  private spooled(): Spool {
    if (!this.spool) {
      this.spool = new Spool(this.maxSavedBytes);
      this.spool.write(Buffer.concat(this.unspooled.splice(0)));
    }
    return this.spool;
  }
}

/** Leaves a progress bar in its last state. `from` is the start of the first line that may have one. */
function withoutOverwritten(bytes: Buffer, from: number): Buffer {
  if (!bytes.includes('\r', from)) return bytes;
  const lines = bytes.toString('latin1', from).replace(OVERWRITTEN, '');
  return Buffer.concat([bytes.subarray(0, from), Buffer.from(lines, 'latin1')]);
}

function clean(bytes: Buffer): string {
  return withoutLastNewlines(stripVTControlCharacters(bytes.toString()));
}

function withoutLastNewlines(text: string): string {
  let end = text.length;
  while (text[end - 1] === '\n' || text[end - 1] === '\r') end--;
  return text.slice(0, end);
}
