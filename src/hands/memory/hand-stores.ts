// All that keeping a hand's folders in step asks of its stores. A worker asks the same over its link.

import { lastChange, memoriesOf, textsOf } from '../../catalog/memory/rows.js';
import type { MemoryBatch } from '../../runner/protocol.js';
import type { Database } from '../../store/database.js';
import type { MemoryRow } from '../../store/schema.js';
import type { AttachedStore } from '../../wire/memory.js';
import type { HandRecord } from '../hand.js';
import { type Knowledge, Readings, type ThreadRef } from './readings.js';
import { notesOn, type SavingCall, saveBatch } from './saves.js';

const MAX_NAME_BYTES = 255;
/** The most texts to ask for at once. */
export const MAX_TEXTS = 50;

export type ListedMemory = Pick<MemoryRow, 'version_id' | 'path' | 'sha256' | 'size' | 'updated_at'>;

export interface StoreListing {
  /** Differs whenever the memories do. */
  asOf: string;
  /** Those whose paths can be the paths of files. */
  memories: ListedMemory[];
}

export interface HandStores {
  /** Gives nothing if the store is still as it was `since`. */
  list(store: AttachedStore, since?: string): Promise<StoreListing | undefined>;
  /** By version id. */
  texts(store: AttachedStore, versionIds: string[]): Promise<Map<string, string>>;
  /** Applies a batch, unless it has been applied. Gives the paths that the store refused. */
  save(store: AttachedStore, batch: MemoryBatch, saver: SavingCall): Promise<string[]>;
  /** What came of all the batches of a call. */
  notesOn(callId: string): Promise<string[]>;
  knownTo(thread: ThreadRef): Promise<Knowledge>;
  recordRead(store: AttachedStore, versionIds: string[], thread: ThreadRef): Promise<void>;
}

export type StoresOf = (hand: HandRecord) => HandStores;

export function storesIn(database: Database, hand: HandRecord): HandStores {
  const { read } = database;
  const versionsOf = ({ memory_store_id }: AttachedStore, ids: string[]) =>
    read
      .selectFrom('memory_versions')
      .select(['memory_id as id', 'id as version_id'])
      .where('store_id', '=', memory_store_id)
      .where('id', 'in', ids)
      .execute();
  return {
    async list({ memory_store_id: id }, since) {
      const asOf = (await lastChange(read, id)) ?? 'never';
      return asOf === since
        ? undefined
        : { asOf, memories: (await memoriesOf(read, id)).flatMap(ifMountable) };
    },
    async texts(store, ids) {
      const own = ids.length > 0 ? await versionsOf(store, ids) : [];
      return textsOf(
        read,
        own.map(({ version_id }) => version_id),
      );
    },
    save: (store, batch, saver) => saveBatch(database, hand, store, batch, saver),
    notesOn: (callId) => notesOn(read, hand, callId),
    knownTo: (thread) => new Readings(read, hand, thread).knowledge(),
    async recordRead(store, ids, thread) {
      const versions = await versionsOf(store, ids);
      await database.write(async (sql) => {
        for (const version of versions) await new Readings(sql, hand, thread).record(version);
      });
    },
  };
}

function ifMountable({ version_id, path, sha256, size, updated_at }: MemoryRow): ListedMemory[] {
  const fits = path.split('/').every((name) => Buffer.byteLength(name) <= MAX_NAME_BYTES);
  return fits ? [{ version_id, path, sha256, size, updated_at }] : [];
}
