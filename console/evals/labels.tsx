import type { ReactNode } from 'react';
import type { Eval, EvalRun } from '../../src/wire/evals.js';
import { totalTokens } from '../../src/wire/tokens.js';
import type { UsageAmounts } from '../../src/wire/usage.js';
import { cost, count } from '../format.js';
import { words } from '../resources/cells.js';
import { Badge, type Tone } from '../ui/labels.js';

type AnyStatus = (Eval | EvalRun)['status'];

const TONES: Partial<Record<AnyStatus, Tone>> = {
  running: 'info',
  judging: 'info',
  completed: 'good',
  passed: 'good',
  failed: 'bad',
  unjudged: 'warn',
  budget_reached: 'warn',
};

export function Status({ status }: { status: AnyStatus }): ReactNode {
  return <Badge tone={TONES[status]}>{words(status)}</Badge>;
}

export function costOf({ list_cost, known_cost_microcents }: UsageAmounts): string {
  return list_cost ? cost(known_cost_microcents / 1e6) : 'No price';
}

export function tokensOf(usage: UsageAmounts): string {
  return count(totalTokens(usage));
}
