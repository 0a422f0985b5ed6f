// The steps of a turn, as changes to a draft.

import { type ModelUsage, NO_USAGE } from '../../model/model.js';
import { type ResultBlock, textContent } from '../../wire/content.js';
import { isAtBudget } from '../state/budget.js';
import { awaitsClient, type OpenCall } from '../state/open-calls.js';
import type { Draft, ThreadDraft } from './draft.js';
import { BUDGET_REACHED, goIdle, goRunning } from './status.js';

/** Input that asks for an answer. A system message does not. */
export const PROMPTS = ['user.message', 'agent.thread_message_received', 'outcome.briefing'] as const;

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

/** Goes on with the turns that only the budget had stopped. */
export function resumeIfFunded(draft: Draft): void {
  for (const thread of isAtBudget(draft) ? [] : draft.threads) {
    const { status, turn, calls } = thread.state;
    if (status === 'idle' && turn !== null && !calls.some(awaitsClient)) goRunning(thread);
  }
}

/** Closes the request in flight, and gives every open call this error. */
export function abandonEffects(thread: ThreadDraft, reason: string): void {
  endRequest(thread, { isError: false });
  for (const call of thread.state.calls) {
    const unknown =
      call.started && call.runsOn === 'mcp' ? ' The call had been sent, so it may have had its effect.' : '';
    closeCall(thread, call, { content: textContent(reason + unknown), isError: true });
  }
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
  const { config } = draft.definition.hands[0].recipe;
  const by = config.type === 'self_hosted' && config.hand === undefined ? 'client' : 'server';
  if (by === 'client' || draft.state.servedBy !== by) draft.append({ type: 'hand.served', by });
}
