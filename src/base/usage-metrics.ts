import Counter from 'prom-client/lib/counter.js';
import type Registry from 'prom-client/lib/registry.js';

const LABELS = ['model', 'agent', 'actor', 'deployment'] as const;
const KINDS = ['input', 'output', 'cache_creation_input', 'cache_read_input'] as const;
/** Of each label. Any more are counted together, as `other`. */
const MAX_VALUES = 100;

type Label = (typeof LABELS)[number];
export type UsageLabels = Record<Label, string | undefined>;
type Spent = Record<`${(typeof KINDS)[number]}_tokens` | 'microcents', number>;

/** Tokens and cost. Each label has counters of its own, so that their numbers of values do not multiply. */
export class UsageMetrics {
  private readonly counters: { label: Label; values: Set<string>; tokens: Counter; cents: Counter }[];

  constructor(registry: Registry) {
    const counter = (name: string, help: string, labelNames: string[]): Counter =>
      new Counter({ name: `cuttle_${name}_total`, help, labelNames, registers: [registry] });
    this.counters = LABELS.map((label) => ({
      label,
      values: new Set(),
      tokens: counter(`${label}_tokens`, `Tokens used, by ${label}`, [label, 'kind']),
      cents: counter(`${label}_cost_cents`, `List cost in US cents, by ${label}`, [label]),
    }));
  }

  add(ids: UsageLabels, spent: Spent): void {
    for (const { label, values, tokens, cents } of this.counters) {
      const id = ids[label] ?? 'none';
      if (values.size < MAX_VALUES) values.add(id);
      const value = values.has(id) ? id : 'other';
      for (const kind of KINDS)
        if (spent[`${kind}_tokens`] > 0) tokens.inc({ [label]: value, kind }, spent[`${kind}_tokens`]);
      cents.inc({ [label]: value }, spent.microcents / 1e6);
    }
  }
}
