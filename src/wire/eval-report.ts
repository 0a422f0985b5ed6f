// What the runs of an eval add up to.

import type { UsageAmounts } from './usage.js';

/** Runs that have ended. Each is in exactly one of the last three counts. */
export interface Tally {
  runs: number;
  passed: number;
  failed: number;
  unjudged: number;
}

export interface VariantReport extends Tally {
  name: string;
  /** The share of its judged runs that passed. Null if none was judged. */
  pass_rate: number | null;
  /** Where the true rate lies, with 95% confidence. */
  interval: [number, number] | null;
  /** Sums over its runs. */
  usage: UsageAmounts;
  steps: number;
  seconds: number;
}

/** A variant against the first one, on the cases for which both have a judged run. */
export interface Comparison {
  variant: string;
  baseline: string;
  cases: number;
  /** The mean over those cases of its pass rate less the baseline's. Null if there are none. */
  difference: number | null;
  /** The chance of such a gap if the two were equally good, allowing for the number of comparisons. */
  p_value: number | null;
  conclusion: 'better' | 'worse' | 'within_noise' | 'unknown';
  /** All that as a sentence. */
  summary: string;
}

export interface CaseReport {
  name: string;
  /** In the order of the eval's variants. */
  variants: (Tally & { name: string })[];
  /** Whether two variants have different pass rates on it. */
  differs: boolean;
}

export interface EvalReport {
  variants: VariantReport[];
  comparisons: Comparison[];
  cases: CaseReport[];
}
