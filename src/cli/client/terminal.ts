// All that client commands print goes through here. Others' text goes through `safe` first.

import { styleText } from 'node:util';
import { codeOf } from '../../wire/errors.js';
import { EXIT, exit } from '../exit.js';
import { safeJson, safeLine } from '../safe-text.js';
import { redrawFooter, setPane, writeAboveFooter } from './footer.js';
import { fit } from './format.js';

export type Style = Parameters<typeof styleText>[0];

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 80;

let status: { label: string; since: number; timer: NodeJS.Timeout } | undefined;

class Output {
  private isMidLine = false;

  constructor(private readonly stream: NodeJS.WriteStream) {
    // Its reader has gone, as `head` does, or its terminal has, which may show before SIGHUP comes.
    stream.on('error', (error) =>
      exit(codeOf(error) === 'EPIPE' ? EXIT.brokenPipe : stream.isTTY ? EXIT.hungUp : EXIT.failed),
    );
  }

  get isTerminal(): boolean {
    return Boolean(this.stream.isTTY) && process.env.TERM !== 'dumb';
  }

  /** A pipe or a file has no edge. */
  get columns(): number {
    return this.stream.isTTY ? this.stream.columns || 80 : Number.POSITIVE_INFINITY;
  }

  get hasColour(): boolean {
    return this.isTerminal && !process.env.NO_COLOR;
  }

  paint(style: Style, text: string): string {
    return this.hasColour ? styleText(style, text, { validateStream: false }) : text;
  }

  write(text: string): void {
    if (text === '') return;
    writeAboveFooter(this.stream, text);
    this.isMidLine = !text.endsWith('\n');
  }

  line(text = ''): void {
    this.write(`${text}\n`);
  }

  endLine(): void {
    if (this.isMidLine) this.line();
  }
}

export type { Output };

/** What the command was asked for. */
export const out = new Output(process.stdout);
/** All else: progress, hints and warnings. */
export const err = new Output(process.stderr);

export function printJson(value: unknown): void {
  out.line(safeJson(value, 2));
}

/** For streams, which are one value a line. */
export function printJsonLine(value: unknown): void {
  out.line(safeJson(value));
}

/** Shows a spinner, on a terminal only, until it is called with no label. Its time is counted from `since`. */
export function showStatus(label?: string, since?: number): void {
  if ((label === status?.label && since === undefined) || !err.isTerminal) return;
  clearInterval(status?.timer);
  status = label
    ? {
        label,
        since: Math.min(since ?? Date.now(), Date.now()),
        timer: setInterval(redrawFooter, FRAME_MS).unref(),
      }
    : undefined;
  setPane('status', statusLines);
}

export async function withProgress<T>(label: string, work: () => Promise<T>): Promise<T> {
  showStatus(label);
  return work().finally(() => showStatus());
}

function statusLines(): string[] {
  if (!status) return [];
  const elapsed = Date.now() - status.since;
  const frame = FRAMES[Math.floor(elapsed / FRAME_MS) % FRAMES.length];
  const seconds = elapsed < 2000 ? '' : ` ${Math.floor(elapsed / 1000)}s`;
  const text = fit(`${frame} ${safeLine(status.label)}`, err.columns - 1 - seconds.length) + seconds;
  return [err.paint('dim', text)];
}
