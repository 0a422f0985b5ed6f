// What clients see of a log: one thread's public events. The primary thread's view is the session's.

import type { ResultBlock } from '../../wire/content.js';
import { PUBLIC_TYPES, type PublicEvent } from '../../wire/events.js';
import { isCall, isThreadStatus, isUserEvent, type Logged, type LoggedEvent } from '../events.js';
import type { Attribution } from '../schemas/logged-event.js';
import type { SessionHead } from '../session.js';
import { awaitsClient, openCall } from './open-calls.js';
import type { SessionState } from './state.js';

export interface View {
  threadId: string;
  /** Whether it shows what other threads have cross-posted. */
  isPrimary: boolean;
  /** Set if it is the log itself: every thread, and the internal records. */
  isWhole?: boolean;
}

export function viewOf({ definition }: SessionHead, threadId = definition.primaryThreadId): View {
  return { threadId, isPrimary: threadId === definition.primaryThreadId };
}

/** Whether an event of another thread belongs in the primary one's view: its status, and all that involves the client. */
export function isCrossPosted(event: LoggedEvent, { servedBy }: SessionState): boolean {
  if (isCall(event)) return awaitsClient(openCall(event, servedBy));
  if (event.type === 'user.interrupt') return event.session_thread_id != null;
  return isUserEvent(event) || isThreadStatus(event);
}

const publicTypes = new Set<string>(PUBLIC_TYPES);

function isPublic(event: LoggedEvent): event is Logged<PublicEvent['type']> {
  return publicTypes.has(event.type);
}

export function publicEventsIn({ threadId, isPrimary }: View, events: readonly LoggedEvent[]): PublicEvent[] {
  return events
    .filter(isPublic)
    .filter((event) => event.thread_id === threadId || (isPrimary && event.cross_posted))
    .map(({ position, thread_id, key, cross_posted, ...logged }) => {
      const event = logged.type === 'span.model_request_start' ? withoutRequest(logged) : asSent(logged);
      return thread_id === threadId ? event : { ...event, session_thread_id: thread_id };
    });
}

function withoutRequest<Start extends { sent?: unknown }>({ sent, ...start }: Start): Omit<Start, 'sent'> {
  return start;
}

/** An event as the client sent it: with no actor, and naming a file where the log holds its bytes. */
export function asSent<Event extends { type: string } & Attribution>(logged: Event): Event {
  const event = logged.actor ? { ...logged } : logged;
  if (event.actor) delete event.actor;
  const content = contentOf(event);
  if (!content.some((block) => 'file_id' in block)) return event;
  const sent = content.map((block) => {
    if (!('file_id' in block)) return block;
    const { file_id, ...rest } = block;
    return { ...rest, source: { type: 'file', file_id } };
  });
  return { ...event, content: sent };
}

/** The blocks of an event that a client sent. */
export function contentOf(event: { type: string; content?: ResultBlock[] }): ResultBlock[] {
  return isUserEvent(event) ? (event.content ?? []) : [];
}
