import { EventEmitter, once } from 'node:events';
import { StringDecoder } from 'node:string_decoder';
import { type OutputPiece, OutputTail } from './output-tail.js';
import type { Sink } from './pipes.js';

/** What a call has printed so far, for whoever asks. Nothing is sent unasked, so no reader can hold the command up. */
export class LiveOutput {
  private readonly tail = new OutputTail();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private isOver = false;

  /** Each stream needs its own, since a chunk can end inside a character. */
  newSink(): Sink {
    const decoder = new StringDecoder();
    return (chunk) => {
      this.tail.add({ text: decoder.write(chunk), offset: this.tail.end });
      this.changes.emit('change');
    };
  }

  end(): void {
    this.isOver = true;
    this.changes.emit('change');
  }

  /** Waits until there is something from `offset` on. Gives nothing if there never will be. */
  async read(offset: number, signal: AbortSignal): Promise<OutputPiece | undefined> {
    while (this.tail.end <= offset && !this.isOver) await once(this.changes, 'change', { signal });
    return this.tail.end > offset ? this.tail.since(offset) : undefined;
  }
}
