// A dream as it is stored, and as the API shows it.

import { type Resource, Resources, rowOf } from '../../catalog/resources.js';
import type { UsageTotals } from '../../session/state/usage.js';
import type { Database, Sql } from '../../store/database.js';
import { inputsOf } from '../../wire/dream-facts.js';
import type { Dream } from '../../wire/dreams.js';
import type { Payer } from '../../wire/spend-limits.js';

export interface SavedDream extends Dream, Resource {
  /** The key that asked for it. A copy's first versions are in its name. */
  key_id: string;
  payer?: Payer;
  /** The store that it writes to, once it has begun; and the versions of the input that are still to be copied there. */
  target: { store_id: string; to_copy: string[] } | null;
  /** Cleared once it has ended, and nothing of it can write to a store any more. */
  is_live: boolean;
}

export function dreamsIn(database: Database): Resources<SavedDream> {
  return new Resources(database, 'dreams', 'dream');
}

/** Stores a dream, with the columns that it is found by. */
export async function saveDream(sql: Sql, workspaceId: string, saved: SavedDream): Promise<void> {
  const row = {
    ...rowOf(workspaceId, saved),
    store_id: inputsOf(saved).storeId,
    status: saved.status,
    live: Number(saved.is_live),
  };
  await sql
    .insertInto('dreams')
    .values(row)
    .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
    .execute();
}

export function toDream({ key_id, payer, target, is_live, updated_at, ...dream }: SavedDream): Dream {
  return dream;
}

export function dreamUsage({ tokens }: UsageTotals): Dream['usage'] {
  return {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    cache_read_input_tokens: tokens.cacheRead,
    cache_creation_input_tokens: tokens.cacheWrite5m + tokens.cacheWrite1h,
  };
}
