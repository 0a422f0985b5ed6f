// Where a session's time and tokens went. It holds names and Cuttle's own words, and none of the session's content.
// Times are milliseconds since 1970, and every `position` is that of an event in the log.

export interface Lane {
  /** A brain's is the id of its thread. */
  id: string;
  /** A `copy` is a grader's disposable copy of a hand. The `client` answers custom tools and approves calls. */
  kind: 'brain' | 'hand' | 'copy' | 'mcp' | 'web' | 'client';
  name: string;
  /** Of a brain other than the primary one. */
  role?: 'member' | 'inline' | 'advisor' | 'grader' | 'workflow';
}

export type SpanKind =
  /** A thread had work. */
  | 'running'
  | 'model'
  /** The wait before a failed request is tried again. */
  | 'retry'
  | 'tool'
  /** A call that is yet to start. It is only ever open: afterwards it is the tool span's `queued_ms`. */
  | 'queued'
  | 'provision'
  /** Provisioning that began with a checkpoint's files. */
  | 'restore'
  /** A hand's files are being saved. Its next call waits for that, as does the end of the turn. It is never open. */
  | 'checkpoint'
  /** The client's part: an approval, or a custom tool. */
  | 'approval'
  | 'answer'
  /** From the last that was heard of a harness until the next took over. */
  | 'outage';

export interface Span {
  kind: SpanKind;
  lane: string;
  position: number;
  start: number;
  /** Null while it is open. */
  end: number | null;
  /** Of the model or the tool. */
  name?: string;
  /** The brain that made the call. */
  thread?: string;
  queued_ms?: number;
  /** Set on the outage of a crash, which began at some time in this span that nobody knows. */
  at_most?: true;
  /** Absent if all went well. It is `lost` if a crash, a dead sandbox or a fork cut it off. */
  outcome?: 'error' | 'denied' | 'lost';
}

export type MarkKind =
  | 'message'
  | 'interrupt'
  | 'compaction'
  | 'trim'
  | 'fork'
  /** A call that was closed before it started. */
  | 'not_run'
  /** At the last that was heard of the harness. The crash itself came then or later. */
  | 'crash'
  /** The harness left in good order. */
  | 'handover'
  | 'takeover'
  /** When a call found that out. */
  | 'sandbox_lost'
  | 'fault';

export interface Mark {
  kind: MarkKind;
  lane: string;
  position: number;
  at: number;
  detail?: string;
}

/** A request that a model answered. Its context was the sum of the first three counts of tokens. */
export interface RequestUsage {
  lane: string;
  position: number;
  at: number;
  model: string;
  cache_read: number;
  cache_write: number;
  fresh: number;
  output: number;
  /** In US cents. Null if the model had no price. */
  cost: number | null;
  /** Set if it was no part of the conversation, such as a request for a summary. */
  aside?: true;
}

/** What the events from `from` up to `to` add. Each list but `open` continues that of the page before. */
export interface TimelinePage {
  type: 'session_timeline';
  session_id: string;
  from: number;
  to: number;
  has_more: boolean;
  /** By the server's clock. */
  now: number;
  lanes: Lane[];
  /** Those that ended, in that order. */
  spans: Span[];
  marks: Mark[];
  requests: RequestUsage[];
  /** All the spans that are open at `to`. */
  open: Span[];
}
