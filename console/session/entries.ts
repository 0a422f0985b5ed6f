// Which records a transcript shows, and how they pair up.

import {
  type CallEvent,
  callIdOf,
  isCall,
  isResult,
  type Logged,
  type LoggedEvent,
  type ResultEvent,
} from '../../src/session/events.js';

export const SHOWN_TYPES = [
  'agent.custom_tool_use',
  'agent.mcp_tool_result',
  'agent.mcp_tool_use',
  'agent.message',
  'agent.thinking',
  'agent.thread_message_received',
  'agent.thread_message_sent',
  'agent.tool_result',
  'agent.tool_use',
  'call.started',
  'context.compacted',
  'script.ended',
  'script.started',
  'session.archived',
  'session.error',
  'session.forked',
  'session.thread_status_idle',
  'span.outcome_evaluation_end',
  'system.message',
  'user.custom_tool_result',
  'user.define_outcome',
  'user.interrupt',
  'user.message',
  'user.tool_confirmation',
  'user.tool_result',
  'workflow_run.created',
  'workflow_run.error',
] as const satisfies LoggedEvent['type'][];

type Shown = Logged<(typeof SHOWN_TYPES)[number]>;

export interface Entry {
  event: Exclude<Shown, ResultEvent | Logged<'user.tool_confirmation' | 'call.started'>>;
  /** Of a call. */
  result?: ResultEvent;
  started?: Logged<'call.started'>;
  confirmation?: Logged<'user.tool_confirmation'>;
}

export type CallEntry = Entry & { event: CallEvent };

export function isShown(event: LoggedEvent): event is Shown {
  return SHOWN_TYPES.some((type) => type === event.type);
}

/** A call's answers go with it. Those of a call that is not among these records wait until it is. */
export function entriesOf(records: LoggedEvent[]): Entry[] {
  const entries = new Map<string, Entry>();
  for (const event of records.filter(isShown)) {
    if (isResult(event)) Object.assign(entries.get(callIdOf(event)) ?? {}, { result: event });
    else if (event.type === 'user.tool_confirmation')
      Object.assign(entries.get(event.tool_use_id) ?? {}, { confirmation: event });
    else if (event.type === 'call.started')
      Object.assign(entries.get(event.call_id) ?? {}, { started: event });
    else if (!isUnremarkable(event)) entries.set(event.id, { event });
  }
  return [...entries.values()];
}

/** Whether the record at this position is shown as part of the entry. */
export function holds(
  { event, result, started, confirmation }: Entry,
  position: number | undefined,
): boolean {
  return [event, result, started, confirmation].some((record) => record && record.position === position);
}

export function isCallEntry(entry: Entry): entry is CallEntry {
  return isCall(entry.event);
}

function isUnremarkable(event: Shown): boolean {
  if (event.type === 'workflow_run.error') return event.workflow_run_id !== null;
  if (event.type === 'agent.thinking') return event.note === undefined;
  return (
    event.type === 'session.thread_status_idle' &&
    ['end_turn', 'requires_action'].includes(event.stop_reason.type)
  );
}
