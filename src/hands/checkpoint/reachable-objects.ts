import { pace } from '../../base/time-slices.js';
import { inBatches } from '../../store/batches.js';
import { eachObject, type ObjectSource } from './objects.js';
import { eachPage, shownPath } from './trees.js';

/** The objects that some checkpoints hold. It keeps a hash for each, and no listing. */
export class ReachableObjects {
  readonly chunks = new Set<string>();
  /** Each comes after those that it names. They are apart from the chunks, since a file may hold the very bytes of one. */
  readonly pages = new Set<string>();
  /** The pages that could not be read and, after `verify`, the chunks too. */
  readonly damaged = new Set<string>();
  private readonly losses = new Map<string, string[]>();

  private constructor(private readonly source: ObjectSource) {}

  static async of(source: ObjectSource, checkpoints: { root: string | null }[]): Promise<ReachableObjects> {
    const reach = new ReachableObjects(source);
    await reach.add(new Set(checkpoints.flatMap(({ root }) => root ?? [])));
    return reach;
  }

  /** Reads every chunk. */
  async verify(): Promise<this> {
    for await (const [hash, bytes] of eachObject(this.source, [...this.chunks]))
      if (!bytes) this.damaged.add(hash);
    return this;
  }

  /** What one of the checkpoints has lost, named for a message. */
  async lostFrom(root: string | null): Promise<string[]> {
    return root === null || this.damaged.size === 0 ? [] : (await this.lostUnder(root)).map(shownPath);
  }

  private async add(pages: Set<string>): Promise<void> {
    for (const batch of inBatches([...pages])) {
      const unseen = batch.filter((hash) => !this.pages.has(hash));
      const below = new Set<string>();
      for await (const [hash, page] of eachPage(this.source, unseen)) {
        if (!page) this.damaged.add(hash);
        for (const [, part] of page?.parts ?? []) below.add(part);
        for (const entries of inBatches(page?.entries ?? [])) {
          for (const [, entry] of entries) {
            if (entry.type === 'folder' && entry.tree !== null) below.add(entry.tree);
            if (entry.type === 'file') for (const chunk of entry.chunks) if (chunk) this.chunks.add(chunk);
          }
          await pace();
        }
      }
      await this.add(below);
      for (const hash of unseen) this.pages.add(hash);
    }
  }

  private async lostUnder(hash: string): Promise<string[]> {
    const known = this.losses.get(hash);
    if (known) return known;
    const lost = new Set<string>();
    for await (const [, page] of eachPage(this.source, [hash])) {
      if (!page) lost.add('');
      for (const [, part] of page?.parts ?? []) for (const path of await this.lostUnder(part)) lost.add(path);
      for (const [name, entry] of page?.entries ?? []) {
        if (entry.type === 'file' && entry.chunks.some((chunk) => chunk && this.damaged.has(chunk)))
          lost.add(name);
        if (entry.type === 'folder' && entry.tree !== null)
          for (const path of await this.lostUnder(entry.tree)) lost.add(`${name}/${path}`);
      }
    }
    this.losses.set(hash, [...lost]);
    return [...lost];
  }
}
