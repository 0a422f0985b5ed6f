// The text that a person is writing. Readline does the editing and the history, and the footer shows it.

import { createInterface, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import { CURSOR } from '../client/footer.js';
import { count } from '../client/format.js';
import { err } from '../client/terminal.js';
import { safe } from '../safe-text.js';

/** Readline holds one line, so this, which Unicode keeps for such uses, stands for a line break. */
const BREAK = '\ufdd0';
/** How much of a long text is shown on each side of the cursor. */
const [SHOWN_LINES, SHOWN_CHARACTERS] = [5, 1000];

export class LineEditor {
  private readonly readline = createInterface({ input: new PassThrough(), terminal: true, historySize: 200 });

  get isEmpty(): boolean {
    return this.readline.line === '';
  }

  insert(text: string): void {
    this.readline.write(text.replace(/\r\n?|[\n\u2028\u2029]/g, BREAK));
  }

  /** Gives the text, if this key sends it. */
  press(text: string | undefined, key: Key): string | undefined {
    const { line, cursor } = this.readline;
    if (key.name === 'enter' || (key.name === 'return' && key.meta)) this.insert('\n');
    else if (key.name === 'return' && line[cursor - 1] === '\\') {
      this.repeat('backspace', 1);
      this.insert('\n');
    } else if (key.name === 'return') {
      this.readline.write(null, key);
      return line.replaceAll(BREAK, '\n');
    } else if (key.name === 'up' && line.slice(0, cursor).includes(BREAK))
      this.repeat('left', [...line.slice(line.lastIndexOf(BREAK, cursor - 1), cursor)].length);
    else if (key.name === 'down' && line.includes(BREAK, cursor)) {
      const end = `${line}${BREAK}`.indexOf(BREAK, line.indexOf(BREAK, cursor) + 1);
      this.repeat('right', [...line.slice(cursor, end)].length);
    } else {
      // Readline's history keeps only what is before the cursor.
      if (key.name === 'up' || key.name === 'down') this.repeat('end', 1);
      this.readline.write(text, key);
    }
    return undefined;
  }

  clear(): void {
    this.repeat('end', 1);
    this.readline.write(null, { ctrl: true, name: 'u' });
  }

  lines(prompt: string): string[] {
    const { line, cursor } = this.readline;
    const [before, after] = [line.slice(0, cursor).split(BREAK), line.slice(cursor).split(BREAK)];
    const start = safe(before.slice(-SHOWN_LINES).join('\n').slice(-SHOWN_CHARACTERS));
    const end = safe(after.slice(0, SHOWN_LINES).join('\n').slice(0, SHOWN_CHARACTERS));
    const hidden = (lines: string[]): string[] =>
      lines.length > SHOWN_LINES
        ? [err.paint('dim', `  … ${count(lines.length - SHOWN_LINES, 'more line')}`)]
        : [];
    const shown = `${prompt}${start}${CURSOR}${end}`.replaceAll('\n', '\n  ').split('\n');
    return [...hidden(before), ...shown, ...hidden(after)];
  }

  private repeat(name: string, times: number): void {
    for (let done = 0; done < times; done++) this.readline.write(null, { name });
  }
}
