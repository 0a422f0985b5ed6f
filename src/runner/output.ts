import { randomBytes } from 'node:crypto';
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { fairShares, firstCharacters, lastCharacters } from './shorten.js';

const MAX_CHARACTERS = 30_000;
/** Kept in memory at each end of a stream. Four bytes are the most that a character takes. */
const EDGE_BYTES = MAX_CHARACTERS * 4;
const MAX_SAVED_BYTES = 64 * 1024 * 1024;

/** A file that keeps the output that a result has no room for. */
export class Spool {
  private readonly path = `/tmp/output-${randomBytes(6).toString('hex')}.txt`;
  private descriptor: number | undefined;
  private saved = 0;
  private whole = true;

  write(chunk: Buffer): void {
    if (!this.whole) return;
    const fitting = chunk.subarray(0, MAX_SAVED_BYTES - this.saved);
    try {
      this.descriptor ??= openSync(this.path, 'wx');
      writeFileSync(this.descriptor, fitting);
      this.saved += fitting.length;
      this.whole = fitting.length === chunk.length;
    } catch {
      this.whole = false;
    }
  }

  /** Says where the output is. */
  close(): string {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    if (this.saved === 0) return 'There was no room in /tmp to save the whole.';
    return `${this.whole ? 'The whole output is' : `The first ${this.saved} bytes are`} in ${this.path}`;
  }
}

/** One stream of one command, in bounded memory. */
export class Output {
  private head: Buffer = Buffer.alloc(0);
  private tail: Buffer = Buffer.alloc(0);
  private bytes = 0;
  private spool: Spool | undefined;

  write(chunk: Buffer): void {
    this.bytes += chunk.length;
    if (this.spool) {
      this.spool.write(chunk);
      this.tail = Buffer.concat([this.tail, chunk]).subarray(-EDGE_BYTES);
      return;
    }
    this.head = Buffer.concat([this.head, chunk]);
    if (this.head.length > EDGE_BYTES) this.startSpool();
  }

  /** The streams' texts, each cut in the middle as far as is needed for all to fit in one result. */
  static render(outputs: Output[]): string[] {
    const sizes = outputs.map(({ spool, head }) => (spool ? Number.POSITIVE_INFINITY : clean(head).length));
    const shares = fairShares(sizes, MAX_CHARACTERS);
    return outputs.map((output, index) => output.text(shares[index] ?? 0));
  }

  private text(characters: number): string {
    const head = clean(this.head);
    if (!this.spool && head.length <= characters) return head;
    const where = (this.spool ?? this.startSpool()).close();
    const half = characters >> 1;
    const note = `[Cut here, from ${this.bytes} bytes in all. ${where}]`;
    return `${firstCharacters(head, half)}\n${note}\n${lastCharacters(clean(this.tail), half)}`;
  }

  private startSpool(): Spool {
    this.spool = new Spool();
    this.spool.write(this.head);
    this.tail = this.head;
    return this.spool;
  }
}

function clean(bytes: Buffer): string {
  const text = stripVTControlCharacters(bytes.toString());
  let end = text.length;
  while (text[end - 1] === '\n' || text[end - 1] === '\r') end--;
  return text.slice(0, end);
}
