// Usage as clients are told it.

import type { UsageCounts } from '../../store/schema.js';
import { countsOf } from '../../store/usage-rows.js';
import { MICROCENTS, money } from '../../wire/spend-limits.js';
import type { UsageAmounts } from '../../wire/usage.js';

export function amountsOf({ microcents, ...counts }: UsageCounts): UsageAmounts {
  const list_cost = counts.unpriced_tokens > 0 ? null : money(microcents / MICROCENTS);
  return { ...counts, list_cost, known_cost_microcents: microcents };
}

export function differenceOf(later: UsageAmounts, earlier: UsageAmounts): UsageAmounts {
  return amountsOf(countsOf((name) => countIn(later, name) - countIn(earlier, name)));
}

function countIn(usage: UsageAmounts, name: keyof UsageCounts): number {
  return usage[name === 'microcents' ? 'known_cost_microcents' : name];
}

/** Costs are added exactly, and rounded once. */
export function sumOf(usages: UsageAmounts[]): UsageAmounts {
  const counts = countsOf((name) => usages.reduce((total, usage) => total + countIn(usage, name), 0));
  return amountsOf(counts);
}
