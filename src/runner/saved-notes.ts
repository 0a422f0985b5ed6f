// What the runner must remember beyond its sandbox. It is kept in the home folder, so every checkpoint, fork and export has it.

import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { HOME } from './protocol.js';

const FOLDER = `${HOME}/.cuttle`;

/** All are read before the first call runs, and written again if a command deletes them. So none is lost by a clean-up. */
export class SavedNotes {
  /** By file name. */
  private readonly texts = new Map<string, string>();
  private readonly unwritten = new Set<string>();

  constructor() {
    removeLink();
    for (const entry of attempt(() => readdirSync(FOLDER, { withFileTypes: true })) ?? []) {
      if (!entry.name.endsWith('.json')) continue;
      const text = entry.isFile() ? attempt(() => readFileSync(`${FOLDER}/${entry.name}`, 'utf8')) : '';
      this.texts.set(entry.name, text ?? '');
    }
  }

  /** Throws if it is there and cannot be read. Only the agent's own code could have spoilt it. */
  get<Value>(name: string): Value | undefined {
    const text = this.texts.get(`${name}.json`);
    return text === undefined ? undefined : JSON.parse(text);
  }

  /** With no value, there is no file. */
  set(name: string, value: unknown): void {
    const [file, text] = [`${name}.json`, JSON.stringify(value)];
    if (text === this.texts.get(file)) return;
    if (value === undefined) this.texts.delete(file);
    else this.texts.set(file, text);
    this.unwritten.add(file);
  }

  write(): void {
    removeLink();
    for (const file of this.texts.keys()) if (!existsSync(`${FOLDER}/${file}`)) this.unwritten.add(file);
    for (const file of this.unwritten) {
      attempt(() => {
        const text = this.texts.get(file);
        rmSync(`${FOLDER}/${file}`, { force: true, recursive: true });
        if (text !== undefined) {
          mkdirSync(FOLDER, { recursive: true });
          writeFileSync(`${FOLDER}/${file}`, text, { mode: 0o600 });
        }
        this.unwritten.delete(file);
      });
    }
  }
}

/** In the folder's place, a link would lead the runner to where the agent cannot go, and the notes out of the checkpoint. */
function removeLink(): void {
  attempt(() => lstatSync(FOLDER, { throwIfNoEntry: false })?.isSymbolicLink() && unlinkSync(FOLDER));
}

/** An agent can lock or spoil its own home. That must not keep its files from being saved. */
function attempt<Result>(step: () => Result): Result | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}
