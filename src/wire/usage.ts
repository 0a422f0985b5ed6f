// Cuttle's own routes for what was spent, and for the limits on that.

import * as z from 'zod';
import type { Money } from './spend-limits.js';

const grouping = z.enum(['day', 'agent', 'model', 'actor', 'deployment']);
export type Grouping = z.output<typeof grouping>;

const day = z.iso.date('Must be a date, such as 2027-01-31');

export const spendLimitQuery = z.strictObject({ workspace_id: z.string().optional() });

export const usageQuery = spendLimitQuery.extend({
  group_by: grouping.default('day'),
  from: day.optional(),
  to: day.optional(),
});

export const spendLimitUpdate = z
  .strictObject({
    workspace_id: z.string().optional(),
    api_key_id: z.string().optional(),
    user_id: z.string().optional(),
    max_list_cost: z
      .strictObject({
        amount: z.string().regex(/^(0|[1-9]\d{0,8})$/, 'Must be whole cents, such as "2500" for $25'),
        currency: z.literal('USD'),
      })
      .nullable(),
  })
  .refine(
    ({ workspace_id, api_key_id, user_id }) =>
      ((workspace_id ?? user_id) === undefined) !== (api_key_id === undefined),
    'Give either workspace_id or api_key_id, or for a person, user_id with or without workspace_id',
  );

export type UsageQuery = z.output<typeof usageQuery>;
export type SpendLimitUpdate = z.output<typeof spendLimitUpdate>;

export interface UsageAmounts {
  input_tokens: number;
  output_tokens: number;
  cache_read_input_tokens: number;
  cache_creation_input_tokens: number;
  web_search_requests: number;
  /** Those of models that had no price. */
  unpriced_tokens: number;
  /** Null if there are such tokens. */
  list_cost: Money | null;
  /** The exact cost of all the rest, in millionths of a US cent. */
  known_cost_microcents: number;
}

export interface UsageGroup extends UsageAmounts {
  /** A date, or the id of an agent, a model, an actor or a deployment. Null for the usage that has none. */
  id: string | null;
  name: string | null;
}

export interface UsageReport {
  type: 'usage_report';
  group_by: Grouping;
  /** The first and the last day that it covers, in UTC. */
  from: string;
  to: string;
  /** Days are in order. Other groups are by cost, highest first. */
  data: UsageGroup[];
  total: UsageAmounts;
}
