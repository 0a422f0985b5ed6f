import { safe } from '../safe-text.js';
import type { out, Style } from './terminal.js';

const STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan', '\\': 'dim' };

/** A line of a diff's hunk, in its colour, and with nothing that a terminal would obey. */
export function hunkLine(output: typeof out, line: string): string {
  const style = STYLES[line.charAt(0)];
  return style ? output.paint(style, safe(line)) : safe(line);
}
