// From a changed file to a change of its store, which loses nobody else's.

import { posix } from 'node:path';
import { memoryTextOf } from '../../catalog/memory/rows.js';
import { type MemoryWriter, sha256 } from '../../catalog/memory/writer.js';
import { MAX_MEMORY_BYTES, type MemoryChange } from '../../runner/protocol.js';
import type { Sql } from '../../store/database.js';
import { fromJson, type MemoryRow } from '../../store/schema.js';
import { memoryCreate } from '../../wire/memory.js';
import { parse } from '../../wire/parse.js';
import { builtOn, merge } from './merge.js';
import type { Readings } from './readings.js';

/** Merging holds up the server, so past this many in one transaction a conflict gets a copy. */
const MAX_MERGES = 20;
const CHANGED = 'was changed by someone else since you last read it';

export interface ChangeAuthor {
  /** The file of an `edit` call, which by its nature starts from what is on disk. */
  edited?: string;
  /** Set if a job or another thread may have made the change. */
  isGuess?: boolean;
}

export class Reconciler {
  private merges = 0;

  constructor(
    private readonly sql: Sql,
    private readonly writer: MemoryWriter,
    private readonly readings: Readings,
    private readonly folder: string,
    private readonly author: ChangeAuthor,
  ) {}

  /** Gives what the agent should be told about the file, if anything. Throws the store's refusal. */
  async apply({ path, base, content }: MemoryChange): Promise<string | undefined> {
    const { writer } = this;
    const current = await writer.at(path);
    if (content === null) return current && this.remove(current, base);
    parse(memoryCreate, { path, content });
    if (!current) {
      await this.wrote(await writer.create(path, content));
      return base === null ? undefined : 'had been deleted by someone else. Your change brought it back';
    }
    if (current.sha256 === sha256(content)) return void (await this.wrote(current));

    const known = await this.knownText(current);
    const onDisk = base === null ? undefined : await this.textWithHash(current, base);
    const startsFromDisk =
      onDisk !== undefined &&
      (this.author.edited === this.folder + path || builtOn(content, known ?? '', onDisk));
    const ancestor = startsFromDisk ? onDisk : known;
    const theirs = await writer.read(current);
    if (ancestor !== theirs) return this.keepBoth(current, content, ancestor, theirs);
    const written = await writer.update(current, path, content);
    if (known === theirs) await this.wrote(written);
    return undefined;
  }

  private async remove(current: MemoryRow, base: string | null): Promise<string | undefined> {
    // Or else a rename, whose second half is refused, would delete it.
    if (this.writer.store.archived_at !== null) return 'has been put back, since its store is archived';
    if (current.sha256 !== base || (await this.knownText(current)) !== (await this.writer.read(current)))
      return `${CHANGED}, so it has been put back. Read it before you delete it`;
    await this.writer.delete(current);
    return undefined;
  }

  private async keepBoth(
    current: MemoryRow,
    ours: string,
    ancestor: string | undefined,
    theirs: string,
  ): Promise<string> {
    const merged =
      ancestor !== undefined && ++this.merges <= MAX_MERGES ? merge(ours, ancestor, theirs) : undefined;
    if (merged !== undefined && Buffer.byteLength(merged) <= MAX_MEMORY_BYTES) {
      await this.writer.update(current, current.path, merged);
      return `${CHANGED}. It now holds both changes: read it before you change it again`;
    }
    const { dir, name, ext } = posix.parse(current.path);
    const path = posix.join(dir, `${name}.conflict-${sha256(ours).slice(0, 8)}${ext}`);
    parse(memoryCreate, { path, content: ours });
    if ((await this.writer.at(path))?.sha256 !== sha256(ours))
      await this.wrote(await this.writer.create(path, ours));
    return `${CHANGED}. It keeps their text, and yours is in ${this.folder}${path}. Read both, combine them, and delete that copy`;
  }

  /** A thread knows what it wrote. */
  private async wrote(memory: MemoryRow): Promise<void> {
    if (!this.author.isGuess) await this.readings.record(memory);
  }

  private async knownText(memory: MemoryRow): Promise<string | undefined> {
    const id = await this.readings.knownVersion(memory);
    return id === undefined ? undefined : memoryTextOf(this.sql, id);
  }

  private async textWithHash({ store_id }: MemoryRow, hash: string): Promise<string | undefined> {
    const versions = this.sql
      .selectFrom('memory_versions')
      .select('content')
      .where('store_id', '=', store_id);
    const row = await versions.where('sha256', '=', hash).limit(1).executeTakeFirst();
    return row?.content ? fromJson<string>(row.content) : undefined;
  }
}
