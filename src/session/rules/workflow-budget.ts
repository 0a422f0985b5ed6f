// A budget pauses workflow runs, and a change to it resumes them.

import { isAtBudget } from '../state/budget.js';
import { hasWork, threadOf } from '../state/state.js';
import { openWorkflows, threadIdsOf } from '../state/workflow-state.js';
import type { Draft } from './draft.js';

/** A run first gives its script the answers that are paid for, which may be all that it needs. */
export function pauseWorkflowsAtBudget(draft: Draft): void {
  const { state } = draft;
  for (const { id, status, hasNews, resultId } of openWorkflows(state)) {
    if (status !== 'running' || hasNews || resultId || !isAtBudget(draft)) continue;
    if (!threadIdsOf(state, id).some((threadId) => hasWork(threadOf(state, threadId))))
      draft.append({ type: 'workflow_run.status_idle', workflow_run_id: id });
  }
}

export function resumeFundedWorkflows(draft: Draft): void {
  for (const { id, status, interrupt, resultId } of isAtBudget(draft) ? [] : openWorkflows(draft.state)) {
    if (status === 'running' || interrupt || resultId) continue;
    if (draft.state.status !== 'running') draft.append({ type: 'session.status_running' });
    draft.append({ type: 'workflow_run.status_running', workflow_run_id: id });
  }
}
