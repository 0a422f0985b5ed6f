import { hash } from 'node:crypto';
import { sql as raw } from 'kysely';
import type { Sql } from '../../store/database.js';
import type { MemoryRow, MemoryVersionRow } from '../../store/schema.js';
import { invalid, notFound, quote } from '../../wire/errors.js';
import { isId, newId } from '../../wire/ids.js';
import { MAX_MEMORIES, type MemoryActor, MemoryConflict, type MemoryStore } from '../../wire/memory.js';
import { nowAfter, type Timestamp } from '../../wire/time.js';
import { unarchived } from '../resources.js';
import { lastChange, memoryTextOf } from './rows.js';
import type { MemoryStores } from './stores.js';

export interface MemoryAuthor {
  workspaceId: string;
  memoryActor: MemoryActor;
}

export function sha256(text: string): string {
  return hash('sha256', text);
}

/** Every change to a store's memories, within a transaction that has the store to itself. A refusal writes nothing. */
export class MemoryWriter {
  private constructor(
    private readonly sql: Sql,
    private readonly author: MemoryAuthor,
    readonly store: MemoryStore,
    private latest: Timestamp,
  ) {}

  static async open(
    sql: Sql,
    stores: MemoryStores,
    author: MemoryAuthor,
    storeId: string,
  ): Promise<MemoryWriter> {
    const store = await stores.get(author.workspaceId, storeId, sql);
    return new MemoryWriter(sql, author, store, (await lastChange(sql, storeId)) ?? store.created_at);
  }

  async at(path: string): Promise<MemoryRow | undefined> {
    // No path has a NUL, which PostgreSQL would refuse.
    if (path.includes('\0')) return undefined;
    return this.memories.selectAll().where('path', '=', path).executeTakeFirst();
  }

  async get(id: string): Promise<MemoryRow> {
    const memory = isId(id) && (await this.memories.selectAll().where('id', '=', id).executeTakeFirst());
    if (!memory) throw notFound('memory of this store', id);
    return memory;
  }

  /** The text of a memory as it stands, which cannot have been redacted. */
  async read({ version_id }: MemoryRow): Promise<string> {
    return (await memoryTextOf(this.sql, version_id)) ?? '';
  }

  async create(path: string, content: string): Promise<MemoryRow> {
    unarchived('memory store', this.store);
    await this.requireRoom(path);
    const id = newId('mem');
    const fields = await this.addVersion('created', id, path, content);
    const memory = { ...fields, id, created_at: fields.updated_at };
    await this.sql.insertInto('memories').values(memory).execute();
    return memory;
  }

  /** If all is already as asked, that is no change, whatever hash was `expected`. */
  async update(before: MemoryRow, path: string, content: string, expected?: string): Promise<MemoryRow> {
    unarchived('memory store', this.store);
    if (path === before.path && sha256(content) === before.sha256) return before;
    requireHash(before, expected);
    if (path !== before.path) await this.requireRoom(path, before);
    const fields = await this.addVersion('modified', before.id, path, content);
    await this.sql.updateTable('memories').set(fields).where('id', '=', before.id).execute();
    return { ...before, ...fields };
  }

  async delete(memory: MemoryRow, expected?: string): Promise<void> {
    requireHash(memory, expected);
    await this.record({ operation: 'deleted', memory_id: memory.id, path: memory.path });
    await this.sql.deleteFrom('memories').where('id', '=', memory.id).execute();
  }

  /** Paths must be able to exist side by side as files. */
  private async requireRoom(path: string, moving?: MemoryRow): Promise<void> {
    const folder = `${path}/`;
    const itselfAndAbove = [...folder.matchAll(/\//g)].map(({ index }) => folder.slice(0, index));
    // A range of paths would depend on the database's collation. Both count characters as code points.
    const isWithin = raw<boolean>`substr(path, 1, ${[...folder].length}) = ${folder}`;
    const { count, clash } = await this.memories
      .where('path', '!=', moving?.path ?? '')
      .select((row) => [
        row.fn.countAll().as('count'),
        row.fn
          .min<string | null>('path')
          .filterWhere(row('path', 'in', itselfAndAbove).or(isWithin))
          .as('clash'),
      ])
      .executeTakeFirstOrThrow();
    const other = clash && (await this.at(clash));
    if (other) throw conflictWith(other, path);
    if (!moving && Number(count) >= MAX_MEMORIES)
      throw invalid('The memory store is full: it holds 2,000 memories. Delete one first.');
  }

  /** Gives the fields of the memory as of that version. */
  private async addVersion(
    operation: 'created' | 'modified',
    memory_id: string,
    path: string,
    text: string,
  ): Promise<Omit<MemoryRow, 'id' | 'created_at'>> {
    const file = { path, sha256: sha256(text), size: Buffer.byteLength(text) };
    const version_id = await this.record({ ...file, operation, memory_id, content: JSON.stringify(text) });
    return { ...file, ...this.owner, version_id, updated_at: this.latest };
  }

  /** A store's versions are in the order of their commits, whichever node's clock is ahead. */
  private async record(
    version: Pick<MemoryVersionRow, 'operation' | 'memory_id'> & Partial<MemoryVersionRow>,
  ): Promise<string> {
    const { memoryActor: actor } = this.author;
    const id = newId('memver');
    const by =
      actor.type === 'api_actor' ? { api_key_id: actor.api_key_id } : { session_id: actor.session_id };
    this.latest = nowAfter(this.latest);
    await this.sql
      .insertInto('memory_versions')
      .values({ ...version, ...this.owner, ...by, id, created_at: this.latest })
      .execute();
    return id;
  }

  private get memories() {
    return this.sql.selectFrom('memories').where('store_id', '=', this.store.id);
  }

  private get owner(): Pick<MemoryRow, 'workspace_id' | 'store_id'> {
    return { workspace_id: this.author.workspaceId, store_id: this.store.id };
  }
}

function conflictWith(other: MemoryRow, path: string): MemoryConflict {
  const problem = other.path === path ? 'Is taken by' : 'Would be a folder of, or lie within,';
  return new MemoryConflict(`path: ${problem} the memory ${other.id}, at ${quote(other.path)}.`, {
    type: 'memory_path_conflict_error',
    conflicting_memory_id: other.id,
    conflicting_path: other.path,
  });
}

function requireHash(memory: MemoryRow, expected: string | undefined): void {
  if (expected === undefined || expected === memory.sha256) return;
  throw new MemoryConflict(`The memory ${memory.id} has changed. Retrieve it, and try again with its hash.`, {
    type: 'memory_precondition_failed_error',
  });
}
