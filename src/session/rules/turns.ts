// The steps of a turn, as changes to a draft, and the status events of threads and of the session that go with them.
// The order of those events is decided here alone.

import { type ModelUsage, NO_USAGE } from '../../model/model.js';
import { type ResultBlock, textContent } from '../../wire/content.js';
import type { StopDetails, StopReason } from '../../wire/events.js';
import { isThreadStatus } from '../events.js';
import { traitsOf } from '../held-hand.js';
import { isAtBudget } from '../state/budget.js';
import { awaitsClient, type OpenCall } from '../state/open-calls.js';
import { usageOf } from '../state/resource.js';
import { roleOf } from '../state/roles.js';
import type { SessionState } from '../state/state.js';
import { hasAsyncTools } from '../state/tasks.js';
import { dueWorkflows } from '../state/workflow-state.js';
import type { Draft, ThreadDraft } from './draft.js';
import { abandonScript } from './tasks.js';
import { pauseWorkflowsAtBudget, resumeFundedWorkflows } from './workflow-budget.js';

export const END_TURN: StopReason = { type: 'end_turn' };
const BUDGET_REACHED: StopReason = { type: 'budget_reached' };

/** Input that asks for an answer. A system message does not. */
export const PROMPTS = [
  'user.message',
  'agent.thread_message_received',
  'outcome.briefing',
  'workflow.report',
] as const;

/** Moves waiting messages into the log, which is the moment that the agent has seen them. */
export function takeMessages(thread: ThreadDraft): void {
  for (const event of thread.take(...PROMPTS, 'system.message')) thread.append(event);
}

export function startTurn(thread: ThreadDraft): void {
  goRunning(thread);
  thread.append({ type: 'turn.started' });
  takeMessages(thread);
}

/** Starts a turn if anything waits for an answer. A system message alone is logged, and asks for none. */
export function startWaitingTurn(thread: ThreadDraft): void {
  if (thread.awaits(...PROMPTS)) startTurn(thread);
  else takeMessages(thread);
}

/** Idles until the client has answered every call that is its to answer, and has left some budget. Else runs on. */
export function waitForClient(thread: ThreadDraft): void {
  const event_ids = thread.state.calls.filter(awaitsClient).map((call) => call.id);
  if (event_ids.length > 0) goIdle(thread, { type: 'requires_action', event_ids });
  else if (isAtBudget(thread.session)) goIdle(thread, BUDGET_REACHED);
  else goRunning(thread);
}

/** For an open turn that has had some input. With async tools any may give it work, so its harness looks. */
export function resumeTurn(thread: ThreadDraft): void {
  if (hasAsyncTools(thread.session, thread.id) && !isAtBudget(thread.session)) goRunning(thread);
  else waitForClient(thread);
}

/** Has a thread take up the messages in its inbox, unless it is at work or must first have its client's answers. */
export function wakeForMessages(thread: ThreadDraft): void {
  const { session, state, id } = thread;
  if (state.turn === null) startTurn(thread);
  else if (state.status === 'idle' && hasAsyncTools(session, id) && !isAtBudget(session)) goRunning(thread);
}

/** Goes on with the turns that the budget had stopped, if nothing else holds them. */
export function resumeIfFunded(draft: Draft): void {
  resumeFundedWorkflows(draft);
  for (const thread of isAtBudget(draft) ? [] : draft.threads) {
    const { status, turn, calls } = thread.state;
    const mayGoOn = !calls.some(awaitsClient) || (hasAsyncTools(draft, thread.id) && isAtBudget(draft.base));
    if (status === 'idle' && turn !== null && mayGoOn) goRunning(thread);
  }
}

/** Closes the request in flight, gives every open call this error, and ends every script. */
export function abandonEffects(thread: ThreadDraft, reason: string): void {
  endRequest(thread, { isError: false });
  for (const call of thread.state.calls) abandonCall(thread, call, reason);
  for (const script of thread.state.scripts ?? []) abandonScript(thread, script, reason);
}

export function abandonCall(thread: ThreadDraft, call: OpenCall, reason: string): void {
  const unknown =
    call.started && call.runsOn === 'mcp' ? ' The call had been sent, so it may have had its effect.' : '';
  closeCall(thread, call, { content: textContent(reason + unknown), isError: true });
}

/** Closes the span of the model request in flight, if there is one. */
export function endRequest(thread: ThreadDraft, outcome: { isError: boolean; usage?: ModelUsage }): void {
  if (thread.state.request === null) return;
  const { cache_creation, ...model_usage } = outcome.usage ?? NO_USAGE;
  thread.append({
    type: 'span.model_request_end',
    model_request_start_id: thread.state.request,
    is_error: outcome.isError,
    model_usage,
  });
}

/** Gives a call its result, unless it has one. */
export function closeCall(
  thread: ThreadDraft,
  call: OpenCall,
  { content, isError: is_error }: { content: ResultBlock[]; isError: boolean },
): void {
  if (!thread.state.calls.some(({ id }) => id === call.id)) return;
  const result = { content, is_error };
  if (call.runsOn === 'client')
    thread.append({ type: 'user.custom_tool_result', custom_tool_use_id: call.id, ...result });
  else if (call.runsOn === 'mcp')
    thread.append({ type: 'agent.mcp_tool_result', mcp_tool_use_id: call.id, ...result });
  else thread.append({ type: 'agent.tool_result', tool_use_id: call.id, ...result });
}

/** In a new session, a self-hosted main hand is first offered to SDK workers. */
export function openToWorkers(draft: Draft): void {
  const by = traitsOf(draft.definition.hands[0].recipe).runsOn === 'worker' ? 'client' : 'server';
  if (by === 'client' || draft.state.servedBy !== by) draft.append({ type: 'hand.served', by });
}

function named(thread: ThreadDraft): { session_thread_id: string; agent_name: string } {
  return { session_thread_id: thread.id, agent_name: thread.name };
}

function isHidden(thread: ThreadDraft): boolean {
  return !roleOf(thread.state).isShown;
}

export function goRunning(thread: ThreadDraft): void {
  const { session } = thread;
  if (thread.state.status === 'running') return;
  if (session.state.status !== 'running') session.append({ type: 'session.status_running' });
  if (isHidden(thread)) thread.append({ type: 'thread.status', status: 'running' });
  else thread.append({ type: 'session.thread_status_running', ...named(thread) });
}

export function goRescheduling(thread: ThreadDraft): void {
  const { session } = thread;
  const othersRun = session.threads.some(({ id, state }) => id !== thread.id && state.status === 'running');
  if (!othersRun && dueWorkflows(session.state).length === 0)
    session.append({ type: 'session.status_rescheduled' });
  if (isHidden(thread)) thread.append({ type: 'thread.status', status: 'rescheduling' });
  else thread.append({ type: 'session.thread_status_rescheduled', ...named(thread) });
}

/** Follow it with `settleStatus`, once the other threads have done what they will. */
export function goIdle(
  thread: ThreadDraft,
  stop_reason: StopReason,
  stop_details: StopDetails | null = null,
): void {
  if (isHidden(thread)) thread.append({ type: 'thread.status', status: 'idle', stop_reason });
  else thread.append({ type: 'session.thread_status_idle', ...named(thread), stop_reason, stop_details });
}

export function goTerminated(thread: ThreadDraft): void {
  if (!isHidden(thread)) thread.append({ type: 'session.thread_status_terminated', ...named(thread) });
}

/** Idles the session, if a thread has just stopped and no thread or workflow run has work. Harmless to repeat. */
export function settleStatus(draft: Draft): void {
  pauseWorkflowsAtBudget(draft);
  const { state, appended, definition } = draft;
  const statuses = Object.values(state.threads).map(({ status }) => status);
  if (statuses.includes('running')) return;
  if (dueWorkflows(state).length > 0) {
    if (state.status !== 'running') draft.append({ type: 'session.status_running' });
    return;
  }
  if (statuses.includes('rescheduling')) {
    if (state.status !== 'rescheduling') draft.append({ type: 'session.status_rescheduled' });
    return;
  }
  const since = appended.slice(appended.findLastIndex(({ type }) => type === 'session.status_idle') + 1);
  if (state.status === 'idle' && !since.some(isThreadStatus)) return;

  const own = since
    .filter((event) => event.type === 'session.thread_status_idle')
    .findLast(({ thread_id }) => thread_id === definition.primaryThreadId);
  const { stop_reason = END_TURN, stop_details = null } = own ?? {};
  const event_ids = awaitedCalls(state);
  draft.append({ type: 'session.usage', usage: usageOf(draft, state.updatedAt), budget: definition.budget });
  draft.append(
    event_ids.length > 0
      ? {
          type: 'session.status_idle',
          stop_reason: { type: 'requires_action', event_ids },
          stop_details: null,
        }
      : {
          type: 'session.status_idle',
          stop_reason: stop_reason.type === 'end_turn' && isAtBudget(draft) ? BUDGET_REACHED : stop_reason,
          stop_details,
        },
  );
}

/** The ids of the calls, on any thread, that are the client's to answer. */
export function awaitedCalls({ threads }: SessionState): string[] {
  return Object.values(threads).flatMap(({ calls }) => calls.filter(awaitsClient).map(({ id }) => id));
}
