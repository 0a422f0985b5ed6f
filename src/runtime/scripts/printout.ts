import { abridged } from '../../session/event-text.js';
import type { ScriptRequest } from './script.js';

export const PRINTERS = ['log', 'info', 'warn', 'error', 'debug', 'dir', 'table'].map(
  (name) => `console.${name}`,
);

const MAX_CHARACTERS = 50_000;

/** What a script has printed with these calls, for its report. */
export function printoutOf(prints: ScriptRequest[]): string | undefined {
  if (prints.length === 0) return undefined;
  return `It printed:\n${abridged(printedBy(prints), MAX_CHARACTERS).toWellFormed()}`;
}

export function printedBy(prints: ScriptRequest[]): string {
  return prints
    .map(({ args }) => args.map((arg) => (typeof arg === 'string' ? arg : JSON.stringify(arg))).join(' '))
    .join('\n');
}
