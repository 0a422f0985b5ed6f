// Reads what a person types, or what a pipe gives in their place.

import { createInterface, type Interface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { err } from '../client/terminal.js';
import { onExit } from '../exit.js';

export type KeyboardInput = { type: 'text'; text: string } | { type: 'end' | 'cancel' | 'overtaken' };

const CTRL_C = '\x03';
/** While this is on, a terminal marks what is pasted, so that its line ends are not taken for Enter. */
const [MARK_PASTES, PLAIN_PASTES] = ['\x1b[?2004h', '\x1b[?2004l'];

export class Keyboard {
  readonly isTerminal = Boolean(process.stdin.isTTY) && err.isTerminal;
  private readonly keys = Object.assign(new PassThrough(), {
    setRawMode: (isRaw: boolean) => process.stdin.setRawMode(isRaw),
  });
  private readonly editor: Interface;
  private readonly waiting: string[] = [];
  private lines: string[] = [];
  private typedAhead = '';
  private isPasting = false;
  private hasEnded = false;
  private reply: ((reply: KeyboardInput) => void) | undefined;

  constructor() {
    this.editor = createInterface(
      this.isTerminal
        ? { input: this.keys, output: process.stderr, terminal: true, historySize: 200 }
        : { input: process.stdin, terminal: false, crlfDelay: Number.POSITIVE_INFINITY },
    );
    this.editor.on('line', (line) => this.takeLine(line));
    this.editor.on('close', () => {
      this.hasEnded = true;
      this.reply?.({ type: 'end' });
    });
    if (!this.isTerminal) return;
    this.editor.on('SIGINT', () => this.cancel());
    this.editor.on('SIGCONT', () => this.editor.prompt(true));
    this.keys.on('keypress', (_, key) => {
      if (key?.name?.startsWith('paste-')) this.isPasting = key.name === 'paste-start';
    });
    process.stdin.setEncoding('utf8').on('data', (typed: string) => this.takeKeys(typed));
    process.stderr.write(MARK_PASTES);
    onExit(() => {
      process.stderr.write(PLAIN_PASTES);
      this.editor.close();
    });
  }

  /** What a person typed before they saw the prompt may be a message, and is never an answer. */
  async ask(prompt: string, kind: 'message' | 'answer', signal: AbortSignal): Promise<KeyboardInput> {
    if (signal.aborted) return { type: 'overtaken' };
    const takesEarlier = kind === 'message' || !this.isTerminal;
    const earlier = takesEarlier ? this.waiting.shift() : undefined;
    if (earlier !== undefined) return { type: 'text', text: earlier };
    if (this.hasEnded) return { type: 'end' };

    return new Promise((resolve) => {
      const makeWay = (): void => {
        const draft = this.erase();
        if (kind === 'message') this.typedAhead = draft;
        this.reply?.({ type: 'overtaken' });
      };
      signal.addEventListener('abort', makeWay);
      this.reply = (reply) => {
        signal.removeEventListener('abort', makeWay);
        this.reply = undefined;
        if (this.isTerminal && reply.type !== 'text') process.stderr.write('\r\x1b[K');
        resolve(reply);
      };
      if (!this.isTerminal) return;
      this.editor.setPrompt(prompt);
      this.editor.prompt();
      if (kind !== 'message') return;
      const typed = this.typedAhead;
      this.typedAhead = '';
      this.keys.write(typed);
    });
  }

  private takeKeys(typed: string): void {
    if (this.reply) this.keys.write(typed);
    else if (typed.includes(CTRL_C)) {
      this.typedAhead = '';
      process.emit('SIGINT', 'SIGINT');
    } else this.typedAhead += typed;
  }

  private takeLine(line: string): void {
    const isContinued = !this.isPasting && line.endsWith('\\');
    this.lines.push(isContinued ? line.slice(0, -1) : line);
    if (this.isPasting || isContinued) {
      this.editor.setPrompt('  ');
      if (this.isTerminal) this.editor.prompt();
      return;
    }
    const text = this.lines.splice(0).join('\n');
    if (this.reply) this.reply({ type: 'text', text });
    else this.waiting.push(text);
  }

  /** As in a shell, Ctrl-C first drops what has been typed. */
  private cancel(): void {
    if (this.erase() === '') this.reply?.({ type: 'cancel' });
  }

  /** Gives what was being written. */
  private erase(): string {
    if (!this.isTerminal) return '';
    const draft = [...this.lines, this.editor.line].join('\\\r');
    this.lines = [];
    this.editor.write(null, { ctrl: true, name: 'e' });
    this.editor.write(null, { ctrl: true, name: 'u' });
    return draft;
  }
}
