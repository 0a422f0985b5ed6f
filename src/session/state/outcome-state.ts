// The outcomes' part of the fold.

import type { Timestamp } from '../../wire/time.js';
import type { LoggedEvent } from '../events.js';

/** All are kept in the fold, which every commit writes. */
export const MAX_OUTCOMES = 100;

export interface Outcome {
  id: string;
  /** The id of the event that defined it, which has the rubric. */
  definedBy: string;
  description: string;
  maxIterations: number;
  iteration: number;
  /** `pending`, `running`, `evaluating`, or how it ended. */
  result: string;
  explanation: string | null;
  completedAt: Timestamp | null;
  /** The id of the start span of the grading under way. */
  grading: string | null;
}

/** Only the latest can be. */
export function activeOutcome({ outcomes }: { outcomes: Outcome[] }): Outcome | undefined {
  const latest = outcomes.at(-1);
  return latest?.completedAt === null ? latest : undefined;
}

export function outcomesAfter(outcomes: Outcome[], event: LoggedEvent): Outcome[] {
  if (event.type === 'user.define_outcome') {
    const { outcome_id: id, id: definedBy, description, max_iterations } = event;
    const start = { iteration: 0, result: 'pending', explanation: null, completedAt: null, grading: null };
    return [...outcomes, { id, definedBy, description, maxIterations: max_iterations ?? 1, ...start }];
  }
  const active = activeOutcome({ outcomes });
  const change = active && changeBy(active, event);
  return change ? [...outcomes.slice(0, -1), { ...active, ...change }] : outcomes;
}

function changeBy({ result, iteration }: Outcome, event: LoggedEvent): Partial<Outcome> | undefined {
  if (event.type === 'outcome.briefing' && result === 'pending') return { result: 'running' };
  if (event.type === 'span.outcome_evaluation_start') return { result: 'evaluating', grading: event.id };
  if (event.type !== 'span.outcome_evaluation_end') return undefined;
  const { explanation, processed_at } = event;
  return event.result === 'needs_revision'
    ? { explanation, grading: null, result: 'running', iteration: iteration + 1 }
    : { explanation, grading: null, result: event.result, completedAt: processed_at };
}
