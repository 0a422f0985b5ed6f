// How much a few passes and failures can show. Evals are small, so nothing here assumes a large sample.

import { sum } from '../../base/sum.js';

/** Runs that were judged, and how many of them passed. */
export interface Sample {
  passed: number;
  judged: number;
}

/** What two variants did with the same case. */
export interface Pair {
  variant: Sample;
  baseline: Sample;
}

const Z_95 = 1.959964;

/** Wilson's 95% interval for a pass rate. Unlike the textbook one, it has a width when no run passed, or all did. */
export function intervalOf({ passed, judged }: Sample): [number, number] {
  const squared = Z_95 ** 2;
  const centre = (passed + squared / 2) / (judged + squared);
  const reach = (Z_95 * Math.sqrt((passed * (judged - passed)) / judged + squared / 4)) / (judged + squared);
  return [passed === 0 ? 0 : centre - reach, passed === judged ? 1 : centre + reach];
}

/**
 * The chances that the variant would pass at least, and at most, as often as it did, if it were no different from the baseline.
 * The runs of each case are dealt between the two in every possible way, so a hard case is only ever compared with itself.
 */
export function tailsOf(pairs: Pair[]): { atLeast: number; atMost: number } {
  let chances = [1];
  let seen = 0;
  for (const pair of pairs) {
    const { fewest, chances: dealt } = dealings(pair);
    chances = convolve(chances, dealt);
    seen += pair.variant.passed - fewest;
  }
  return { atLeast: sum(chances.slice(seen)), atMost: sum(chances.slice(0, seen + 1)) };
}

/** Holm's correction: among many comparisons, one is likely to look good by luck. */
export function corrected(pValues: number[]): number[] {
  const ascending = [...pValues].sort((a, b) => a - b);
  const scaled = ascending.map((p, rank) => p * (pValues.length - rank));
  return pValues.map((p) => Math.min(1, Math.max(...scaled.slice(0, ascending.indexOf(p) + 1))));
}

/** The hypergeometric distribution: the chance of each number of passes that the variant could be dealt, from the fewest up. */
function dealings({ variant, baseline }: Pair): { fewest: number; chances: number[] } {
  const passes = variant.passed + baseline.passed;
  const fewest = Math.max(0, passes - baseline.judged);
  const most = Math.min(passes, variant.judged);
  const ways = Array.from(
    { length: most - fewest + 1 },
    (_, more) => choose(variant.judged, fewest + more) * choose(baseline.judged, passes - fewest - more),
  );
  const allWays = sum(ways);
  return { fewest, chances: ways.map((count) => count / allWays) };
}

function choose(from: number, taken: number): number {
  let ways = 1;
  for (let each = 1; each <= taken; each++) ways *= (from - taken + each) / each;
  return ways;
}

function convolve(first: number[], second: number[]): number[] {
  const chances = new Array<number>(first.length + second.length - 1).fill(0);
  second.forEach((b, offset) => {
    first.forEach((a, index) => {
      chances[offset + index] = (chances[offset + index] ?? 0) + a * b;
    });
  });
  return chances;
}
