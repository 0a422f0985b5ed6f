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

/** `hasUnfitWorkers` says that `cuttle worker`s serve the environment, and none of them mounts stores. */
export function checkMountable({ config, memoryStores = [] }: Recipe, hasUnfitWorkers: boolean): void {
  const { runsOn } = traitsOf({ config });
  if (memoryStores.length === 0 || (runsOn !== 'program' && !hasUnfitWorkers)) return;
  const reason =
    runsOn === 'program'
      ? "This environment's hand is a program's own, and has no folders."
      : "This environment's `cuttle worker` is too old, or serves an MCP server. Upgrade it, and run it without --mcp.";
  throw invalid(`resources: Memory stores cannot be mounted. ${reason}`).because('resource not mountable');
}
