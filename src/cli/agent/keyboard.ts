// Reads what a person types, or what a pipe gives in their place.

import { createInterface, emitKeypressEvents, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import { eraseFooter, redrawFooter, setPane } from '../client/footer.js';
import { err } from '../client/terminal.js';
import { onExit } from '../exit.js';
import { safe } from '../safe-text.js';
import { LineEditor } from './line-editor.js';

export type KeyboardInput =
  { type: 'text'; text: string } | { type: 'end' | 'cancel' | 'escape' | 'overtaken' };

type Kind = 'message' | 'answer';

/** While this is on, a terminal marks what is pasted, so that its line ends are not taken for Enter. */
const [MARK_PASTES, PLAIN_PASTES] = ['\x1b[?2004h', '\x1b[?2004l'];
/** How long the rest of a key's sequence may take, before its first byte counts as Esc. */
const ESCAPE_MS = 100;

/** In a terminal, a message and an answer are written apart, so that neither can be taken for the other. */
export class Keyboard {
  readonly isTerminal = Boolean(process.stdin.isTTY) && err.isTerminal;
  private readonly editors = { message: new LineEditor(), answer: new LineEditor() };
  private readonly prompts: Partial<Record<Kind, string>> = {};
  private readonly askers: Partial<Record<Kind, (input: KeyboardInput) => void>> = {};
  /** What came while nobody was asking. */
  private readonly waiting: KeyboardInput[] = [];
  private pasted: string[] | undefined;
  private hasEnded = false;

  constructor() {
    if (this.isTerminal) this.readKeys();
    else this.readLines();
  }

  /** The line for a message stays open afterwards, until `closeMessages`. */
  async ask(prompt: string, kind: Kind, signal?: AbortSignal): Promise<KeyboardInput> {
    if (signal?.aborted) return { type: 'overtaken' };
    const earlier = kind === 'message' || !this.isTerminal ? this.waiting.shift() : undefined;
    if (earlier) return earlier;
    if (this.hasEnded) return { type: 'end' };

    this.prompts[kind] = prompt;
    redrawFooter();
    return new Promise((resolve) => {
      const makeWay = (): void => this.askers[kind]?.({ type: 'overtaken' });
      signal?.addEventListener('abort', makeWay);
      this.askers[kind] = (input) => {
        signal?.removeEventListener('abort', makeWay);
        this.askers[kind] = undefined;
        if (kind === 'answer') this.closeAnswer(prompt, input);
        resolve(input);
      };
    });
  }

  closeMessages(): void {
    this.prompts.message = undefined;
    this.editors.message.clear();
    redrawFooter();
  }

  private closeAnswer(prompt: string, input: KeyboardInput): void {
    this.prompts.answer = undefined;
    this.editors.answer.clear();
    if (this.isTerminal && input.type === 'text') err.line(`${prompt}${safe(input.text)}`);
    redrawFooter();
  }

  private readLines(): void {
    let continued = '';
    createInterface({ input: process.stdin, terminal: false, crlfDelay: Number.POSITIVE_INFINITY })
      .on('line', (line) => {
        if (line.endsWith('\\')) continued += `${line.slice(0, -1)}\n`;
        else {
          this.give(this.askers.answer ? 'answer' : 'message', { type: 'text', text: continued + line });
          continued = '';
        }
      })
      .on('close', () => this.end());
  }

  private readKeys(): void {
    emitKeypressEvents(
      process.stdin,
      createInterface({ input: new PassThrough(), escapeCodeTimeout: ESCAPE_MS }),
    );
    process.stdin.on('keypress', (text: string | undefined, key: Key) => this.takeKey(text, key));
    process.stdin.on('end', () => this.end());
    holdTerminal(true);
    setPane('input', () => this.inputLines());
    onExit(() => {
      setPane('input');
      holdTerminal(false);
    });
  }

  /** A question does not take the keys from someone who is in the middle of a message. */
  private get focus(): Kind {
    return this.askers.answer && this.editors.message.isEmpty ? 'answer' : 'message';
  }

  private inputLines(): string[] {
    const { focus } = this;
    const prompt = this.prompts[focus];
    if (prompt === undefined) return [];
    const lines = this.editors[focus].lines(prompt);
    if (focus === 'answer') return lines;
    const hint = 'To answer, first send this message, or clear it with Ctrl-C.';
    return [this.askers.answer ? err.paint('yellow', hint) : '', ...lines];
  }

  private takeKey(text: string | undefined, key: Key): void {
    const { focus } = this;
    const editor = this.editors[focus];
    const chord = key.ctrl ? key.name : undefined;
    redrawFooter();
    if (key.name === 'paste-start') this.pasted = [];
    else if (key.name === 'paste-end') {
      if (this.prompts[focus] !== undefined) editor.insert(this.pasted?.join('') ?? '');
      this.pasted = undefined;
    } else if (this.pasted) this.pasted.push(key.sequence ?? '');
    else if (chord === 'z') suspend();
    else if (chord === 'c') this.cancel(focus);
    else if (this.prompts[focus] === undefined) return;
    else if (chord === 'd' && editor.isEmpty) this.give(focus, { type: 'end' });
    else if (key.name === 'escape') this.askers[focus]?.({ type: 'escape' });
    else {
      const sent = editor.press(text, key);
      if (sent !== undefined) this.give(focus, { type: 'text', text: sent });
    }
  }

  /** As in a shell, Ctrl-C first drops what has been typed. */
  private cancel(kind: Kind): void {
    const asker = this.askers[kind];
    if (!this.editors[kind].isEmpty) this.editors[kind].clear();
    else if (asker) asker({ type: 'cancel' });
    else process.emit('SIGINT', 'SIGINT');
  }

  private give(kind: Kind, input: KeyboardInput): void {
    const asker = this.askers[kind];
    if (asker) asker(input);
    else this.waiting.push(input);
  }

  private end(): void {
    this.hasEnded = true;
    this.askers.answer?.({ type: 'end' });
    this.askers.message?.({ type: 'end' });
  }
}

function holdTerminal(isHeld: boolean): void {
  process.stdin.setRawMode(isHeld);
  process.stderr.write(isHeld ? MARK_PASTES : PLAIN_PASTES);
}

/** The process stands still in `kill`, until the shell lets it go on. */
function suspend(): void {
  eraseFooter();
  holdTerminal(false);
  process.kill(process.pid, 'SIGTSTP');
  holdTerminal(true);
}
