// How a session's workflow runs stand. Part of the fold. Scripts, prompts and answers stay in the log.

import { after, type Timestamp } from '../../wire/time.js';
import type { LoggedEvent, ThreadOrigin } from '../events.js';

export const WORKFLOW_LIMITS = { openRuns: 10, threadsAtOnce: 64, agents: 1000 };

export interface WorkflowRun {
  id: string;
  name: string;
  /** Of its first event. */
  position: number;
  expiresAt: Timestamp;
  status: 'running' | 'idle';
  /** Set while an interrupt has it paused: whether the user has spoken since. */
  interrupt?: 'last_word' | 'followed_up';
  /** The open phase, and the event that began it. */
  phase?: { id: string; startedBy: string };
  /** How many of its script's requests have had their effect, how many have an answer, and how many of those are errors. */
  requests: number;
  answers: number;
  failures: number;
  /** The requests whose thread has failed, and that have no new one yet. */
  retries: number[];
  /** Whether anything has happened that its script has yet to act on. */
  hasNews: boolean;
  /** The id of its `workflow.result`, once it only waits for its threads to stop. */
  resultId?: string;
}

/** Both are absent until a session has had a run. */
export interface Workflows {
  /** Those that have not ended. */
  workflows?: WorkflowRun[];
  /** Those that have ended, until the agent has read their reports. */
  unreported?: WorkflowRun[];
}

interface Threads {
  threads: Record<string, { origin?: ThreadOrigin }>;
}

export function openWorkflows({ workflows = [] }: Workflows): WorkflowRun[] {
  return workflows;
}

export function workflowOf(state: Workflows, runId: string | undefined): WorkflowRun | undefined {
  return openWorkflows(state).find(({ id }) => id === runId);
}

/** The id of the run that a thread works for. */
export function workflowIdOf({ origin }: { origin?: ThreadOrigin }): string | undefined {
  return origin?.role === 'workflow' ? origin.workflow_run_id : undefined;
}

export function threadIdsOf({ threads }: Threads, runId: string): string[] {
  return Object.keys(threads).filter((id) => workflowIdOf(threads[id] ?? {}) === runId);
}

/** The runs whose next step is the server's to take. Any other waits for its threads, or is paused. */
export function dueWorkflows(state: Workflows & Threads): WorkflowRun[] {
  return openWorkflows(state).filter((run) =>
    run.resultId ? threadIdsOf(state, run.id).length === 0 : run.status === 'running' && run.hasNews,
  );
}

/** When the first lifetime is over. */
export function workflowDeadline(state: Workflows): Timestamp | null {
  const living = openWorkflows(state).filter(({ resultId }) => !resultId);
  return living.map(({ expiresAt }) => expiresAt).sort()[0] ?? null;
}

export function workflowsAfter(state: Workflows, event: LoggedEvent): Workflows | undefined {
  const { workflows, unreported = [] } = state;
  if (event.type === 'workflow_run.created') {
    const { workflow_run_id: id, name, position, processed_at: expiresAt } = event;
    const counts = { requests: 0, answers: 0, failures: 0, retries: [] };
    const run: WorkflowRun = { id, name, position, expiresAt, status: 'idle', hasNews: false, ...counts };
    return { workflows: [...openWorkflows(state), run] };
  }
  if (!workflows) return undefined;
  switch (event.type) {
    case 'workflow_run.status_ended':
      return {
        workflows: workflows.filter(({ id }) => id !== event.workflow_run_id),
        unreported: unreported.concat(workflowOf(state, event.workflow_run_id) ?? []),
      };
    case 'workflow.report':
      return { unreported: unreported.filter(({ id }) => id !== event.workflow_run_id) };
    case 'user.message':
    case 'outcome.briefing':
      return {
        workflows: workflows.map((run) => (run.interrupt ? { ...run, interrupt: 'followed_up' } : run)),
      };
    default: {
      const about = event.type === 'thread.opened' ? event.origin : event;
      if (!('workflow_run_id' in about)) return undefined;
      const changed = (run: WorkflowRun): WorkflowRun => ({ ...run, ...changeBy(run, event) });
      return { workflows: workflows.map((run) => (run.id === about.workflow_run_id ? changed(run) : run)) };
    }
  }
}

function changeBy(run: WorkflowRun, event: LoggedEvent): Partial<WorkflowRun> | undefined {
  switch (event.type) {
    case 'workflow.script':
      return { expiresAt: after(event.processed_at, Math.ceil(event.lifetime_seconds * 1000)) };
    case 'workflow_run.status_running':
      return { status: 'running', interrupt: undefined, hasNews: true };
    case 'workflow_run.status_idle':
      return { status: 'idle' };
    case 'workflow.interrupted':
      return { interrupt: 'last_word' };
    case 'workflow_run.phase_started':
      return { phase: { id: event.workflow_run_phase_id, startedBy: event.id } };
    case 'workflow_run.phase_ended':
      return { phase: undefined };
    case 'workflow.step':
      return { requests: event.requests, hasNews: event.answers < run.answers };
    case 'workflow.answer':
      return { answers: run.answers + 1, failures: run.failures + Number('error' in event), hasNews: true };
    case 'workflow.retry':
      return { retries: [...run.retries, event.call], hasNews: true };
    case 'thread.opened': {
      const { origin } = event;
      return { retries: run.retries.filter((call) => origin.role !== 'workflow' || call !== origin.call) };
    }
    case 'workflow.result':
      return { resultId: event.id };
    default:
      return undefined;
  }
}
