import type { Sql } from '../../store/database.js';
import type { Preview, PreviewType, PublicEvent } from '../../wire/events.js';
import { newId } from '../../wire/ids.js';
import { now } from '../../wire/time.js';
import type { LoggedEvent, LogItem } from '../events.js';
import type { SessionHead, Slice } from '../session.js';
import { publicEventsIn, type View } from '../state/views.js';
import { type LogRef, selectPage } from './event-rows.js';
import type { Feed, Notice } from './feed.js';
import { OutputReader, type OutputSource } from './output-reader.js';

export type PublicStreamItem = PublicEvent | Preview;
export type LogStreamItem = LogItem | Extract<PublicEvent, { type: 'session.deleted' }>;
export type StreamItem = PublicStreamItem | LogStreamItem;

/** How far a reader may fall behind before it is served from the log instead of from memory. */
const MAX_NOTICES = 1000;
const CATCH_UP_EVENTS = 500;

/** One reader of a session's live stream. It gets every public event once and in order. */
export class Follower {
  private notices: Notice[] = [];
  /** The length that the log is known to have reached. */
  private known = 0;
  private arrived: (() => void) | undefined;
  /** The thread of each preview in progress. */
  private readonly previewing = new Map<string, string>();
  /** The latest events that could have had a preview. From another node, one can arrive after its event was read. */
  private shown: string[] = [];
  private stopped = false;
  private lagging = false;
  private readonly unsubscribe: () => void;
  private readonly output: OutputReader | undefined;

  /** Subscribes at once, so nothing is missed between here and reading the head for `follow`. With `outputs`, it also gets what commands print. */
  constructor(
    private readonly sql: Sql,
    feed: Feed,
    sessionId: string,
    private readonly previews: readonly PreviewType[],
    outputs?: OutputSource,
  ) {
    this.output = outputs && new OutputReader(outputs, sessionId, () => this.arrived?.());
    this.unsubscribe = feed.subscribe(sessionId, (notice) => this.notice(notice));
  }

  stop(): void {
    this.stopped = true;
    this.unsubscribe();
    this.output?.stop();
    this.arrived?.();
  }

  /** Until the reader asks for its next batch, what happens is left in the log. */
  congested(): void {
    this.lagging = true;
  }

  /** Batches of what happens from position `from` on, until the thread ends or `stop` is called. */
  follow(
    { id, workspaceId, tailStart, state }: SessionHead,
    view: View,
    from: number,
  ): AsyncGenerator<StreamItem[]> {
    const isOver =
      state.status === 'terminated' || !(view.isPrimary || Object.hasOwn(state.threads, view.threadId));
    this.known = Math.max(this.known, state.length);
    this.output?.beginAt(state);
    // A stream can be open for days, so it keeps no more of the session than this.
    return this.batches({ id, workspaceId, tailStart }, view, { from, to: isOver ? state.length : Infinity });
  }

  private async *batches(
    log: LogRef,
    view: View,
    { from, to }: Required<Slice>,
  ): AsyncGenerator<StreamItem[]> {
    const { threadId, isWhole } = view;
    let position = from;
    let ended = false;

    const show = (events: LoggedEvent[]): StreamItem[] => {
      const unseen = events.filter((event) => event.position >= position);
      position += unseen.length;
      if (!this.stopped) for (const event of unseen) this.output?.follow(event);
      const own = unseen.filter((event) => isWhole || event.thread_id === threadId);
      ended ||=
        unseen.some(({ type }) => type === 'session.archived') ||
        own.some((event) => event.type === 'thread.closed' && event.thread_id === threadId);
      for (const event of own) if (event.type === 'span.model_request_end') this.endPreviews(event.thread_id);
      if (this.previews.length > 0) this.shown = [...this.shown, ...own.map(({ id }) => id)].slice(-100);
      return isWhole ? unseen : publicEventsIn(view, unseen);
    };

    const itemsIn = (notice: Notice): StreamItem[] => {
      if (notice.type === 'deleted') {
        ended = true;
        return [{ type: 'session.deleted', id: newId('sevt'), processed_at: now() }];
      }
      if (notice.type === 'preview') {
        const { preview, threadId: thread_id } = notice;
        const isShown = (isWhole || thread_id === threadId) && this.admit(preview, thread_id);
        return isShown ? [isWhole ? { ...preview, thread_id } : preview] : [];
      }
      if (notice.type === 'committed' && (notice.events[0]?.position ?? 0) <= position)
        return show(notice.events);
      if (notice.type === 'committed' || (notice.type === 'moved' && notice.length > position))
        this.skipTo(notice);
      return [];
    };

    /** What has arrived together goes out together, as far as the first gap. */
    const takeNotices = (): StreamItem[] => {
      const items: StreamItem[][] = [];
      while (!ended && position >= this.known) {
        const notice = this.notices.shift();
        if (!notice) break;
        items.push(itemsIn(notice));
      }
      return items.flat();
    };

    while (!this.stopped && !ended && position < to) {
      this.lagging = false;
      if (position < this.known) {
        const slice = { from: position, to: this.known };
        const { events } = await selectPage(this.sql, log, slice, CATCH_UP_EVENTS);
        // The events can be gone only if the session is, and a notice of that is on its way.
        if (events.length === 0) this.known = position;
        yield show(events);
      } else if (this.notices.length > 0) {
        const items = takeNotices();
        if (items.length > 0) yield items;
      } else {
        const printed = this.output?.takeUnread() ?? [];
        if (printed.length > 0) yield printed;
        else
          await new Promise<void>((resolve) => {
            this.arrived = resolve;
          });
      }
    }
  }

  private notice(notice: Notice): void {
    if (notice.type === 'preview' && this.previews.length === 0) return;
    if (this.lagging || this.notices.length >= MAX_NOTICES) {
      for (const dropped of this.notices.splice(0)) this.skipTo(dropped);
    }
    this.notices.push(notice);
    this.arrived?.();
  }

  /** Leaves a notice's events to be read from the log. Previews in progress stop, since none may skip a part. */
  private skipTo(notice: Notice): void {
    this.previewing.clear();
    if (notice.type === 'moved') this.known = Math.max(this.known, notice.length);
    if (notice.type === 'committed')
      this.known = Math.max(this.known, (notice.events.at(-1)?.position ?? 0) + 1);
  }

  private admit(preview: Preview, threadId: string): boolean {
    if (preview.type === 'event_delta') return this.previewing.has(preview.event_id);
    if (!this.previews.includes(preview.event.type) || this.shown.includes(preview.event.id)) return false;
    this.previewing.set(preview.event.id, threadId);
    return true;
  }

  private endPreviews(threadId: string): void {
    for (const [id, thread] of this.previewing) if (thread === threadId) this.previewing.delete(id);
  }
}
