// What the runner must remember beyond its sandbox. It is kept in the home folder, so every checkpoint, fork and export has it.

import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { HOME } from './protocol.js';

const FOLDER = `${HOME}/.cuttle`;

export class Note<Value> {
  private readonly path: string;
  /** What the file holds, as far as the runner knows. */
  private written: string | undefined;

  constructor(name: string) {
    this.path = `${FOLDER}/${name}.json`;
  }

  /** Throws if it is there and cannot be read. Only the agent's own code could have spoilt it. */
  read(): Value | undefined {
    if (!existsSync(this.path)) return undefined;
    this.written = readFileSync(this.path, 'utf8');
    return JSON.parse(this.written);
  }

  /** A note that a command has deleted is written again. With no value, there is no file. */
  write(value: Value | undefined): void {
    const text = JSON.stringify(value);
    if (text === this.written && (text === undefined || existsSync(this.path))) return;
    this.written = undefined;
    try {
      rmSync(this.path, { force: true, recursive: true });
      if (text === undefined) return;
      mkdirSync(FOLDER, { recursive: true });
      writeFileSync(this.path, text, { mode: 0o600 });
      this.written = text;
    } catch {
      // The agent has locked its own home. That must not keep its files from being saved.
    }
  }
}
