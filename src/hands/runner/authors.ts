import { existsSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { Note } from './notes.js';
import { MEMORY_DIR, WORKSPACE } from './protocol.js';

const MAX_FILES = 5000;

/** For each author of a change that a file still has, those who have seen it. */
type Changes = Record<string, string[]>;

/**
 * Who has changed which file with `write` or `edit`, and who has read it since. It keeps one thread from writing over
 * another's work unawares. A memory store merges such changes by itself.
 */
export class Authors {
  private readonly note = new Note<[path: string, Changes][]>('authors');
  private files: Map<string, Changes> | undefined;
  /** While a hand has only ever had one thread, none of this is worth saving. */
  isShared = false;

  read(who: string, given: unknown): void {
    for (const seenBy of Object.values(this.all.get(pathOf(given)) ?? {}))
      if (!seenBy.includes(who)) seenBy.push(who);
  }

  hasUnseenChange(who: string, given: unknown): boolean {
    const path = pathOf(given);
    return (
      Object.values(this.all.get(path) ?? {}).some((seenBy) => !seenBy.includes(who)) && existsSync(path)
    );
  }

  changed(who: string, given: unknown, how: 'write' | 'edit'): void {
    const [path, { all }] = [pathOf(given), this];
    if (path.startsWith(`${MEMORY_DIR}/`)) return;
    const others = how === 'edit' ? all.get(path) : undefined;
    all.delete(path);
    all.set(path, { ...others, [who]: [who] });
    if (all.size > MAX_FILES) all.delete(all.keys().next().value ?? '');
  }

  save(): void {
    if (this.isShared && this.files?.size) this.note.write([...this.files]);
  }

  private get all(): Map<string, Changes> {
    if (this.files) return this.files;
    try {
      this.files = new Map(this.note.read());
    } catch {
      this.files = new Map();
    }
    this.isShared ||= this.files.size > 0;
    return this.files;
  }
}

function pathOf(given: unknown): string {
  const path = resolve(WORKSPACE, String(given));
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}
