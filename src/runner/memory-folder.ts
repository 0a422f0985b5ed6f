import { isUtf8 } from 'node:buffer';
import * as fs from 'node:fs';
import { attempt, beneath, type Place, readFileAt } from './files/places.js';
import { isUnfit, type Listing, parentOf, scanMemory, sha256 } from './memory-scan.js';
import type { MemoryBatch, MemoryChange, Requests } from './protocol.js';

const BATCH = { changes: 200, characters: 2 * 1024 * 1024, unfit: 100 };
const PARTIAL = '/.cuttle-partial';

/**
 * The runner's half of a writable memory store. It never overwrites a change that the server has not taken.
 * What code in the sandbox keeps it from doing is tried again at the next call.
 */
class MemoryFolder {
  /** The hash that each file had when it last came from the store, or went to it. */
  private readonly base = new Map<string, string>();
  private listing: Listing | undefined;
  private batches = 0;
  /** Given again until it is confirmed, so that a server that crashed knows it by its number. */
  private pending: MemoryBatch | undefined;
  /** What the store refused after the latest call. It is offered again after the next. */
  private refused = { callId: '', paths: new Set<string>() };

  constructor(private readonly folder: string) {}

  /** Deletions come first, since they make room. */
  changes({ callId }: Requests['memoryChanges']): MemoryBatch {
    if (this.pending) return { ...this.pending, more: true };
    if (this.refused.callId !== callId) this.refused = { callId, paths: new Set() };
    const listing = this.scan();
    const paths = [...this.base.keys()].filter((path) => !listing.files.has(path) && !isUnfit(listing, path));
    for (const [path, file] of listing.files)
      if (file.sha256 !== this.base.get(path) && !this.refused.paths.has(path)) paths.push(path);

    const changes: MemoryChange[] = [];
    let characters = 0;
    for (const path of paths) {
      if (changes.length >= BATCH.changes || characters >= BATCH.characters) break;
      const content = listing.files.has(path) ? this.read(path) : null;
      if (content !== undefined) changes.push({ path, content, base: this.base.get(path) ?? null });
      characters += content?.length ?? 0;
    }
    const unfit = [...listing.unfit].slice(0, BATCH.unfit);
    const batch = { number: ++this.batches, changes, unfit, more: changes.length < paths.length };
    if (changes.length > 0) this.pending = batch;
    return batch;
  }

  confirm({ number, refused }: Requests['memoryConfirm']): void {
    if (this.pending?.number !== number) return;
    for (const { path, content } of this.pending.changes) {
      if (content === null) this.base.delete(path);
      else if (refused.includes(path)) this.refused.paths.add(path);
      else this.base.set(path, sha256(content));
    }
    this.pending = undefined;
  }

  /** Removes what the store no longer has, and gives the paths at which it has something else. */
  compare({ hashes }: Requests['memoryCompare']): string[] {
    const [stored, listing] = [new Map(hashes), this.scan()];
    for (const path of this.base.keys())
      if (!stored.has(path) && this.isUntouched(listing, path)) attempt(() => this.remove(path));
    const paths = new Set([...stored.keys(), ...this.base.keys()]);
    return [...paths].filter((path) => stored.get(path) !== this.base.get(path));
  }

  /** Gives how many it wrote. */
  write({ files }: Requests['memoryWrite']): number {
    const paths = files.map(([path]) => path);
    const listing = scanMemory(this.folder, this.listing, paths);
    const put = ([path, text]: [string, string]): boolean | undefined =>
      this.isUntouched(listing, path) && attempt(() => this.put(path, text));
    return files.filter(put).length;
  }

  private scan(): Listing {
    this.listing = scanMemory(this.folder, this.listing);
    return this.listing;
  }

  private isUntouched(listing: Listing, path: string): boolean {
    const isPending = this.pending?.changes.some((change) => change.path === path);
    return !isPending && !isUnfit(listing, path) && listing.files.get(path)?.sha256 === this.base.get(path);
  }

  private read(path: string): string | undefined {
    const bytes = attempt(() => beneath(this.folder, path, readFileAt));
    return bytes && isUtf8(bytes) ? bytes.toString() : undefined;
  }

  private put(path: string, text: string): true {
    const partial = this.folder + PARTIAL;
    const replace = ({ handle }: Place): void => {
      if (!this.base.has(path)) attempt(() => fs.rmdirSync(handle));
      fs.renameSync(partial, handle);
    };
    try {
      fs.writeFileSync(partial, text, { flag: 'wx' });
      beneath(this.folder, path, replace, { makesFolders: true });
    } finally {
      fs.rmSync(partial, { force: true });
    }
    this.base.set(path, sha256(text));
    return true;
  }

  /** Folders that are left empty go too. */
  private remove(path: string): void {
    beneath(this.folder, path, ({ handle }) => fs.unlinkSync(handle));
    this.base.delete(path);
    for (let parent = parentOf(path); parent !== ''; parent = parentOf(parent))
      beneath(this.folder, parent, ({ handle }) => fs.rmdirSync(handle));
  }
}

const folders = new Map<string, MemoryFolder>();

export function memoryAt({ folder }: { folder: string }): MemoryFolder {
  const memory = folders.get(folder) ?? new MemoryFolder(folder);
  folders.set(folder, memory);
  return memory;
}
