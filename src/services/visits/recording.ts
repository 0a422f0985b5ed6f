import { StringDecoder } from 'node:string_decoder';
import type { NewEvent } from '../../session/events.js';

/** A recording keeps this much of its start, in at most so many records, and this much of its end. */
const START = { characters: 192_000, records: 100 };
const END_CHARACTERS = 64_000;
const WRITE_AFTER_MS = 10_000;

/** Keeps what a visit showed. Its start is written as it goes, so that a crash of the server does not lose all of it. */
export class Recording {
  private readonly decoders = new Map<number, StringDecoder>();
  private readonly room = { ...START };
  private start = '';
  private end = '';
  private leftOut = 0;
  private timer: NodeJS.Timeout | undefined;
  private written: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly visitId: string,
    private readonly write: (records: NewEvent[]) => Promise<void>,
  ) {}

  add(stream: number, bytes: Buffer): void {
    const decoder = this.decoders.get(stream) ?? new StringDecoder();
    this.decoders.set(stream, decoder);
    const text = decoder.write(bytes);
    const early = this.room.records > 0 ? text.slice(0, this.room.characters) : '';
    this.room.characters -= early.length;
    this.start += early;
    this.end += text.slice(early.length);
    if (this.end.length > 2 * END_CHARACTERS) this.trimEnd();
    if (early)
      this.timer ??= setTimeout(() => {
        this.timer = undefined;
        const records = this.takeStart();
        this.written = this.written.then(() => this.write(records));
      }, WRITE_AFTER_MS);
  }

  /** Gives the records that are still to be written. */
  async finish(): Promise<NewEvent[]> {
    clearTimeout(this.timer);
    await this.written;
    this.trimEnd();
    return [...this.takeStart(), ...this.recordOf(this.end, this.leftOut || undefined)];
  }

  private takeStart(): NewEvent[] {
    const records = this.recordOf(this.start);
    this.start = '';
    this.room.records -= 1;
    return records;
  }

  private trimEnd(): void {
    this.leftOut += Math.max(this.end.length - END_CHARACTERS, 0);
    this.end = this.end.slice(-END_CHARACTERS);
  }

  private recordOf(shown: string, left_out?: number): NewEvent[] {
    const text = shown.toWellFormed().replaceAll('\0', '');
    return text ? [{ type: 'visit.output', visit_id: this.visitId, text, left_out }] : [];
  }
}
