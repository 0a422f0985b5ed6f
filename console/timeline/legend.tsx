import { type ReactNode, useMemo } from 'react';
import type { MarkKind, RequestUsage } from '../../src/wire/timeline.js';
import { duration } from '../format.js';
import { TOKEN_KINDS } from '../tokens.js';
import { contextOf } from './clusters.js';
import type { LaidSpan, Layout, MarkItem, RequestItem } from './layout.js';
import { exactCost, MARKS, share } from './words.js';

type SpanKind = LaidSpan['kind'];

/** The first three are always shown. */
const TIMES: [title: string, ...kinds: SpanKind[]][] = [
  ['Model', 'model'],
  ['Tools', 'tool'],
  ['Provisioning', 'provision', 'restore'],
  ['Checkpoints', 'checkpoint'],
  ['Client', 'approval', 'answer'],
  ['Retries', 'retry'],
  ['No harness', 'outage'],
  ['Other', 'other'],
];

const COUNTS: [kind: MarkKind, one: string, many: string][] = [
  ['crash', 'crash', 'crashes'],
  ['takeover', 'takeover', 'takeovers'],
  ['sandbox_lost', 'lost sandbox', 'lost sandboxes'],
  ['fault', 'fault', 'faults'],
  ['compaction', 'compaction', 'compactions'],
];

/** The totals of the whole session. Each count is a button that leads through its marks. */
export function Legend({ layout, onFind }: { layout: Layout; onFind(marks: MarkItem[]): void }): ReactNode {
  const totals = useMemo(() => totalsOf(layout), [layout]);
  return (
    <ul className="tl-legend" aria-label="Totals">
      {TIMES.map(([title, ...kinds], index) => {
        const millis = kinds.reduce((sum, kind) => sum + (totals.get(kind) ?? 0), 0);
        const isBound = kinds.includes('outage') && layout.outages.some(({ span }) => span.at_most);
        return (
          (index < 3 || millis > 0) && (
            <Entry
              key={title}
              swatch={kinds[0]}
              title={title}
              value={`${isBound ? 'at most ' : ''}${duration(millis)}`}
            />
          )
        );
      })}
      {COUNTS.map(([kind, one, many]) => {
        const marks = layout.marks.filter(({ mark }) => mark.kind === kind);
        const { icon: Icon } = MARKS[kind];
        return (
          marks.length > 0 && (
            <li key={kind}>
              <button
                type="button"
                className={`tl-count ${kind}`}
                title="Go to the next"
                onClick={() => onFind(marks)}
              >
                <Icon />
                {marks.length} {marks.length === 1 ? one : many}
              </button>
            </li>
          )
        );
      })}
    </ul>
  );
}

export function TokenLegend({ charges }: { charges: RequestItem[] }): ReactNode {
  const sum = (of: (request: RequestUsage) => number): number =>
    charges.reduce((total, { request }) => total + of(request), 0);
  const read = sum(({ cache_read }) => cache_read);
  const isUnpriced = charges.some(({ request }) => request.cost === null);
  const spent = charges.at(-1)?.spent ?? 0;
  return (
    <ul className="tl-legend" aria-label="Tokens">
      {TOKEN_KINDS.map(([kind, name]) => (
        <Entry
          key={kind}
          swatch={kind === 'output' ? undefined : kind.replace('_', '-')}
          title={name}
          value={sum((request) => request[kind]).toLocaleString('en')}
        />
      ))}
      <Entry title="Cache hits" value={share(read, sum(contextOf))} />
      <Entry
        title="Token cost"
        value={isUnpriced && spent === 0 ? 'No price' : `${exactCost(spent)}${isUnpriced ? ' or more' : ''}`}
      />
    </ul>
  );
}

function Entry({ swatch, title, value }: { swatch?: string; title: string; value: string }): ReactNode {
  return (
    <li>
      {swatch && <span className={`tl-swatch ${swatch}`} />}
      <span className="muted">{title}</span> <strong>{value}</strong>
    </li>
  );
}

/** How long a request that a crash cut off had run is not known, so it is left out. */
function totalsOf({ spans }: Layout): Map<SpanKind, number> {
  const totals = new Map<SpanKind, number>();
  for (const { span, start, end } of spans)
    if (span.kind !== 'model' || span.outcome !== 'lost')
      totals.set(span.kind, (totals.get(span.kind) ?? 0) + end - start);
  return totals;
}
