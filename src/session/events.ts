// Names for kinds of event, and ways to tell them apart. The files in schemas/ say what each event holds and means.
// The console imports this file, so it takes only types from that one.

import type { CallOutput } from '../wire/call-output.js';
import type { Preview } from '../wire/events.js';
import type { Attribution, EventBody, LoggedEvent } from './schemas/logged-event.js';

export type { HarnessEvent, LoggedEvent, WaitingEvent } from './schemas/logged-event.js';

/** An event on its way into the log. It has an id already if a preview or the client was told one. */
export type NewEvent = EventBody & Attribution & { id?: string; key?: string };

/** What the stream of a whole log carries. */
export type LogItem = LoggedEvent | (Preview & { thread_id: string }) | CallOutput;

export type Logged<Type extends LoggedEvent['type']> = Extract<LoggedEvent, { type: Type }>;
type Body<Type extends EventBody['type']> = Extract<EventBody, { type: Type }>;

export type Fault = Body<'fault'>;
export type Trim = Body<'context.trimmed'>;
export type Compaction = Body<'context.compacted'>;
export type CheckpointRecord = Body<'hand.checkpoint'>;
export type Forked = Body<'session.forked'>;
export type ThreadOrigin = Body<'thread.opened'>['origin'];
export type Verdict = Body<'outcome.verdict'>['verdict'];
export type FailedRequest = NonNullable<Body<'model.retry'>['after']>;
export type ProvisionedSandbox = NonNullable<Body<'call.started'>['provisioned']>;
export type RequestFingerprint = NonNullable<Body<'span.model_request_start'>['sent']>;

export type CallEvent = Logged<'agent.tool_use' | 'agent.custom_tool_use' | 'agent.mcp_tool_use'>;
export type ResultEvent = Logged<
  'agent.tool_result' | 'user.tool_result' | 'user.custom_tool_result' | 'agent.mcp_tool_result'
>;

export function isCall(event: LoggedEvent): event is CallEvent {
  return (
    event.type === 'agent.tool_use' ||
    event.type === 'agent.custom_tool_use' ||
    event.type === 'agent.mcp_tool_use'
  );
}

export function isResult(event: LoggedEvent): event is ResultEvent {
  return (
    event.type === 'agent.tool_result' ||
    event.type === 'user.tool_result' ||
    event.type === 'user.custom_tool_result' ||
    event.type === 'agent.mcp_tool_result'
  );
}

/** Whether it is of a kind that a client sends as the user. */
export function isUserEvent({ type }: { type: string }): boolean {
  return (
    type === 'user.message' ||
    type === 'user.interrupt' ||
    type === 'user.define_outcome' ||
    type === 'user.tool_confirmation' ||
    type === 'user.tool_result' ||
    type === 'user.custom_tool_result'
  );
}

/** Whether it tells clients of a thread's status. */
export function isThreadStatus({ type }: LoggedEvent): boolean {
  return (
    type === 'session.thread_status_running' ||
    type === 'session.thread_status_rescheduled' ||
    type === 'session.thread_status_idle' ||
    type === 'session.thread_status_terminated'
  );
}

export function callIdOf(result: ResultEvent): string {
  if (result.type === 'agent.mcp_tool_result') return result.mcp_tool_use_id;
  return result.type === 'user.custom_tool_result' ? result.custom_tool_use_id : result.tool_use_id;
}

/** The id of the script that started at a position. */
export function scriptIdAt(position: number): string {
  return `script_${position}`;
}

export function scriptCallKey(script: string, number: number): string {
  return `${script}#${number}`;
}

/** Which script made this call, and which of its requests that was. Nothing for any other event. */
export function scriptCallOf({ key = '' }: { key?: string }): { script: string; number: number } | undefined {
  const [, script, number] = /^(script_\d+)#(\d+)$/.exec(key) ?? [];
  return script === undefined ? undefined : { script, number: Number(number) };
}

/** For a call that a harness makes to carry out the model's call of one of the harness's own tools. */
export function nestedCallKey(outerId: string, name: string): string {
  return `within ${outerId} ${name}`;
}

/** The id of the model's call that a harness made this one to carry out. Nothing for any other event. */
export function outerCallOf({ key = '' }: { key?: string }): string | undefined {
  return /^within (\S+) /.exec(key)?.[1];
}

/** Whether a script or a harness's own tool made this call, and not the model. */
export function isNestedCall(event: LoggedEvent): boolean {
  return isCall(event) && (scriptCallOf(event) !== undefined || outerCallOf(event) !== undefined);
}

/** The key of the advice that the checkpoint after a call has failed. */
export function unsavedKey(callId: string | undefined): string {
  return `unsaved ${callId}`;
}

/** The events of the latest turn, from its `turn.started` on. */
export function latestTurn(events: readonly LoggedEvent[]): LoggedEvent[] {
  const start = events.findLastIndex((event) => event.type === 'turn.started');
  return events.slice(Math.max(start, 0));
}

export function latestCompaction(events: readonly LoggedEvent[]): Logged<'context.compacted'> | undefined {
  return events.findLast((event) => event.type === 'context.compacted');
}
