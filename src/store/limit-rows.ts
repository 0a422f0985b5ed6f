// Monthly limits, each with what has been spent against it.

import { MICROCENTS, money, type SpendLimit } from '../wire/spend-limits.js';
import { now } from '../wire/time.js';
import type { Sql } from './database.js';
import { prepared } from './prepared.js';
import { fromJson, type SpendLimitRow } from './schema.js';
import { type Charge, monthOf, type UsageAccount } from './usage-rows.js';

export interface LimitStanding extends SpendLimitRow {
  /** In microcents. */
  spent: number;
}

const isPerson = (id: string): boolean => id.startsWith('user_');

/** That of its holder. A person can have a limit in each workspace, so theirs also names that. */
export function limitIdOf(workspaceId: string, holderId: string): string {
  return isPerson(holderId) ? `${holderId}.${workspaceId}` : holderId;
}

export function holderIdOf(limitId: string): string {
  return limitId.replace(/\..*/, '');
}

export function limitsIn(sql: Sql, month: string) {
  return sql
    .selectFrom('spend_limits')
    .selectAll()
    .select(({ selectFrom }) =>
      selectFrom('limit_spend')
        .select(({ fn, lit }) => fn.coalesce(fn.sum<number>('microcents'), lit(0)).as('spent'))
        .whereRef('limit_id', '=', 'spend_limits.id')
        .where('month', '=', month)
        .$asScalar()
        .as('spent'),
    )
    .orderBy('id');
}

const limitsById = prepared(
  (sql, ...rows: [{ id: string; month: string }, ...{ id: string; month: string }[]]) =>
    limitsIn(sql, rows[0].month).where(
      'id',
      'in',
      rows.map(({ id }) => id),
    ),
);

/** The workspace's, the keys' and their owners', as they stand in this month. */
export function limitsOn(sql: Sql, { workspaceId, keyIds = [] }: UsageAccount): Promise<LimitStanding[]> {
  const month = monthOf(now());
  return limitsById(
    sql,
    ...[workspaceId, ...keyIds].map((id) => ({ id: limitIdOf(workspaceId, id), month })),
  );
}

export function toLimit({ id, workspace_id, name, cents, spent }: LimitStanding): SpendLimit {
  return {
    scope: id === workspace_id ? 'workspace' : isPerson(id) ? 'user' : 'api_key',
    id: holderIdOf(id),
    name: fromJson(name),
    max_list_cost: money(cents),
    is_reached: spent >= cents * MICROCENTS,
  };
}

/** One that is reached once `charges` are added, or else any. */
export function foremostOf(standings: LimitStanding[], charges: Charge[] = []): SpendLimit | undefined {
  const more = charges.reduce((sum, { counts }) => sum + counts.microcents, 0);
  const limits = standings.map((standing) => toLimit({ ...standing, spent: standing.spent + more }));
  return limits.find(({ is_reached }) => is_reached) ?? limits[0];
}
