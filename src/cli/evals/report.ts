// An eval's report, for people to read on a terminal or in a log.

import type { CaseReport, Tally, VariantReport } from '../../wire/eval-report.js';
import type { Eval, EvalRun } from '../../wire/evals.js';
import { totalTokens } from '../../wire/tokens.js';
import { count, duration, wrap } from '../client/format.js';
import { type Column, printAligned } from '../client/table.js';
import { out } from '../client/terminal.js';
import { safeLine } from '../safe-text.js';
import { costOf } from '../usage/usage.js';

const MOST_REASONS = 5;

export const STATUSES: Record<Eval['status'], string> = {
  running: 'running',
  completed: 'completed',
  budget_reached: 'out of budget',
  canceled: 'canceled',
};

const percent = (share: number): number => Math.round(share * 100);
const passesOf = ({ passed, failed }: Tally): string => `${passed}/${passed + failed}`;

const VARIANT_COLUMNS: Column<VariantReport>[] = [
  { title: 'variant', text: ({ name }) => name, shrinks: true },
  { title: 'passed', text: passesOf },
  {
    title: 'rate',
    text: ({ pass_rate, interval }) =>
      pass_rate === null || !interval ? '-' : `${percent(pass_rate)}% (${interval.map(percent).join('-')})`,
    style: () => 'bold',
  },
  {
    title: 'unjudged',
    text: ({ unjudged }) => String(unjudged),
    style: ({ unjudged }) => (unjudged > 0 ? 'yellow' : undefined),
  },
  { title: 'cost', text: ({ usage }) => costOf(usage) },
  { title: 'tokens', text: ({ usage }) => totalTokens(usage).toLocaleString('en-US') },
  { title: 'steps', text: ({ steps }) => steps.toLocaleString('en-US') },
  { title: 'time', text: ({ seconds }) => duration(seconds * 1000) },
];

export function printReport(result: Eval, unjudged: EvalRun[]): void {
  const { id, name, status, variants, comparisons } = result;
  say(`${name ?? id}: ${STATUSES[status]}. ${progressOf(result)}`);
  out.line();
  printAligned(VARIANT_COLUMNS, variants);
  say('A rate is of the judged runs, with its 95% interval. The rest are totals.');
  if (comparisons.length > 0) out.line();
  for (const { summary } of comparisons) say(summary);
  printCases(result);
  printReasons(unjudged);
  out.line();
  out.line(safeLine(`List the runs: cuttle evals runs ${id} --verbose`));
  out.line('Open one: cuttle sessions show SESSION');
}

export function progressOf({ progress, variants, usage }: Eval): string {
  const verdicts = (['passed', 'failed', 'unjudged'] as const).map(
    (verdict) => `${variants.reduce((sum, variant) => sum + variant[verdict], 0)} ${verdict}`,
  );
  const cost = usage.known_cost_microcents > 0 ? ` · cost ${costOf(usage)}` : '';
  return `${progress.ended}/${count(progress.total, 'run')}: ${verdicts.join(', ')}${cost}`;
}

/** One variant differs from none, so its failures are what there is to look at. */
function printCases({ cases, variants }: Eval): void {
  const isAlone = variants.length === 1;
  const rows = cases.filter((each) =>
    isAlone ? each.variants.some(({ failed }) => failed > 0) : each.differs,
  );
  if (rows.length === 0) return;
  out.line();
  say(
    isAlone ? 'Passes in the cases that had a failure:' : 'Passes in the cases on which the variants differ:',
  );
  const tallies = variants.map(
    ({ name }, index): Column<CaseReport> => ({
      title: name,
      isName: true,
      shrinks: true,
      text: (row) => (row.variants[index] ? passesOf(row.variants[index]) : ''),
    }),
  );
  printAligned([{ title: 'case', text: ({ name }) => name, shrinks: true }, ...tallies], rows);
}

function printReasons(unjudged: EvalRun[]): void {
  if (unjudged.length === 0) return;
  const byReason = new Map<string | null, EvalRun[]>(unjudged.map(({ reason }) => [reason, []]));
  for (const run of unjudged) byReason.get(run.reason)?.push(run);
  const groups = [...byReason].sort(([, a], [, b]) => b.length - a.length);
  out.line();
  say('Why runs could not be judged:');
  for (const [reason, runs] of groups.slice(0, MOST_REASONS)) {
    const session = runs.find(({ session_id }) => session_id)?.session_id;
    say(`- ${count(runs.length, 'run')}: ${reason}${session ? ` See ${session}.` : ''}`);
  }
  if (groups.length > MOST_REASONS) say(`- And ${count(groups.length - MOST_REASONS, 'other reason')}.`);
}

function say(text: string): void {
  for (const line of out.isTerminal ? wrap(safeLine(text), out.columns) : [safeLine(text)]) out.line(line);
}
