import type { CacheMark, ModelInputs, ModelResponse, SideUsage, ToolDefinition } from '../model/model.js';
import type { ResultBlock, TextBlock } from '../wire/content.js';
import type { Preview, PublicEvent, StopReason } from '../wire/events.js';
import type { SessionStatus, ThreadResource } from '../wire/sessions.js';
import type { Timestamp } from '../wire/time.js';

/** Where something went wrong, in words that hold no content of the session's. */
export interface Fault {
  type: 'fault';
  part: 'model' | 'harness' | 'hand';
  message: string;
  /** Of a hand's fault: the hand's name, and the call that it cut short or kept from starting. */
  hand?: string;
  call_id?: string;
}

/** How a sandbox that was made for a call came to be. */
export interface Provisioning {
  /** How long the call waited for it. */
  ms: number;
  /** Whether it began with a checkpoint's files. */
  restored: boolean;
  /** Whether the one before it died, and was not saved and put away. */
  after_loss: boolean;
}

/** Leaves something that came before it out of every later request. */
export type Trim = { type: 'context.trimmed' } & (
  | { drop: 'thinking' }
  | { drop: 'results'; before: number }
  /** What the model was told between any two of its replies, beyond this many characters. */
  | { drop: 'excess'; characters: number }
  | { drop: 'media'; from: number }
  | { drop: 'tool'; tool: ToolDefinition }
);

/** Puts a summary in place of the thread's events before `from`. They are no longer loaded, and their keys are forgotten. */
export interface Compaction {
  type: 'context.compacted';
  from: number;
  summary: string;
  /** What the native harness carries from each compaction to the next. */
  notes?: string;
  request?: string;
  system?: TextBlock[];
  refused_tools?: ToolDefinition[];
}

/** One failed request, as far as it bears on the next. */
export interface FailedRequest {
  model: string;
  /** A `costly` one was paid for. A `lasting` one would come again. */
  kind: 'passing' | 'costly' | 'lasting' | 'too_long';
  /** When that model may be asked again. */
  until: Timestamp;
}

interface Cost {
  /** Of the tokens, in US cents. Absent if the model had no price. */
  cost?: number;
}

/** The checkpoint that holds these calls' changes. There is none until some call has changed a file. */
export interface CheckpointRecord {
  type: 'hand.checkpoint';
  hand: string;
  checkpoint_id: string | null;
  calls: string[];
  /** Set if processes were running, which may have changed the files since. */
  jobs?: true;
}

/** The log up to here is that of another session, up to one of its events. */
export interface Forked {
  type: 'session.forked';
  session_id: string;
  event_id: string | null;
  /** Whether the model was to speak next. */
  unfinished: boolean;
}

/** What a thread other than the primary one was opened for. */
export type ThreadOrigin = { name: string } /** `member` is its name in the roster. */ & (
  | { role: 'member'; member: string }
  | { role: 'inline'; system: string | null }
  /** It answers the call with this key, of the turn that began at this position. */
  | { role: 'advisor'; model: string; call: string; turn: number }
  | { role: 'grader' }
);

/** Whether it serves one turn of the primary thread, and is then closed. */
export function isAide(origin: ThreadOrigin | undefined): boolean {
  return origin?.role === 'advisor' || origin?.role === 'grader';
}

export interface Verdict {
  result: 'satisfied' | 'needs_revision' | 'failed';
  explanation: string;
}

/** Records that the runtime and harnesses keep beside the public events. `events.list` hides them. */
export type InternalEvent =
  /** Keys on effects are unique from here to the next such record. */
  | { type: 'turn.started' }
  /** The model, system prompt and tools of every request from here on. */
  | ({ type: 'model.inputs'; digest: string; model: string } & ModelInputs)
  /** The provider's answer as it came, signatures included. `request` is a digest of one that was given outright. */
  | ({ type: 'model.response'; response: ModelResponse; request?: string } & Cost)
  /** The answer to a harness's request that is no part of the conversation. */
  | { type: 'model.aside'; response: ModelResponse; request?: string }
  /** The cost of a request that is no part of the conversation, or that did not finish. */
  | ({ type: 'model.usage' } & SideUsage & Cost)
  /** Committed before an MCP or web call goes to the proxy. */
  | { type: 'call.sent'; call_id: string }
  | { type: 'model.retry'; at: Timestamp; after?: FailedRequest }
  /** The turn goes on with another model. With `makes_room`, no other is left, so the context is cut to fit this one. */
  | { type: 'model.fallback'; from: string; to: string; makes_room?: true }
  /** Committed before a hand is given the call. From here on the call may have had its effect. */
  | {
      type: 'call.started';
      call_id: string;
      generation: number;
      writes: boolean;
      note?: string;
      provisioned?: Provisioning;
      /** Absent if the sandbox's checkpoints do not hold its shells. */
      keeps_shell?: true;
    }
  | CheckpointRecord
  /** The thread's shell there is not what its open commands were written for, so none of them may run. */
  | { type: 'hand.shell_lost'; hand: string }
  | { type: 'hand.ended'; hand: string; reason: string }
  /** A trouble with checkpoints. The model is given its text with the result of its next call. */
  | { type: 'hand.advice'; hand: string; text?: string }
  | { type: 'hand.attached'; hand: string; hand_id: string }
  /** Who runs the main hand's calls from here on: an SDK worker, through the event API, or the server. */
  | { type: 'hand.served'; by: 'client' | 'server' }
  | { type: 'hand.released'; hand: string }
  /** The harness gave up work that it had begun, because its server was stopping or sharing out its load. */
  | { type: 'harness.left' }
  /** A harness took up work that another had begun. Unless that one left, it had crashed or been cut off. */
  | { type: 'harness.took_over'; epoch: number }
  | Fault
  | Trim
  | Compaction
  /** The result of a tool that the harness offered and answered itself. Its key is the call's id. */
  | { type: 'harness.result'; content: ResultBlock[]; is_error: boolean }
  | { type: 'thread.opened'; origin: ThreadOrigin }
  /** The only hands that it sees from here on. */
  | { type: 'thread.equipped'; hands: string[] }
  /** For a thread that clients are not told of. */
  | { type: 'thread.status'; status: SessionStatus; stop_reason?: StopReason }
  /** With the thread as the API shows it from now on, if it shows it. */
  | { type: 'thread.closed'; resource?: ThreadResource }
  /** What an agent or its grader is told of an outcome. */
  | { type: 'outcome.briefing'; content: TextBlock[] }
  | { type: 'outcome.verdict'; verdict: Verdict }
  | { type: 'session.archived' }
  | Forked
  /** A harness's private state. */
  | { type: 'harness.state'; data: unknown };

type Unstamped<Event> = Event extends unknown ? Omit<Event, 'id' | 'processed_at'> : never;

/** Enough to make a request again, and to know that the copy is true. Clients' lists and streams leave it out. */
export interface RequestFingerprint {
  /** The slice of the log that the thread had at hand. */
  from: number;
  to: number;
  cache?: CacheMark;
  /** Of the messages. */
  digest: string;
  /** The model that it went to, if the turn had fallen back. */
  fallback?: string;
}

interface RequestStart {
  type: 'span.model_request_start';
  /** Absent for a request that is no part of the conversation. */
  sent?: RequestFingerprint;
}

export type EventBody =
  Exclude<Unstamped<PublicEvent>, Pick<RequestStart, 'type'>> | RequestStart | InternalEvent;

/** An event on its way into the log. It has an id already if a preview or the client was told one. */
export type NewEvent = EventBody & { id?: string; key?: string };

export type LoggedEvent = EventBody & {
  id: string;
  processed_at: Timestamp;
  /** Dense from 0. */
  position: number;
  thread_id: string;
  /** The key of the effect that wrote it. */
  key?: string;
  /** Set if the primary thread's view shows it too. */
  cross_posted?: true;
};

/** What the stream of a whole log carries. */
export type LogItem = LoggedEvent | (Preview & { thread_id: string });

export type Logged<Type extends LoggedEvent['type']> = Extract<LoggedEvent, { type: Type }>;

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

export function callIdOf(result: ResultEvent): string {
  if (result.type === 'agent.mcp_tool_result') return result.mcp_tool_use_id;
  return result.type === 'user.custom_tool_result' ? result.custom_tool_use_id : result.tool_use_id;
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

/** What a harness may emit. */
export type HarnessEvent = Extract<
  EventBody,
  {
    type:
      | 'agent.message'
      | 'agent.thinking'
      | 'context.trimmed'
      | 'context.compacted'
      | 'harness.result'
      | 'harness.state';
  }
>;
