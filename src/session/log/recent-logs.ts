import { getHeapStatistics } from 'node:v8';
import { LRUCache } from 'lru-cache';
import { jsonLength } from '../../wire/large-json.js';
import type { LoggedEvent } from '../events.js';
import type { Slice } from '../session.js';

/**
 * In characters of JSON, over all sessions: room for 50 of 150,000 tokens, if the heap is not small. With what is
 * remembered of their requests, events take about three bytes for each.
 */
const CAPACITY = Math.min(96 * 1024 * 1024, Math.floor(getHeapStatistics().heap_size_limit / 16));
/** A short log is quick to read again, so thousands of them are not worth that room. */
const MAX_SESSIONS = 1000;
/** So that a session which has gone quiet takes no memory. */
const KEPT_MS = 300_000;

/** A thread's events in a slice of the log. */
interface Kept extends Required<Slice> {
  events: readonly LoggedEvent[];
  size: number;
}

/** The recent events of the sessions that ran last, so that the next turn reads only what is new. A log only grows, so none goes stale. */
export class RecentLogs {
  private readonly logs = new LRUCache<string, Map<string, Kept>>({
    max: MAX_SESSIONS,
    maxSize: CAPACITY,
    ttl: KEPT_MS,
    ttlAutopurge: true,
    sizeCalculation: (threads) => [...threads.values()].reduce((total, { size }) => total + size, 1),
  });

  /** Those that it has of a slice, from its start on, and the position that they reach. */
  recall(
    sessionId: string,
    threadId: string,
    { from, to }: Required<Slice>,
  ): { events: readonly LoggedEvent[]; to: number } {
    const kept = this.logs.get(sessionId)?.get(threadId);
    if (!kept || kept.from > from) return { events: [], to: from };
    const isWhole = kept.from === from && kept.to <= to;
    const events = isWhole
      ? kept.events
      : kept.events.filter(({ position }) => position >= from && position < to);
    return { events, to: Math.max(Math.min(kept.to, to), from) };
  }

  /** The events must all be durable. */
  remember(
    sessionId: string,
    threadId: string,
    slice: Required<Slice>,
    events: readonly LoggedEvent[],
  ): void {
    const threads = new Map(this.logs.get(sessionId));
    const last = threads.get(threadId);
    const known = last?.from === slice.from ? last : { events: [], size: 0 };
    const added = events.slice(known.events.length);
    const size = added.reduce((total, event) => total + jsonLength(event), known.size);
    this.logs.set(sessionId, threads.set(threadId, { ...slice, events, size }));
  }

  forget(sessionId: string): void {
    this.logs.delete(sessionId);
  }
}
