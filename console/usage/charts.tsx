import type { ReactNode } from 'react';
import { MICROCENTS } from '../../src/wire/spend-limits.js';
import { totalTokens } from '../../src/wire/tokens.js';
import type { UsageAmounts, UsageReport } from '../../src/wire/usage.js';
import { cost, count } from '../format.js';

export const MEASURES = {
  Cost: { amountOf: (used: UsageAmounts): number => used.known_cost_microcents / MICROCENTS, format: cost },
  Tokens: { amountOf: totalTokens, format: count },
};

export type Measure = keyof typeof MEASURES;

export function costOf(used: UsageAmounts): string {
  const cents = MEASURES.Cost.amountOf(used);
  if (used.list_cost) return cost(cents);
  return cents < 0.5 ? 'Unknown' : `${cost(cents)} + unknown`;
}

const percent = (share: number): string => `${Math.min(share || 0, 1) * 100}%`;

export function Bar({ share }: { share: number }): ReactNode {
  return (
    <div className="usage-bar" role="img" aria-label={`${Math.round((share || 0) * 100)}%`}>
      <div style={{ width: percent(share) }} />
    </div>
  );
}

/** A column for each day of a report that covers one whole month. */
export function DayChart({ report, measure }: { report: UsageReport; measure: Measure }): ReactNode {
  const { amountOf, format } = MEASURES[measure];
  const amounts = new Map(report.data.map((row) => [row.id, amountOf(row)]));
  const highest = Math.max(...amounts.values());
  const days = Array.from({ length: Number(report.to.slice(8)) }, (_, index) => index + 1);
  return (
    <figure className="usage-days" aria-label={`${measure} by day`}>
      <figcaption className="muted">{format(highest)}</figcaption>
      <div>
        {days.map((day) => {
          const date = report.to.slice(0, 8) + String(day).padStart(2, '0');
          const amount = amounts.get(date) ?? 0;
          const label = `${date}: ${format(amount)}`;
          return (
            <div key={day} role="img" aria-label={label} title={label} data-day={day % 2 === 1 ? day : ''}>
              <div style={{ height: percent(amount / highest) }} />
            </div>
          );
        })}
      </div>
    </figure>
  );
}
