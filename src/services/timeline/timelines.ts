import { setImmediate as breathe } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { selectOutlines } from '../../session/log/event-rows.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import type { Database } from '../../store/database.js';
import { invalid } from '../../wire/errors.js';
import type { TimelinePage } from '../../wire/timeline.js';
import {
  addToTimeline,
  emptyTimelineState,
  noTimelineItems,
  openSpans,
  type TimelineItems,
  type TimelineState,
} from './fold.js';

/** How many events one answer covers, and how many are read at a time. */
const [PAGE, BATCH] = [10_000, 2500];
const KEPT = { sessions: 500, each: 4 };

/** Serves timelines a page at a time. It remembers where its last answers ended, so following a session reads only what is new. */
export class Timelines {
  /** A log only grows, so none goes stale. */
  private readonly stops = new LRUCache<string, TimelineState[]>({ max: KEPT.sessions });

  constructor(
    private readonly database: Database,
    private readonly log: SessionLog,
  ) {}

  async read(workspaceId: string, id: string, from: number): Promise<TimelinePage> {
    const head = await this.log.getHead(id, { workspaceId });
    const { length } = head.state;
    if (from > length) throw invalid(`from: The log has only ${length} events.`);
    const { primaryThreadId, agent } = head.definition;
    const to = Math.min(from + PAGE, length);

    const progress = structuredClone(this.stopBefore(id, from) ?? emptyTimelineState(primaryThreadId));
    await this.advance(head, progress, from);
    const drawn = noTimelineItems();
    if (from === 0 && to > 0) drawn.lanes.push({ id: primaryThreadId, kind: 'brain', name: agent.name });
    await this.advance(head, progress, to, drawn);
    const others = (this.stops.get(id) ?? []).filter((stop) => stop.length !== to);
    this.stops.set(id, [progress, ...others].slice(0, KEPT.each));

    const page = { session_id: id, from, to, has_more: to < length, now: Date.now() };
    return { type: 'session_timeline', ...page, ...drawn, open: openSpans(progress) };
  }

  private stopBefore(id: string, position: number): TimelineState | undefined {
    const stops = (this.stops.get(id) ?? []).filter(({ length }) => length <= position);
    return stops.sort((a, b) => b.length - a.length)[0];
  }

  /** With nothing to draw on, it only catches up. */
  private async advance(
    head: SessionHead,
    progress: TimelineState,
    to: number,
    drawn?: TimelineItems,
  ): Promise<void> {
    while (progress.length < to) {
      const slice = { from: progress.length, to: Math.min(progress.length + BATCH, to) };
      const target = drawn ?? noTimelineItems();
      for (const event of await selectOutlines(this.database.read, head, slice))
        addToTimeline(progress, target, event);
      progress.length = slice.to;
      // SQLite answers without giving other requests a turn.
      if (progress.length < to) await breathe();
    }
  }
}
