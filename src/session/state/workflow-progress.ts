// A session's workflow runs as a person follows them, folded from its log. The console and the command line share it.

import type { PublicEvent } from '../../wire/events.js';
import type { Page } from '../../wire/paging.js';
import type { RequestUsage } from '../../wire/timeline.js';
import type { Logged, LoggedEvent } from '../events.js';

const RECORDS = [
  'workflow.script',
  'workflow.task',
  'workflow.answer',
  'workflow.retry',
  'workflow.result',
] as const;
const EVENTS = [
  'workflow_run.created',
  'workflow_run.status_running',
  'workflow_run.status_idle',
  'workflow_run.status_ended',
  'workflow_run.phase_started',
  'workflow_run.phase_ended',
  'session.thread_created',
  'session.thread_status_running',
  'session.thread_status_idle',
] as const;
const TYPES: readonly string[] = [...RECORDS, ...EVENTS];

/** What a run's progress needs beyond the public events. */
export type WorkflowRecord = Logged<(typeof RECORDS)[number]>;
type ProgressEvent = WorkflowRecord | Extract<PublicEvent, { type: (typeof EVENTS)[number] }>;

/** A `waiting` one needs an answer to a call. A `retried` one failed, and a new thread got its task. */
export const AGENT_STATES = ['done', 'running', 'waiting', 'paused', 'failed', 'retried', 'stopped'] as const;
export type AgentState = (typeof AGENT_STATES)[number];

export interface RunThread {
  id: string;
  label: string;
  phase_id: string | null;
  state: AgentState;
  error?: string;
}

export interface RunPhase {
  id: string;
  name: string;
  description: string | null;
  state: 'not started' | 'current' | 'ended';
}

export interface RunProgress {
  id: string;
  name: string;
  description: string | null;
  state: 'running' | 'paused' | 'completed' | 'stopped' | 'failed';
  phases: RunPhase[];
  threads: RunThread[];
  /** Why calls of `agent()` got no thread. */
  refusals: string[];
  script: string;
  /** The JSON that the script returned. */
  returned?: string;
  /** Why it failed or was stopped, and the line of the script that is at fault. */
  error?: { type: string; message: string; line?: number };
}

export function isWorkflowRecord(item: { type: string }): item is WorkflowRecord {
  return RECORDS.some((type) => type === item.type);
}

function isProgressEvent(item: { type: string }): item is ProgressEvent {
  return TYPES.includes(item.type);
}

/** Runs and threads are changed in place, so that an event costs the same however many there are. */
export class WorkflowProgress {
  private readonly byId = new Map<string, RunProgress>();
  private readonly byThread = new Map<string, { run: RunProgress; thread: RunThread }>();
  private readonly taken = new Set<string>();

  /** Oldest first. */
  get runs(): RunProgress[] {
    return [...this.byId.values()];
  }

  get isAnyRunning(): boolean {
    return this.runs.some(({ state }) => state === 'running');
  }

  run(id: string): RunProgress | undefined {
    return this.byId.get(id);
  }

  /** Nothing for a thread that works for no run. */
  agentOn(threadId: string | null | undefined): { run: RunProgress; thread: RunThread } | undefined {
    return this.byThread.get(threadId ?? '');
  }

  /** Takes all that the log has before the position `to`. A session that has had no run costs one small request. */
  async catchUp(read: (query: object) => Promise<Page<LoggedEvent>>, to?: number): Promise<void> {
    let from = (await read({ to, types: ['workflow_run.created'], limit: 1 })).data[0]?.position;
    while (from !== undefined) {
      const { data, next_page } = await read({ from, to, types: TYPES });
      for (const event of data) this.take(event);
      from = next_page === null ? undefined : (data.at(-1)?.position ?? from) + 1;
    }
  }

  /** Gives the run that the event is about, if any. An event that comes again is ignored. */
  take(item: { type: string }): RunProgress | undefined {
    if (!isProgressEvent(item) || this.taken.has(item.id)) return undefined;
    if (item.type === 'workflow_run.created') this.byId.set(item.workflow_run_id, newRun(item));
    const run =
      'workflow_run_id' in item
        ? this.run(item.workflow_run_id ?? '')
        : this.agentOn(item.session_thread_id)?.run;
    if (!run) return undefined;
    this.taken.add(item.id);
    if (item.type === 'session.thread_created') {
      const { session_thread_id: id, agent_name: label } = item;
      const thread: RunThread = { id, label, phase_id: null, state: 'running' };
      run.threads.push(thread);
      this.byThread.set(id, { run, thread });
    }
    const threadId = 'session_thread_id' in item ? item.session_thread_id : undefined;
    const agent = this.agentOn(isWorkflowRecord(item) ? item.thread_id : threadId);
    if (agent) changeThread(agent.thread, item);
    else if (item.type === 'workflow.answer' && 'error' in item) run.refusals.push(item.error);
    changeRun(run, item);
    return run;
  }
}

function newRun(created: Extract<ProgressEvent, { type: 'workflow_run.created' }>): RunProgress {
  const { workflow_run_id: id, name, description } = created;
  const phases = created.phases.map((phase): RunPhase => ({ ...phase, state: 'not started' }));
  return { id, name, description, state: 'running', phases, threads: [], refusals: [], script: '' };
}

function changeRun(run: RunProgress, event: ProgressEvent): void {
  switch (event.type) {
    case 'workflow.script':
      run.script = event.script;
      break;
    case 'workflow_run.status_running':
      run.state = 'running';
      break;
    case 'workflow_run.status_idle':
      run.state = 'paused';
      break;
    case 'workflow_run.phase_started':
    case 'workflow_run.phase_ended': {
      const phase = run.phases.find(({ id }) => id === event.workflow_run_phase_id);
      if (phase) phase.state = event.type === 'workflow_run.phase_started' ? 'current' : 'ended';
      break;
    }
    case 'workflow.result':
      if (event.result === 'completed') run.returned = event.text;
      else if (event.text !== undefined) run.error = errorOf(event.result, event.text);
      break;
    case 'workflow_run.status_ended': {
      const { result } = event;
      run.state = result.type === 'error' ? 'failed' : result.type;
      if (result.type === 'error') run.error ??= { ...result.error };
      for (const thread of run.threads.filter(isAtWork)) thread.state = 'stopped';
      break;
    }
  }
}

function errorOf(type: string, message: string): RunProgress['error'] {
  const line = type === 'program_error' ? /\(line (\d+)\)$/.exec(message)?.[1] : undefined;
  return { type, message, line: line ? Number(line) : undefined };
}

function changeThread(thread: RunThread, event: ProgressEvent): void {
  if (!isAtWork(thread)) return;
  switch (event.type) {
    case 'workflow.task':
      thread.label = event.label ?? thread.label;
      thread.phase_id = event.workflow_run_phase_id;
      break;
    case 'session.thread_status_running':
      thread.state = 'running';
      break;
    case 'session.thread_status_idle':
      thread.state = event.stop_reason.type === 'requires_action' ? 'waiting' : 'paused';
      break;
    case 'workflow.retry':
      thread.state = 'retried';
      break;
    case 'workflow.answer':
      thread.state = 'error' in event ? 'failed' : 'done';
      if ('error' in event) thread.error = event.error;
      break;
  }
}

function isAtWork({ state }: RunThread): boolean {
  return state === 'running' || state === 'waiting' || state === 'paused';
}

export function isOpen({ state }: RunProgress): boolean {
  return state === 'running' || state === 'paused';
}

export function currentPhase({ phases }: RunProgress): RunPhase | undefined {
  return phases.find(({ state }) => state === 'current');
}

/** Such as "12 done, 64 running, 1 failed". A call that got no thread has failed. */
export function describeAgents({
  threads,
  refusals = [],
}: {
  threads: RunThread[];
  refusals?: string[];
}): string {
  const parts = AGENT_STATES.flatMap((state) => {
    const number =
      threads.filter((thread) => thread.state === state).length + (state === 'failed' ? refusals.length : 0);
    return number > 0 ? `${number.toLocaleString('en-US')} ${state}` : [];
  });
  return parts.join(', ') || 'no agents';
}

/** The threads that belong to no phase come first, if there are any. */
export function threadsByPhase({
  phases,
  threads,
}: RunProgress): { phase?: RunPhase; threads: RunThread[] }[] {
  const within = (id: string | null): RunThread[] => threads.filter(({ phase_id }) => phase_id === id);
  const loose = within(null);
  return [
    ...(loose.length > 0 ? [{ threads: loose }] : []),
    ...phases.map((phase) => ({ phase, threads: within(phase.id) })),
  ];
}

/** What each thread's tokens have cost, in US cents. Null if one of its requests had no price. */
export function costsByThread(requests: RequestUsage[]): Map<string, number | null> {
  const costs = new Map<string, number | null>();
  for (const { lane, cost } of requests) {
    const before = costs.get(lane);
    costs.set(lane, cost === null || before === null ? null : cost + (before ?? 0));
  }
  return costs;
}
