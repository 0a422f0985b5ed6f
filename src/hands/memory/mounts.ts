import { LRUCache } from 'lru-cache';
import type { AttachedStore } from '../../wire/memory.js';
import type { Mount, MountSource } from '../mounts/mount.js';
import { type HandStores, MAX_TEXTS, type StoreListing, type StoresOf } from './hand-stores.js';

/** A writable store is only a folder here, which `MemorySync` fills. No memory's text goes into a blob. */
export function memoryMounts(storesOf: StoresOf): MountSource {
  const listings = new LRUCache<string, StoreListing>({ max: 32 });

  async function mountsOf(stores: HandStores, store: AttachedStore): Promise<Mount[]> {
    const { memory_store_id: id, mount_path, access } = store;
    if (access === 'read_write') return [{ path: mount_path, form: 'writable' }];
    const known = listings.get(id);
    const listing = (await stores.list(store, known?.asOf)) ?? known;
    listings.set(id, listing);
    const memories = listing?.memories ?? [];

    // One changed file costs one text, and a first mount few requests: each asks for twice as many as the last.
    let [texts, ahead] = [new Map<string, string>(), 1];
    const files = memories.map(
      ({ path, version_id }, index): Mount => ({
        path: mount_path + path,
        form: 'file',
        contentId: version_id,
        async *read() {
          if (!texts.has(version_id)) {
            texts = await stores.texts(
              store,
              memories.slice(index, index + ahead).map((each) => each.version_id),
            );
            ahead = Math.min(ahead * 2, MAX_TEXTS);
          }
          yield Buffer.from(texts.get(version_id) ?? '');
        },
      }),
    );
    return [{ path: mount_path, form: 'read_only' }, ...files];
  }

  return async (hand) => {
    const attached = hand.recipe.memoryStores ?? [];
    return (await Promise.all(attached.map((store) => mountsOf(storesOf(hand), store)))).flat();
  };
}
