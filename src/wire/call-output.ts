// A running command's output, as the stream of a whole log carries it and as clients show it.

import type { OutputPiece } from '../runner/output-tail.js';

/** A preview, which is not logged. The text is as it was printed, control characters included. */
export interface CallOutput extends OutputPiece {
  type: 'call.output';
  call_id: string;
  thread_id: string;
  /** How many characters this stream has left out just before these, if any. */
  skipped?: number;
}

/** A terminal's sequences, and one that is still arriving at the end of a line. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal escapes begin with one
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]P^_X][^\x07\x1b]*|[ -/]*[0-~]?)/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: spinners rub their last frame out with these
const BACKSPACES = /(\x08+)/;
const CONTROLS = /[^\P{Cc}\t]/gu;

/** The last `count` lines in plain text, each in its last state. The first is "…" if anything came before the rest. */
export function lastLines({ text, offset }: OutputPiece, count: number): string[] {
  const lines = text.split('\n');
  if (plainLine(lines.at(-1) ?? '') === '') lines.pop();
  const isWhole = offset === 0 && lines.length <= count;
  return isWhole ? lines.map(plainLine) : ['…', ...lines.slice(1 - count).map(plainLine)];
}

function plainLine(line: string): string {
  const lastState = line.replace(ESCAPES, '').split('\r').findLast(Boolean) ?? '';
  return lastState
    .split(BACKSPACES)
    .reduce((shown, part) => (part.startsWith('\b') ? shown.slice(0, -part.length) : shown + part), '')
    .replace(CONTROLS, '');
}
