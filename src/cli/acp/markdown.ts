// Editors render what they are sent as Markdown. These keep others' text as it is.

import { safe, safeLine } from '../safe-text.js';

export function code(text: string): string {
  const ticks = ticksAround(text, 1);
  const space = text.includes('`') ? ' ' : '';
  return ticks + space + safeLine(text) + space + ticks;
}

export function codeBlock(text: string): string {
  return fenced(safe(text).trimEnd());
}

/** Exactly as it is, for a model to read. */
export function fenced(text: string): string {
  const fence = ticksAround(text, 3);
  return `${fence}\n${text}\n${fence}`;
}

function ticksAround(text: string, least: number): string {
  const runs: string[] = text.match(/`+/g) ?? [];
  return '`'.repeat(runs.reduce((most, { length }) => Math.max(most, length + 1), least));
}
