// A monthly limit pauses a session as its budget does.

import { invalid } from '../../wire/errors.js';
import { describeReached, type SpendLimit } from '../../wire/spend-limits.js';
import type { Draft } from './draft.js';
import { resumeIfFunded } from './turns.js';

export function requireUnderLimit(limit: SpendLimit | undefined): void {
  if (limit?.is_reached) throw invalid(describeReached(limit), 'monthly_limit_reached');
}

/** Goes on with what a limit had paused, if no limit is reached any more. The caller must then wake the session. */
export function liftLimit(draft: Draft): void {
  if (!draft.limit?.is_reached) return;
  const isOver = draft.state.status === 'terminated';
  draft.limit = isOver ? undefined : draft.limitNow;
  if (!isOver) resumeIfFunded(draft);
}
