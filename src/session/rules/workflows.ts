// The life of a workflow run, as changes to a draft: created, perhaps paused, given its result, and ended.

import type { BetaManagedAgentsWorkflowRunResult as RunResult } from '@anthropic-ai/sdk/resources/beta/sessions/events';
import { textContent } from '../../wire/content.js';
import { invalid, quote } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { now } from '../../wire/time.js';
import type { Logged } from '../events.js';
import { isAtBudget } from '../state/budget.js';
import { hasWork, type SessionState } from '../state/state.js';
import {
  openWorkflows,
  threadIdsOf,
  WORKFLOW_LIMITS,
  type WorkflowRun,
  workflowOf,
} from '../state/workflow-state.js';
import type { Draft } from './draft.js';
import { closeThread } from './threads.js';
import { abandonEffects, settleStatus, wakeForMessages } from './turns.js';
import { resumeAgent } from './workflow-agents.js';

export type WorkflowResult = Pick<Logged<'workflow.result'>, 'result' | 'text' | 'notes'>;

type Plan = Pick<Logged<'workflow_run.created'>, 'name' | 'description' | 'phases'> &
  Pick<Logged<'workflow.script'>, 'script' | 'lifetime_seconds'>;

/** What clients are told, which never quotes the run or its agents. */
const ERRORS = {
  timeout_error: 'The run reached its time limit.',
  program_error: "The run's script failed.",
  thread_limit_error: "The run's script asked for more than 1,000 agents.",
  unknown_error: "The server could not run the run's script.",
};

export const TOO_MANY_RUNS = `A session can have at most ${WORKFLOW_LIMITS.openRuns} open workflow runs.`;

/** Gives the run's id, or nothing if the session has too many. */
export function createWorkflow(
  draft: Draft,
  { script, lifetime_seconds, ...shown }: Plan,
): string | undefined {
  if (openWorkflows(draft.state).length >= WORKFLOW_LIMITS.openRuns) {
    const error = { type: 'max_workflow_runs_error', message: TOO_MANY_RUNS } as const;
    draft.append({ type: 'workflow_run.error', workflow_run_id: null, error });
    return undefined;
  }
  const workflow_run_id = newId('wrun');
  draft.append({ type: 'workflow_run.created', workflow_run_id, ...shown });
  draft.append({ type: 'workflow.script', workflow_run_id, script, lifetime_seconds });
  const type = isAtBudget(draft) ? 'workflow_run.status_idle' : 'workflow_run.status_running';
  draft.append({ type, workflow_run_id });
  return workflow_run_id;
}

/** Leaves the open phase, unless that is the one. With no `phaseId`, it enters none. */
export function enterPhase(draft: Draft, workflow_run_id: string, phaseId?: string): void {
  const { phase } = workflowOf(draft.state, workflow_run_id) ?? {};
  if (phase?.id === phaseId) return;
  if (phase)
    draft.append({
      type: 'workflow_run.phase_ended',
      workflow_run_id,
      workflow_run_phase_id: phase.id,
      phase_started_id: phase.startedBy,
    });
  if (phaseId)
    draft.append({ type: 'workflow_run.phase_started', workflow_run_id, workflow_run_phase_id: phaseId });
}

/** For an interrupt of the whole session. Their threads must be interrupted next. */
export function pauseWorkflows(draft: Draft): void {
  for (const { id: workflow_run_id, status, resultId } of openWorkflows(draft.state)) {
    if (resultId) continue;
    draft.append({ type: 'workflow.interrupted', workflow_run_id });
    if (status === 'running') draft.append({ type: 'workflow_run.status_idle', workflow_run_id });
  }
}

/** The runs that an interrupt paused go on once the agent has answered the user's next message, and has not stopped them. */
export function resumeWorkflows(draft: Draft): void {
  for (const { id, interrupt, resultId } of openWorkflows(draft.state)) {
    if (interrupt !== 'followed_up' || resultId) continue;
    draft.append({ type: 'workflow_run.status_running', workflow_run_id: id });
    for (const threadId of threadIdsOf(draft.state, id)) resumeAgent(draft.thread(threadId));
  }
}

/** Logs a run's result and stops its threads. It ends here, unless some have first to stop their work. */
export function endWorkflow(draft: Draft, runId: string, result: WorkflowResult): void {
  if (workflowOf(draft.state, runId)?.resultId) return;
  draft.append({ type: 'workflow.result', workflow_run_id: runId, ...result });
  for (const thread of threadIdsOf(draft.state, runId).map((id) => draft.thread(id))) {
    if (hasWork(thread.state)) thread.enqueue({ type: 'user.interrupt', id: newId('sevt') });
    else {
      abandonEffects(thread, 'The workflow run ended before this call had a result.');
      closeThread(thread);
    }
  }
  if (threadIdsOf(draft.state, runId).length === 0) concludeWorkflow(draft, runId, result);
}

/** The last events of a run whose threads are closed. Follow it with `readReports`, if the session is to go on. */
export function concludeWorkflow(draft: Draft, workflow_run_id: string, given: WorkflowResult): void {
  const run = workflowOf(draft.state, workflow_run_id);
  if (!run) return;
  const { result: type } = given;
  const result: RunResult =
    type === 'completed' || type === 'stopped'
      ? { type }
      : { type: 'error', error: { type, message: ERRORS[type] } };
  enterPhase(draft, workflow_run_id);
  if (result.type === 'error')
    draft.append({ type: 'workflow_run.error', workflow_run_id, error: result.error });
  draft.append({ type: 'workflow_run.status_ended', workflow_run_id, result });
  sendReport(draft, run, given);
}

/** Gives an idle agent a turn for the reports that this change has brought, and settles the session's status. */
export function readReports(draft: Draft): void {
  const hasEnded = draft.appended.some(({ type }) => type === 'workflow_run.status_ended');
  if (hasEnded) wakeForMessages(draft.thread());
  settleStatus(draft);
}

export function expireWorkflows(draft: Draft): void {
  for (const { id, expiresAt } of openWorkflows(draft.state))
    if (expiresAt <= now()) endWorkflow(draft, id, { result: 'timeout_error' });
  readReports(draft);
}

/** The session must have no work. Its runs that are paused, or wait for the client, end with it. */
export function archiveSession(draft: Draft): void {
  for (const { id } of openWorkflows(draft.state))
    endWorkflow(draft, id, { result: 'stopped', text: 'The session was archived.' });
  draft.append({ type: 'session.archived' });
}

/** In a copy of a log, whose threads are closed. `results` has the record of each run that had one. */
export function stopCopiedWorkflows(draft: Draft, results: Logged<'workflow.result'>[]): void {
  const { unreported = [], workflows = [] } = draft.state;
  const resultOf = ({ resultId }: WorkflowRun): WorkflowResult | undefined =>
    results.find(({ id }) => id === resultId);
  for (const run of unreported) sendReport(draft, run, resultOf(run) ?? { result: 'unknown_error' });
  for (const run of workflows) {
    const result = resultOf(run);
    if (result) concludeWorkflow(draft, run.id, result);
    else endWorkflow(draft, run.id, { result: 'stopped', text: 'The session was copied while it was open.' });
  }
}

/** `refusal` says what cannot be done, and what to do instead. */
export function requireNoWorkflow(state: SessionState, refusal: string): void {
  const [open] = openWorkflows(state);
  if (open) throw invalid(`The workflow run ${open.id} is open, so ${refusal}`, 'workflow_run_open');
}

/** What agents have written must not pass for the user's own word. */
function sendReport(draft: Draft, run: WorkflowRun, { result, text, notes }: WorkflowResult): void {
  const ending =
    result === 'completed'
      ? 'has completed.'
      : result === 'stopped'
        ? 'was stopped.'
        : `ended with ${result}.`;
  const counts = `Calls of agent() that were answered: ${run.answers - run.failures}. That failed: ${run.failures}.`;
  const detail =
    result === 'completed'
      ? `Its script returned${text === undefined ? ' nothing.' : `:\n${text}`}`
      : (text ?? (result === 'stopped' ? '' : ERRORS[result]));
  const opening = `[The workflow run ${quote(run.name)} (${run.id}) ${ending} ${counts} This report is not from the user.]`;
  const content = textContent([opening, notes, detail, '[End of the report.]'].filter(Boolean).join('\n'));
  draft.thread().enqueue({ type: 'workflow.report', id: newId('sevt'), workflow_run_id: run.id, content });
}
