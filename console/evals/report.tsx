import type { ReactNode } from 'react';
import type { EvalReport, VariantReport } from '../../src/wire/eval-report.js';
import { duration } from '../format.js';
import { type Column, Table } from '../ui/table.js';
import { costOf, tokensOf } from './labels.js';

const percent = new Intl.NumberFormat('en', { style: 'percent' }).format;

const COLUMNS: Column<VariantReport & { id: string }>[] = [
  { name: 'Variant', is: ['grows'], cell: ({ name }) => name },
  {
    name: 'Pass rate',
    is: ['numeric'],
    cell: ({ pass_rate }) => (pass_rate === null ? '–' : <strong>{percent(pass_rate)}</strong>),
  },
  {
    name: '95% interval',
    is: ['numeric'],
    cell: ({ interval }) => interval?.map(percent).join(' to ') ?? '–',
  },
  { name: 'Passed', is: ['numeric'], cell: ({ passed }) => passed },
  { name: 'Failed', is: ['numeric'], cell: ({ failed }) => failed },
  { name: 'Unjudged', is: ['numeric'], cell: ({ unjudged }) => unjudged },
  { name: 'Cost', is: ['numeric'], cell: ({ usage }) => costOf(usage) },
  { name: 'Tokens', is: ['numeric'], cell: ({ usage }) => tokensOf(usage) },
  { name: 'Steps', is: ['numeric'], cell: ({ steps }) => steps },
  { name: 'Time', is: ['numeric'], cell: ({ seconds }) => duration(seconds * 1000) },
];

export function Report({ report: { variants, comparisons } }: { report: EvalReport }): ReactNode {
  return (
    <>
      <Table
        label="Variants"
        columns={COLUMNS}
        rows={variants.map((each) => ({ ...each, id: each.name }))}
        empty={null}
        isWide
      />
      {comparisons.map(({ variant, summary }) => (
        <p key={variant} className="prewrap">
          {summary}
        </p>
      ))}
      <p className="muted">
        A pass rate leaves out the unjudged runs. Cost, tokens, steps and time are sums over the runs that
        have ended.
      </p>
    </>
  );
}
