import { memoriesOf, memoryTextOf } from '../../catalog/memory/rows.js';
import type { Sql } from '../../store/database.js';
import type { MemoryRow } from '../../store/schema.js';
import type { AttachedStore } from '../../wire/memory.js';
import type { Mount, MountSource } from '../mounts/mount.js';

const MAX_NAME_BYTES = 255;

/** Those whose paths can be the paths of files. */
export async function mountable(sql: Sql, storeId: string): Promise<MemoryRow[]> {
  const fits = (name: string): boolean => Buffer.byteLength(name) <= MAX_NAME_BYTES;
  return (await memoriesOf(sql, storeId)).filter(({ path }) => path.split('/').every(fits));
}

/** A writable store is only a folder here, which `MemorySync` fills. No memory's text goes into a blob. */
export function memoryMounts(sql: Sql): MountSource {
  const mountsOf = async ({ memory_store_id, mount_path, access }: AttachedStore): Promise<Mount[]> => {
    if (access === 'read_write') return [{ path: mount_path, form: 'writable' }];
    const files = (await mountable(sql, memory_store_id)).map(
      ({ path, version_id }): Mount => ({
        path: mount_path + path,
        form: 'file',
        contentId: version_id,
        async *read() {
          yield Buffer.from((await memoryTextOf(sql, version_id)) ?? '');
        },
      }),
    );
    return [{ path: mount_path, form: 'read_only' }, ...files];
  };
  return async ({ recipe }) => (await Promise.all((recipe.memoryStores ?? []).map(mountsOf))).flat();
}
