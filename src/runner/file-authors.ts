import { absolutePath } from './files/given-path.js';
import { asAgentSees, attempt, exists } from './files/places.js';
import { type CallRef, MEMORY_DIR } from './protocol.js';
import type { SavedNotes } from './saved-notes.js';

const MAX_FILES = 5000;

/** For each author of a change that a file still has, those who have seen it. */
type Changes = Record<string, string[]>;

/**
 * Who has changed which file with `write` or `edit`, and who has read it since. It keeps one thread from writing over
 * another's work unawares. A memory store merges such changes by itself.
 */
export class FileAuthors {
  private readonly files: Map<string, Changes>;
  /** By reader and path, the calls that had been written before the reader learnt of a change. */
  private readonly earlierCalls = new Map<string, string[]>();
  /** While a hand has only ever had one thread, none of this is worth saving. */
  isShared: boolean;

  constructor(private readonly notes: SavedNotes) {
    try {
      this.files = new Map(notes.get<[path: string, Changes][]>('authors'));
    } catch {
      this.files = new Map();
    }
    this.isShared = this.files.size > 0;
  }

  /** Gives a function that marks the file as seen, with the changes that it has at this moment. */
  reading({ caller = '', open }: CallRef, given: string): () => void {
    const path = pathOf(given);
    const unseen = this.unseen(caller, path);
    return () => {
      for (const seenBy of unseen) seenBy.push(caller);
      if (unseen.length > 0) this.earlierCalls.set(`${caller} ${path}`, open);
    };
  }

  hasUnseenChange({ caller = '', id }: CallRef, given: string): boolean {
    const path = pathOf(given);
    const isEarlier = this.earlierCalls.get(`${caller} ${path}`)?.includes(id) ?? false;
    return (isEarlier || this.unseen(caller, path).length > 0) && exists(path);
  }

  changed({ caller = '' }: CallRef, given: string, how: 'write' | 'edit'): void {
    const [path, { files }] = [pathOf(given), this];
    if (path.startsWith(`${MEMORY_DIR}/`)) return;
    const others = how === 'edit' ? files.get(path) : undefined;
    files.delete(path);
    files.set(path, { ...others, [caller]: [caller] });
    if (files.size > MAX_FILES) files.delete(files.keys().next().value ?? '');
  }

  save(): void {
    if (this.isShared && this.files.size > 0) this.notes.set('authors', [...this.files]);
  }

  private unseen(caller: string, path: string): string[][] {
    return Object.values(this.files.get(path) ?? {}).filter((seenBy) => !seenBy.includes(caller));
  }
}

function pathOf(given: string): string {
  const path = absolutePath(given);
  return attempt(() => asAgentSees(path, (place) => place.path)) ?? path;
}
