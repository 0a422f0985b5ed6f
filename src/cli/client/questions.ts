// A single question to the person at the terminal.

import { createInterface } from 'node:readline';
import { EXIT, Failure } from '../exit.js';
import { err } from './terminal.js';

export function canAsk(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Lines that are pasted together are all taken, so that none is left for the shell to run. */
export function askLine(prompt: string, { isSecret = false } = {}): Promise<string> {
  const output = isSecret ? undefined : process.stderr;
  const editor = createInterface({ input: process.stdin, output, prompt, terminal: true, historySize: 0 });
  if (isSecret) err.write(prompt);
  else editor.prompt();
  const lines: string[] = [];
  return new Promise((resolve, reject) => {
    editor.on('line', (line) => {
      lines.push(line);
      setImmediate(() => editor.close());
    });
    editor.once('close', () => {
      if (isSecret || lines.length === 0) err.line();
      if (lines.length > 0) resolve([...lines, editor.line].join('\n').replace(/\n+$/, ''));
      else reject(new Failure('Nothing was changed.', EXIT.interrupted));
    });
  });
}
