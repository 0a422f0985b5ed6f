// Usage as clients are told it.

import type { UsageCounts } from '../../store/schema.js';
import { countsOf } from '../../store/usage-rows.js';
import { MICROCENTS, money } from '../../wire/spend-limits.js';
import type { UsageAmounts } from '../../wire/usage.js';

export function amountsOf({ microcents, ...counts }: UsageCounts): UsageAmounts {
  const list_cost = counts.unpriced_tokens > 0 ? null : money(microcents / MICROCENTS);
  return { ...counts, list_cost, known_cost_microcents: microcents };
}

/** Costs are added exactly, and rounded once. */
export function sumOf(usages: UsageAmounts[]): UsageAmounts {
  const counts = countsOf((name) =>
    usages.reduce((total, usage) => total + usage[name === 'microcents' ? 'known_cost_microcents' : name], 0),
  );
  return amountsOf(counts);
}
