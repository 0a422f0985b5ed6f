// The memory stores of a session. They are attached when it is created, to its main hand.

import type { MemoryStores } from '../../catalog/memory/stores.js';
import { unarchived } from '../../catalog/resources.js';
import { MEMORY_DIR } from '../../runner/protocol.js';
import { type Recipe, traitsOf } from '../../session/held-hand.js';
import { invalid } from '../../wire/errors.js';
import type { AttachedStore } from '../../wire/memory.js';
import type { SessionCreate } from '../../wire/sessions.js';

const MAX_STORES = 8;
/** With its suffix, a slug is still short enough to name a folder. */
const MAX_SLUG = 250;

export async function attachStores(
  stores: MemoryStores,
  workspaceId: string,
  resources: SessionCreate['resources'],
): Promise<AttachedStore[]> {
  const attached: AttachedStore[] = [];
  for (const [index, resource] of (resources ?? []).entries()) {
    if (resource.type !== 'memory_store') continue;
    if (attached.length === MAX_STORES)
      throw invalid(`resources: A session may have at most ${MAX_STORES} memory stores.`);
    if (attached.some(({ memory_store_id }) => memory_store_id === resource.memory_store_id))
      throw invalid(`resources.${index}: This memory store is attached twice.`);
    const { name, description } = unarchived(
      'memory store',
      await stores.get(workspaceId, resource.memory_store_id),
    );
    attached.push({
      ...resource,
      access: resource.access ?? 'read_write',
      instructions: resource.instructions ?? null,
      name,
      description,
      mount_path: freePath(name, attached),
    });
  }
  return attached;
}

function freePath(name: string, others: AttachedStore[]): string {
  const plain = `${MEMORY_DIR}/${name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, MAX_SLUG)}`;
  let path = plain;
  for (let count = 2; others.some(({ mount_path }) => mount_path === path); count++)
    path = `${plain}-${count}`;
  return path;
}

export function checkMountable({ config, memoryStores = [] }: Recipe, hasOwnWorker: boolean): void {
  const { serverMounts, runsOn } = traitsOf({ config });
  if (memoryStores.length === 0 || serverMounts) return;
  if (!hasOwnWorker && runsOn === 'worker') return;
  throw invalid(
    "resources: Only the SDK's worker mounts memory stores in a self-hosted environment, and this one's hands are served otherwise.",
  ).because('resource not mountable');
}
