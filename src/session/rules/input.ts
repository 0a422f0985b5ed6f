// What a client may send, and when. One refusal throws, and so rejects the whole batch.

import { fastSpread } from '../../base/fast-spread.js';
import { capabilitiesOf } from '../../model/capabilities.js';
import { type Actor, SYSTEM_ACTOR } from '../../wire/actors.js';
import { invalid, quote } from '../../wire/errors.js';
import type { InputEvent } from '../../wire/events.js';
import { isToolResult } from '../../wire/events.js';
import { newId } from '../../wire/ids.js';
import { isCall, type LoggedEvent } from '../events.js';
import { isAtBudget } from '../state/budget.js';
import { roleOf } from '../state/roles.js';
import { hasWork } from '../state/state.js';
import { workflowIdOf } from '../state/workflow-state.js';
import type { Draft, Stamp, ThreadDraft } from './draft.js';
import { interruptTurn, resumeAfterInterrupt } from './endings.js';
import { requireUnderLimit } from './limits.js';
import { defineOutcome } from './outcomes.js';
import {
  awaitedCalls,
  PROMPTS,
  resumeTurn,
  settleStatus,
  startWaitingTurn,
  takeMessages,
  wakeForMessages,
} from './turns.js';
import { pauseWorkflows } from './workflows.js';

const MAX_WAITING_EVENTS = 1000;
const MAX_WAITING_SIZE = 64 * 1024 * 1024;
const AT_BUDGET = 'The session has reached its budget. Raise or remove that to go on.';

export type SentEvent = InputEvent & Stamp;

type Answer = Extract<
  InputEvent,
  { type: 'user.tool_confirmation' | 'user.tool_result' | 'user.custom_tool_result' }
>;

/** The ids of the calls that a batch answers. `receive` needs those events. */
export function answeredIds(events: InputEvent[]): string[] {
  return events.filter(isAnswer).map(callIdOf);
}

/** Admits a batch. If that gives an idle session work, its turn opens here, under a new epoch. */
export function receive(
  draft: Draft,
  events: InputEvent[],
  answered: LoggedEvent[] = [],
  actor: Actor = SYSTEM_ACTOR,
): SentEvent[] {
  if (draft.state.status === 'terminated')
    throw invalid(`Cannot send events to archived session ${draft.base.id}.`);
  const primary = draft.thread();
  const wasIdle = !hasWork(draft.state);
  // No harness is at work on these, so what the batch means for them is decided here.
  const resting = new Set(draft.threads.filter(({ state }) => !hasWork(state)).map(({ id }) => id));
  const wasWaiting = resting.has(primary.id) && primary.state.turn !== null;

  const sent = events.map((params, index): SentEvent => {
    const field = `events.${index}`;
    const event = fastSpread(params, { id: newId('sevt'), actor });
    if (isAnswer(event)) return answer(draft, event, answered, field);
    if (isPrompt(event)) requireUnderLimit(draft.limit);
    if (isPrompt(event) && isAtBudget(draft)) throw invalid(`${field}: ${AT_BUDGET}`);
    if (isPrompt(event) && wasIdle && !draft.definition.asyncTools) refuseIfAwaiting(draft, field);
    if (event.type === 'user.define_outcome') return defineOutcome(draft, event, field);
    if (event.type === 'system.message') checkSystemMessage(draft, events, index, wasWaiting);
    if (event.type !== 'user.interrupt') primary.enqueue(event);
    else interrupt(draft, event, field);
    return fastSpread(event, { processed_at: null });
  });

  for (const thread of draft.threads.filter(({ id }) => resting.has(id))) {
    if (thread.state.turn !== null) {
      if (draft.appended.some(({ thread_id }) => thread_id === thread.id)) resumeTurn(thread);
      else if (thread.isPrimary && events.some(isPrompt)) wakeForMessages(thread);
    } else if (thread.isPrimary && events.some(isPrompt)) startWaitingTurn(thread);
    else if (thread.isPrimary && wasWaiting) resumeAfterInterrupt(thread);
    else if (!thread.awaits(...PROMPTS)) takeMessages(thread);
  }
  settleStatus(draft);
  if (wasIdle && hasWork(draft.state)) draft.takeOver();
  if (events.some(({ type }) => type === 'user.message' || type === 'system.message'))
    checkInboxLimits(draft);
  return sent;
}

export function isPrompt({ type }: InputEvent): boolean {
  return type === 'user.message' || type === 'user.define_outcome';
}

/** With no thread named, it pauses workflow runs, and reaches each of their agents and each child that is in a turn. The primary thread dismisses its own aides. */
function interrupt(
  draft: Draft,
  event: Extract<InputEvent, { type: 'user.interrupt' }> & { id: string; actor: Actor },
  field: string,
): void {
  const named = event.session_thread_id;
  const target = draft.threads.find(({ id, isPrimary }) => (named == null ? isPrimary : id === named));
  if (!target || !roleOf(target.state).isShown)
    throw invalid(
      `${field}.session_thread_id: This session has no thread ${quote(named ?? '')}, or it is terminated.`,
    );
  // A turn that a monthly limit has paused would go on by itself, so that one can be interrupted.
  const isOutOfBudget =
    !hasWork(draft.state) && isAtBudget({ definition: draft.definition, state: draft.state });
  if (workflowIdOf(target.state) || isOutOfBudget) return;
  if (named == null) pauseWorkflows(draft);
  const isBusyChild = ({ state }: ThreadDraft): boolean =>
    (roleOf(state).isChild || workflowIdOf(state) !== undefined) && state.turn !== null;
  for (const thread of [...(named == null ? draft.threads.filter(isBusyChild) : []), target]) {
    thread.enqueue(
      thread === target ? event : { type: 'user.interrupt', id: newId('sevt'), actor: event.actor },
    );
    if (!hasWork(thread.state)) interruptTurn(thread);
  }
  settleStatus(draft);
}

function isAnswer<Event extends InputEvent>(event: Event): event is Event & Answer {
  return event.type === 'user.tool_confirmation' || isToolResult(event);
}

function callIdOf(event: Answer): string {
  return event.type === 'user.custom_tool_result' ? event.custom_tool_use_id : event.tool_use_id;
}

/** Logs an answer at once. One that comes again, or too late, is acknowledged and changes nothing. */
function answer(
  draft: Draft,
  sent: Answer & { id: string },
  answered: LoggedEvent[],
  field: string,
): SentEvent {
  const { session_thread_id, ...event } = sent;
  const id = callIdOf(event);
  const issued = answered.filter(isCall).find((call) => call.id === id);
  const thread = draft.thread(issued?.thread_id);
  const open = thread.state.calls.find((call) => call.id === id);
  const echo = { ...event, ...(!thread.isPrimary && { session_thread_id: thread.id }) };

  if (event.type === 'user.tool_confirmation') {
    if (issued?.evaluated_permission !== 'ask') {
      throw invalid(
        `${field}.tool_use_id: No call that asks for confirmation has the event id ${quote(id)}.`,
      );
    }
    if (open?.permission === 'ask') thread.append(event);
    else if (open && open.permission !== event.result) {
      throw invalid(`${field}.result: This call was already answered with "${open.permission}".`);
    }
    return { ...echo, processed_at: null };
  }

  if (event.type === 'user.tool_result') {
    if (draft.state.servedBy !== 'client')
      throw invalid(
        `${field}: The server runs this session's tools. Only an SDK worker of a self-hosted environment sends their results.`,
      );
    if (issued?.type !== 'agent.tool_use' || (open && open.runsOn !== 'worker'))
      throw invalid(`${field}.tool_use_id: No call for a worker has the event id ${quote(id)}.`);
  } else if (issued?.type !== 'agent.custom_tool_use') {
    throw invalid(`${field}.custom_tool_use_id: No agent.custom_tool_use event has the id ${quote(id)}.`);
  }
  if (open?.permission === 'ask')
    throw invalid(`${field}: Send user.tool_confirmation for ${id} before its result.`);
  if (open?.permission === 'allow') thread.append(event);
  return { ...echo, processed_at: draft.state.updatedAt };
}

function refuseIfAwaiting({ state }: Draft, field: string): void {
  const ids = awaitedCalls(state);
  if (ids.length === 0) return;
  throw invalid(
    `${field}: The session is waiting on responses to events [${ids.join(', ')}]. ` +
      'Answer them, or send user.interrupt, before the next user.message.',
  );
}

function checkSystemMessage(draft: Draft, events: InputEvent[], index: number, wasWaiting: boolean): void {
  const field = `events.${index}`;
  const { model } = draft.definition.agent;
  if (!capabilitiesOf(model.id).systemMessages) {
    throw invalid(
      `${field}: The model ${quote(model.id)} takes no system.message`,
      'model_does_not_support_mid_conversation_system',
    );
  }
  if (index !== events.length - 1)
    throw invalid(`${field}: A system.message must be the last event of its request.`);
  const before = events[index - 1];
  if (before && (before.type === 'user.message' || isToolResult(before))) return;
  if (before !== undefined || wasWaiting) {
    throw invalid(`${field}: A system.message must directly follow a user.message or a tool result.`);
  }
}

function checkInboxLimits({ inbox }: Draft): void {
  const size = inbox.reduce((total, entry) => total + entry.size, 0);
  if (inbox.length <= MAX_WAITING_EVENTS && size <= MAX_WAITING_SIZE) return;
  throw invalid(
    `events: At most ${MAX_WAITING_EVENTS} events and 64 MB can wait for the agent. Send this once it has caught up.`,
  );
}
