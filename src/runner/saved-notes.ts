// What the runner must remember beyond its sandbox. It is kept in the home folder, so every checkpoint, fork and export has it.

import { randomUUID } from 'node:crypto';
import { renameSync, unlinkSync, writeFileSync } from 'node:fs';
import { attempt, beneath, listFolderAt, type Place, readFileAt } from './files/places.js';
import { HOME } from './protocol.js';

const FOLDER = '.cuttle';

/** All are read before the first call runs, and written again if a command deletes them. So none is lost by a clean-up. */
export class SavedNotes {
  /** By file name. */
  private readonly texts = new Map<string, string>();
  private readonly unwritten = new Set<string>();

  constructor() {
    removeLink();
    for (const file of attempt(() => beneath(HOME, FOLDER, listFolderAt).map(String)) ?? [])
      if (file.endsWith('.json')) this.texts.set(file, atNote(file, readFileAt)?.toString() ?? '');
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
    for (const file of this.texts.keys()) if (!atNote(file, ({ stats }) => stats)) this.unwritten.add(file);
    for (const file of this.unwritten) {
      const text = this.texts.get(file);
      const replace = ({ handle, stats }: Place): void => {
        if (stats?.isDirectory()) renameSync(handle, `${handle}.${randomUUID()}`);
        else if (stats) unlinkSync(handle);
        if (text !== undefined) writeFileSync(handle, text, { mode: 0o600, flag: 'wx' });
        this.unwritten.delete(file);
      };
      atNote(file, replace, text !== undefined);
    }
  }
}

/** An agent can lock or spoil its own home. That must not keep its files from being saved. */
function atNote<Result>(
  file: string,
  use: (place: Place) => Result,
  makesFolders = false,
): Result | undefined {
  return attempt(() => beneath(HOME, `${FOLDER}/${file}`, use, { makesFolders }));
}

/** No link is followed, so one in the folder's place would keep the notes from being saved. */
function removeLink(): void {
  attempt(() => beneath(HOME, FOLDER, ({ handle, stats }) => stats?.isSymbolicLink() && unlinkSync(handle)));
}
