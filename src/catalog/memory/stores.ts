import type { BetaManagedAgentsDeletedMemoryStore } from '@anthropic-ai/sdk/resources/beta/memory-stores/memory-stores';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import type { PageQuery } from '../../store/pages.js';
import { newId } from '../../wire/ids.js';
import type { MemoryStore, StoreCreate, StoreUpdate } from '../../wire/memory.js';
import { patchMetadata } from '../../wire/metadata.js';
import type { Page } from '../../wire/paging.js';
import { newResource, patched, Resources, unarchived, unchanged } from '../resources.js';

/** Memory stores. Deleting one erases its memories and all their versions. */
export class MemoryStores {
  private readonly stored: Resources<MemoryStore>;

  constructor(
    database: Database,
    /** Hears of each store that has been archived or deleted. */
    private readonly removed?: (id: string) => void,
  ) {
    this.stored = new Resources(
      database,
      'memory_stores',
      'memory store',
      ({ id }, change) => change !== 'updated' && { type: `memory_store.${change}`, id, memory_store_id: id },
    );
  }

  create(caller: Caller, params: StoreCreate): Promise<MemoryStore> {
    return this.stored.insert(caller, newStore(params));
  }

  /** Creates one as part of a larger change. */
  async add(sql: Sql, workspaceId: string, params: StoreCreate): Promise<MemoryStore> {
    const store = newStore(params);
    await this.stored.add(sql, workspaceId, store);
    return store;
  }

  /** Within a write, no other writer has the store or its memories until the commit. */
  get(workspaceId: string, id: string, sql?: Sql): Promise<MemoryStore> {
    return this.stored.get(workspaceId, id, sql);
  }

  list(workspaceId: string, query: PageQuery): Promise<Page<MemoryStore>> {
    return this.stored.list(workspaceId, query);
  }

  update(caller: Caller, id: string, params: StoreUpdate): Promise<MemoryStore> {
    return this.stored.update(caller, id, (store) => ({
      ...unchanged('memory store', unarchived('memory store', store), params.precondition),
      name: params.name ?? store.name,
      description: patched(store.description, params.description, ''),
      metadata: patchMetadata(store.metadata, params.metadata),
    }));
  }

  async archive(caller: Caller, id: string): Promise<MemoryStore> {
    const store = await this.stored.archive(caller, id);
    this.removed?.(id);
    return store;
  }

  async delete(workspaceId: string, id: string): Promise<BetaManagedAgentsDeletedMemoryStore> {
    await this.stored.delete(workspaceId, id);
    this.removed?.(id);
    return { type: 'memory_store_deleted', id };
  }
}

function newStore({ name, description, metadata }: StoreCreate): MemoryStore {
  return {
    type: 'memory_store',
    ...newResource(newId('memstore')),
    name,
    description: description ?? '',
    metadata: patchMetadata({}, metadata),
  };
}
