// Adds up the runs of an eval, and says what they show.

import { groupBy } from '../../base/group-by.js';
import { sum } from '../../base/sum.js';
import type { CaseReport, Comparison, EvalReport, Tally, VariantReport } from '../../wire/eval-report.js';
import type { EvalRun, Verdict } from '../../wire/evals.js';
import type { SavedEval } from './rows.js';
import { corrected, intervalOf, type Pair, type Sample, tailsOf } from './statistics.js';

/** How many runs of a case, by one variant, have one status. */
type RunCount = Pick<EvalRun, 'case' | 'variant' | 'status'> & { count: number };
type VariantTotals = SavedEval['totals'][number];

const NOISE = 0.05;

/** Only runs that have ended count. The first variant is the baseline. */
export function reportOf(caseNames: string[], totals: VariantTotals[], counts: RunCount[]): EvalReport {
  const variantNames = totals.map(({ name }) => name);
  const byCase = groupBy(counts, (count) => count.case);
  const cases = caseNames.map((name) => caseReport(name, variantNames, byCase.get(name) ?? []));
  const variants = totals.map((each) => variantReport(each, counts));
  return { variants, comparisons: comparisons(variantNames, cases), cases };
}

const sampleOf = ({ passed, failed }: Tally): Sample => ({ passed, judged: passed + failed });
const rateOf = ({ passed, judged }: Sample): number => passed / judged;

function tallyOf(variant: string, counts: RunCount[]): Tally {
  const own = counts.filter((each) => each.variant === variant);
  const total = (verdict: Verdict): number =>
    sum(own.filter(({ status }) => status === verdict).map(({ count }) => count));
  const [passed, failed, unjudged] = [total('passed'), total('failed'), total('unjudged')];
  return { runs: passed + failed + unjudged, passed, failed, unjudged };
}

function caseReport(name: string, variantNames: string[], counts: RunCount[]): CaseReport {
  const variants = variantNames.map((variant) => ({ name: variant, ...tallyOf(variant, counts) }));
  const judged = variants.map(sampleOf).filter(({ judged }) => judged > 0);
  return { name, variants, differs: new Set(judged.map(rateOf)).size > 1 };
}

function variantReport({ name, ...used }: VariantTotals, counts: RunCount[]): VariantReport {
  const tally = tallyOf(name, counts);
  const sample = sampleOf(tally);
  return {
    name,
    ...tally,
    pass_rate: sample.judged > 0 ? rateOf(sample) : null,
    interval: sample.judged > 0 ? intervalOf(sample) : null,
    ...used,
  };
}

function comparisons([baseline = '', ...others]: string[], cases: CaseReport[]): Comparison[] {
  const gaps = others.map((variant, index) => ({ variant, ...gapOf(pairsOf(cases, index + 1)) }));
  const pValues = corrected(gaps.map(({ chance }) => chance));
  return gaps.map(({ variant, cases, difference }, index) => {
    const p_value = difference === null ? null : (pValues[index] ?? null);
    const found = {
      variant,
      baseline,
      cases,
      difference,
      p_value,
      conclusion: concluded(difference, p_value),
    };
    return { ...found, summary: summaryOf(found) };
  });
}

/** The cases for which both the baseline and the variant at this position have a judged run. */
function pairsOf(cases: CaseReport[], position: number): Pair[] {
  return cases.flatMap(({ variants }) => {
    const [baseline, variant] = [variants[0], variants[position]].map((tally) => tally && sampleOf(tally));
    return baseline?.judged && variant?.judged ? [{ baseline, variant }] : [];
  });
}

function gapOf(pairs: Pair[]): { cases: number; difference: number | null; chance: number } {
  if (pairs.length === 0) return { cases: 0, difference: null, chance: 1 };
  const gaps = pairs.map(({ variant, baseline }) => rateOf(variant) - rateOf(baseline));
  // Thirds that cancel must come to nothing, and not to a rounding error with a sign.
  const difference = Number((sum(gaps) / pairs.length).toFixed(12)) || 0;
  const { atLeast, atMost } = tailsOf(pairs);
  const chance = difference === 0 ? 1 : Math.min(1, 2 * (difference > 0 ? atLeast : atMost));
  return { cases: pairs.length, difference, chance };
}

function concluded(difference: number | null, pValue: number | null): Comparison['conclusion'] {
  if (difference === null || pValue === null) return 'unknown';
  if (pValue >= NOISE) return 'within_noise';
  return difference > 0 ? 'better' : 'worse';
}

function summaryOf(comparison: Omit<Comparison, 'summary'>): string {
  const { variant, baseline, cases, difference, p_value, conclusion } = comparison;
  if (difference === null || p_value === null)
    return `${variant} cannot be compared with ${baseline}, because no case has a judged run of both.`;

  const where = cases === 1 ? 'On this case' : `On these ${cases} cases`;
  if (difference === 0)
    return `${where}, ${variant} and ${baseline} pass equally often. Any difference is within the noise.`;

  const points = Number((Math.abs(difference) * 100).toPrecision(2));
  const gap = `${variant}'s pass rate is ${points} ${points === 1 ? 'point' : 'points'} ${difference > 0 ? 'above' : 'below'} ${baseline}'s`;
  const chance = p_value < 0.001 ? 'p < 0.001' : `p = ${p_value.toPrecision(2)}`;
  return conclusion === 'within_noise'
    ? `${where}, ${gap}. That is within the noise (${chance}): it could be luck.`
    : `${where}, ${gap}. That is too much to be luck (${chance}): ${variant} is ${conclusion}.`;
}
