// Monthly limits on spending. The console imports this file, so it has no schema.

import type { Actor } from './actors.js';
import type { Budget } from './sessions.js';
import { atMillis, type Timestamp } from './time.js';

/** Amounts are stored in whole millionths of a US cent, so that sums are exact. */
export const MICROCENTS = 1_000_000;

export type Money = Budget['max_list_cost'];

/** Whom work is charged to. */
export interface Payer {
  actor: Actor;
  /** The key that asked for it, the keys behind that one, and any person who owns one. The limit of each applies. */
  keyIds: string[];
}

export interface SpendLimit {
  scope: 'workspace' | 'api_key' | 'user';
  /** Those of the workspace, the key or the person. */
  id: string;
  name: string;
  max_list_cost: Money;
  is_reached: boolean;
}

export interface ListedSpendLimit extends SpendLimit {
  type: 'spend_limit';
  /** In this month. */
  spent: Money;
  resets_at: Timestamp;
}

export function money(cents: number): Money {
  return { amount: cents.toFixed(0), currency: 'USD' };
}

export function startOfNextMonth(time: Timestamp): Timestamp {
  const date = new Date(time);
  return atMillis(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1));
}

const NOUNS = { workspace: 'workspace', api_key: 'key', user: 'person' };

/** Such as: the key "ci". */
export function holderOf({ scope, name }: SpendLimit): string {
  return `the ${NOUNS[scope]} ${JSON.stringify(name)}`;
}

export function describeReached(limit: SpendLimit): string {
  const dollars = (Number(limit.max_list_cost.amount) / 100).toFixed(2);
  return (
    `The monthly limit of $${dollars} for ${holderOf(limit)} is reached. ` +
    'Work goes on when an admin of the server raises it, or when the month ends (UTC).'
  );
}
