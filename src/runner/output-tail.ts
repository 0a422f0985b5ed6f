// The latest of what a running command has printed. The runner, the server and the clients each keep one.

import { lastCharacters } from './shorten.js';

export const MAX_TAIL_CHARACTERS = 16_000;

export interface OutputPiece {
  text: string;
  /** How many characters the call printed before these, in UTF-16 code units. */
  offset: number;
}

export class OutputTail implements OutputPiece {
  text = '';
  offset = 0;

  get end(): number {
    return this.offset + this.text.length;
  }

  /** What it already has is not added twice. After a gap, it keeps only what follows that. */
  add({ text, offset }: OutputPiece): void {
    const end = Math.max(this.end, offset + text.length);
    const joined = offset > this.end ? text : this.text + text.slice(this.end - offset);
    this.text = lastCharacters(joined, MAX_TAIL_CHARACTERS);
    this.offset = end - this.text.length;
  }

  /** All from `offset` on. If some of that is gone, it begins with the first whole line that is left. */
  since(offset: number): OutputPiece {
    const lineBreak = this.text.slice(0, -1).search(/[\r\n]/);
    const start = offset < this.offset ? lineBreak + 1 : offset - this.offset;
    return { text: this.text.slice(start), offset: this.offset + start };
  }
}
