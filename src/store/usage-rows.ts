// Running sums of what is spent, written in the transactions that spend it.
//
// A sum is spread over as many rows as it has had writers at once. Each writer adds to a row that nobody has locked, or
// else starts another. So no commit ever waits for one, and a sum that is written in turn stays a single row.

import { hash, randomUUID } from 'node:crypto';
import { type RawBuilder, sql as raw, type SelectQueryBuilder } from 'kysely';
import type { Actor } from '../wire/actors.js';
import { blindWrite } from './blind-writes.js';
import type { Sql } from './database.js';
import type { LimitSpendRow, Schema, UsageCounts, UsageRow } from './schema.js';
import { unlocked } from './unlocked.js';

export const USAGE_COUNTS = [
  'input_tokens',
  'output_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
  'web_search_requests',
  'unpriced_tokens',
  'microcents',
] as const satisfies (keyof UsageCounts)[];

/** All that usage is told apart by, besides its day and its model. */
export interface UsageAccount {
  workspaceId: string;
  agent?: { id: string; name: string };
  actor?: Actor;
  keyIds?: string[];
  deploymentId?: string;
}

export interface Charge {
  /** In UTC, such as 2027-01-31. */
  day: string;
  model: string;
  counts: UsageCounts;
}

export function countsOf(each: (name: keyof UsageCounts) => number): UsageCounts {
  return {
    input_tokens: each('input_tokens'),
    output_tokens: each('output_tokens'),
    cache_read_input_tokens: each('cache_read_input_tokens'),
    cache_creation_input_tokens: each('cache_creation_input_tokens'),
    web_search_requests: each('web_search_requests'),
    unpriced_tokens: each('unpriced_tokens'),
    microcents: each('microcents'),
  };
}

export function monthOf(day: string): string {
  return day.slice(0, 7);
}

/** The slot of one of `rows` that nobody has locked, or else `fresh`. */
function freeSlot<Table extends keyof Schema>(
  sql: Sql,
  rows: SelectQueryBuilder<Schema, Table, { slot: string }>,
  fresh: string,
): RawBuilder<string> {
  return raw`coalesce(${unlocked(sql, rows).limit(1)}, ${fresh})`;
}

const addToUsage = blindWrite('usage', (sql, row: UsageRow) => {
  const { workspace_id, day, bucket } = row;
  const rows = sql.selectFrom('usage').where(({ and }) => and({ workspace_id, day, bucket }));
  return sql
    .insertInto('usage')
    .values({ ...row, slot: freeSlot(sql, rows.select('slot'), row.slot) })
    .onConflict((conflict) =>
      conflict
        .columns(['workspace_id', 'day', 'bucket', 'slot'])
        .doUpdateSet((eb) =>
          Object.fromEntries(
            USAGE_COUNTS.map((name) => [name, eb(`usage.${name}`, '+', eb.ref(`excluded.${name}`))]),
          ),
        ),
    );
});

const addToLimit = blindWrite('limit_spend', (sql, row: LimitSpendRow) => {
  const { limit_id, month } = row;
  const rows = sql.selectFrom('limit_spend').where(({ and }) => and({ limit_id, month }));
  return sql
    .insertInto('limit_spend')
    .values({ ...row, slot: freeSlot(sql, rows.select('slot'), row.slot) })
    .onConflict((conflict) =>
      conflict.columns(['limit_id', 'month', 'slot']).doUpdateSet((eb) => ({
        microcents: eb('limit_spend.microcents', '+', eb.ref('excluded.microcents')),
      })),
    );
});

/** Call it within a write. The charge also counts towards each of `limits`. */
export async function addCharge(
  sql: Sql,
  { workspaceId: workspace_id, agent, actor, keyIds = [], deploymentId }: UsageAccount,
  { day, model, counts }: Charge,
  limits: readonly { id: string }[] = [],
): Promise<void> {
  const labels = {
    model: JSON.stringify(model),
    agent_id: agent?.id ?? null,
    agent_name: JSON.stringify(agent?.name ?? null),
    actor_id: actor?.id ?? null,
    actor_name: JSON.stringify(actor?.name ?? null),
    key_ids: keyIds.join(' '),
    deployment_id: deploymentId ?? null,
  };
  const bucket = hash('sha256', JSON.stringify(labels), 'base64url').slice(0, 22);
  await addToUsage(sql, { workspace_id, day, bucket, slot: randomUUID(), ...labels, ...counts });
  for (const { id } of limits)
    await addLimitSpend(sql, {
      workspace_id,
      limit_id: id,
      month: monthOf(day),
      microcents: counts.microcents,
    });
}

export async function addLimitSpend(sql: Sql, spend: Omit<LimitSpendRow, 'slot'>): Promise<void> {
  await addToLimit(sql, { slot: randomUUID(), ...spend });
}
