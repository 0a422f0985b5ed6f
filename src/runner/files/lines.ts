import { firstCharacters, lastCharacters } from '../shorten.js';

const EXCERPT_CHARACTERS = 400;

export function numbered(number: number, line: string): string {
  return `${number}\t${line}`;
}

/** A long line is cut down to what surrounds the character at `index`. */
export function excerpt(line: string, index = 0): string {
  if (line.length <= EXCERPT_CHARACTERS) return line;
  const before = lastCharacters(line.slice(0, index), EXCERPT_CHARACTERS / 4);
  const after = firstCharacters(line.slice(index), EXCERPT_CHARACTERS - before.length);
  const [opening, ending] = [before.length < index, index + after.length < line.length];
  return `${opening ? '…' : ''}${before}${after}${ending ? '…' : ''} [${line.length} characters in this line]`;
}

export interface Line {
  /** Its first bytes, without the separator. They last until the next line is asked for. */
  bytes: Buffer;
  size: number;
}

/** Splits chunks into lines, in bounded memory. Lines that are skipped cost only the search for their ends. */
export class LineSplitter {
  /** How many lines have ended. */
  count = 0;
  private pieces: Buffer[] = [];
  private size = 0;

  constructor(private readonly options: { maxBytes: number; skip?: number; separator?: number }) {}

  *linesIn(chunk: Buffer): Generator<Line> {
    const { skip = 0, separator = 0x0a } = this.options;
    let start = 0;
    for (let end = chunk.indexOf(separator); end !== -1; end = chunk.indexOf(separator, start)) {
      if (this.count < skip) this.pass();
      else yield this.end(chunk.subarray(start, end));
      start = end + 1;
    }
    if (this.size < this.options.maxBytes) this.pieces.push(Buffer.from(chunk.subarray(start)));
    this.size += chunk.length - start;
  }

  /** The last line, if no separator ends it. */
  *rest(): Generator<Line> {
    if (this.size === 0) return;
    if (this.count < (this.options.skip ?? 0)) this.pass();
    else yield this.end(Buffer.alloc(0));
  }

  private end(last: Buffer): Line {
    const size = this.size + last.length;
    const kept = Math.min(size, this.options.maxBytes);
    const bytes = this.size === 0 ? last.subarray(0, kept) : Buffer.concat([...this.pieces, last], kept);
    this.pass();
    return { bytes, size };
  }

  private pass(): void {
    this.count += 1;
    this.size = 0;
    if (this.pieces.length > 0) this.pieces = [];
  }
}
