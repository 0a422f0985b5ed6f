import { isDeepStrictEqual } from 'node:util';
import { fastSpread } from '../../base/fast-spread.js';
import { invalid } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { jsonLength } from '../../wire/large-json.js';
import type { Payer, SpendLimit } from '../../wire/spend-limits.js';
import { isFromFastClock, now, nowAfter, type Timestamp } from '../../wire/time.js';
import type { LoggedEvent, NewEvent, WaitingEvent } from '../events.js';
import type { InboxEntry, SessionDefinition, SessionHead } from '../session.js';
import { fold, type SessionState, threadOf } from '../state/state.js';
import type { ThreadState } from '../state/thread-state.js';
import { isCrossPosted } from '../state/views.js';

/** What the server adds to an event that a client has sent. */
export interface Stamp {
  id: string;
  processed_at: Timestamp | null;
  outcome_id?: string;
  session_thread_id?: string | null;
}

/** What a session keeps only in order to take in input. */
export interface Intake {
  nextInboxNumber: number;
  lastSend: {
    digest: string;
    /** The length of its request's body. Format 1 did not keep it. */
    bytes?: number;
    at: Timestamp;
    stamps: Stamp[];
  } | null;
  /** The first event id of the last send that is known to have been answered in full. */
  answeredSend: string | null;
}

/**
 * A session while a change to it is being decided. Each append is folded at once, so the next
 * decision sees it. The log commits all of a draft or none, with no other writer in between.
 */
export class Draft {
  readonly appended: LoggedEvent[] = [];
  definition: SessionDefinition;
  state: SessionState;
  inbox: InboxEntry[];
  epoch: number;
  holder: string | undefined;
  limit: SpendLimit | undefined;
  /** What `limit` would be, if it did not stay reached until `liftLimit`. */
  limitNow: SpendLimit | undefined;
  nextInboxNumber: number;
  lastSend: Intake['lastSend'];
  readonly answeredSend: string | null;

  constructor(
    readonly base: SessionHead,
    private readonly intake: Intake = { nextInboxNumber: 0, lastSend: null, answeredSend: null },
  ) {
    this.nextInboxNumber = intake.nextInboxNumber;
    this.lastSend = intake.lastSend;
    this.answeredSend = intake.answeredSend;
    this.definition = base.definition;
    this.state = base.state;
    this.inbox = base.inbox;
    this.epoch = base.epoch;
    this.holder = base.holder;
    this.limit = base.limit;
  }

  get head(): SessionHead {
    return {
      ...this.base,
      definition: this.definition,
      state: this.state,
      inbox: this.inbox,
      epoch: this.epoch,
      holder: this.holder,
      limit: this.limit,
    };
  }

  get changed(): boolean {
    const { base } = this;
    return (
      this.state !== base.state ||
      this.definition !== base.definition ||
      this.inbox !== base.inbox ||
      this.epoch !== base.epoch ||
      this.limit !== base.limit ||
      this.lastSend !== this.intake.lastSend
    );
  }

  thread(id: string = this.definition.primaryThreadId): ThreadDraft {
    return new ThreadDraft(this, id);
  }

  /** Those that are open, the primary one first. */
  get threads(): ThreadDraft[] {
    const ids = new Set([this.definition.primaryThreadId, ...Object.keys(this.state.threads)]);
    return [...ids].map((id) => this.thread(id));
  }

  append(event: NewEvent, threadId: string = this.definition.primaryThreadId): LoggedEvent {
    const logged: LoggedEvent = fastSpread(event, {
      id: event.id ?? newId('sevt'),
      processed_at: isFromFastClock(this.state.updatedAt) ? now() : nowAfter(this.state.updatedAt),
      position: this.state.length,
      thread_id: threadId,
    });
    if (threadId !== this.definition.primaryThreadId && isCrossPosted(logged, this.state))
      logged.cross_posted = true;
    this.appended.push(logged);
    this.state = fold(this.state, logged);
    return logged;
  }

  chargeTo(payer: Payer): void {
    if (!isDeepStrictEqual(payer, this.definition.payer)) this.definition = { ...this.definition, payer };
  }

  /** Takes note of how the limits stand. Only a change that will wake the session may lift one. */
  meet(limit: SpendLimit | undefined): void {
    this.limitNow = limit;
    const isLifted = this.limit?.is_reached && !limit?.is_reached;
    if (!isLifted && !isDeepStrictEqual(limit, this.limit)) this.limit = limit;
  }

  requireOpen(): void {
    if (this.state.archivedAt !== null)
      throw invalid(`The session ${this.base.id} is archived, so it cannot change.`);
  }

  /** Starts a new epoch. Whoever held the last one can write no more. */
  takeOver(): void {
    this.epoch += 1;
  }
}

/** A draft, seen from one of its threads. */
export class ThreadDraft {
  constructor(
    readonly session: Draft,
    readonly id: string,
  ) {}

  get state(): ThreadState {
    return threadOf(this.session.state, this.id);
  }

  get isPrimary(): boolean {
    return this.id === this.session.definition.primaryThreadId;
  }

  get name(): string {
    return this.state.origin?.name ?? this.session.definition.agent.name;
  }

  /** The types of the events in its inbox, oldest first. */
  get waiting(): WaitingEvent['type'][] {
    return waitingFor(this.session, this.id);
  }

  append(event: NewEvent): LoggedEvent {
    return this.session.append(event, this.id);
  }

  enqueue(event: WaitingEvent): void {
    const { session, id: threadId } = this;
    const entry = { number: session.nextInboxNumber++, size: jsonLength(event), threadId, event };
    session.inbox = [...session.inbox, entry];
  }

  awaits(...types: WaitingEvent['type'][]): boolean {
    return this.waiting.some((type) => types.includes(type));
  }

  /** Removes the waiting events of these types from its inbox, oldest first. */
  take(...types: WaitingEvent['type'][]): WaitingEvent[] {
    const { session } = this;
    const taken = session.inbox.filter(
      ({ threadId, event }) => threadId === this.id && types.includes(event.type),
    );
    if (taken.length > 0) session.inbox = session.inbox.filter((entry) => !taken.includes(entry));
    return taken.map(({ event }) => event);
  }
}

/** With no thread named, for any. */
export function waitingFor({ inbox }: { inbox: InboxEntry[] }, threadId?: string): WaitingEvent['type'][] {
  return inbox
    .filter((entry) => threadId === undefined || entry.threadId === threadId)
    .map(({ event }) => event.type);
}
