// The status events of threads, and from those the session's. Their order is decided here alone.

import type { StopDetails, StopReason } from '../../wire/events.js';
import { isAtBudget } from '../state/budget.js';
import { awaitsClient } from '../state/open-calls.js';
import { usageOf } from '../state/resource.js';
import type { SessionState } from '../state/state.js';
import type { Draft, ThreadDraft } from './draft.js';

export const END_TURN: StopReason = { type: 'end_turn' };
export const BUDGET_REACHED: StopReason = { type: 'budget_reached' };

function named(thread: ThreadDraft): { session_thread_id: string; agent_name: string } {
  return { session_thread_id: thread.id, agent_name: thread.name };
}

/** Clients are not told of a grader's thread. */
function isHidden(thread: ThreadDraft): boolean {
  return thread.state.origin?.role === 'grader';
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
  if (!othersRun) session.append({ type: 'session.status_rescheduled' });
  if (isHidden(thread)) thread.append({ type: 'thread.status', status: 'rescheduling' });
  else thread.append({ type: 'session.thread_status_rescheduled', ...named(thread) });
}

/** Follow it with `settle`, once the other threads have done what they will. */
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

/** Idles the session, if a thread has just stopped and none has work. Harmless to repeat. */
export function settle(draft: Draft): void {
  const { state, appended, definition } = draft;
  const statuses = Object.values(state.threads).map(({ status }) => status);
  if (statuses.includes('running')) return;
  if (statuses.includes('rescheduling')) {
    if (state.status !== 'rescheduling') draft.append({ type: 'session.status_rescheduled' });
    return;
  }
  const since = appended.slice(appended.findLastIndex(({ type }) => type === 'session.status_idle') + 1);
  if (state.status === 'idle' && !since.some(({ type }) => type.includes('.thread_status_'))) return;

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
