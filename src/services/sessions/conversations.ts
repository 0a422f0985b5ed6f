import * as z from 'zod';
import type { Files } from '../../catalog/files.js';
import type { LoggedEvent } from '../../session/events.js';
import type { Feed } from '../../session/log/feed.js';
import { Follower, type StreamItem } from '../../session/log/follower.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import type { OutputSource } from '../../session/log/output-reader.js';
import { answeredIds, isPrompt, receive, type SentEvent } from '../../session/rules/input.js';
import { liftLimit } from '../../session/rules/limits.js';
import { resolveSlice, type SessionHead } from '../../session/session.js';
import { hasWork } from '../../session/state/state.js';
import { asSent, type View, viewOf } from '../../session/state/views.js';
import type { Caller } from '../../store/caller.js';
import type { Database } from '../../store/database.js';
import { invalid, quote } from '../../wire/errors.js';
import type { EventListQuery, InputEvent, LogQuery, PreviewType, PublicEvent } from '../../wire/events.js';
import { decodeCursor, encodeCursor, type Page } from '../../wire/paging.js';
import { listEvents } from './event-list.js';
import { withFileContents } from './file-sources.js';
import { digestOf, type SendAttempt, SendAttempts } from './send-attempts.js';
import { findThread } from './threads.js';

export interface LiveStream<Item = StreamItem> {
  /** The `Last-Event-ID` that resumes from where this stream begins. */
  startsAfter: string;
  batches: AsyncIterable<Item[]>;
  /** Says that the reader has fallen behind, so that nothing more is kept in memory for it. */
  congested(): void;
  stop(): void;
}

interface Parts {
  database: Database;
  log: SessionLog;
  feed: Feed;
  files: Files;
  outputs: OutputSource;
  wake: Wake;
}

/** A receipt leaves out the content of its events, which may be large, and which a repeat brings with it. */
function withoutContent(event: SentEvent): object {
  return { ...event, content: undefined };
}

const keptSend = z.object({ data: z.array(z.looseObject({})) });

/** The answer to a repeated send, from its receipt and its request. */
export function withContent(kept: unknown, { events }: { events: InputEvent[] }): object {
  const contents = events.map((event) => ('content' in event ? event.content : undefined));
  return { data: keptSend.parse(kept).data.map((event, index) => ({ ...event, content: contents[index] })) };
}

/** What clients say to sessions, and hear from them. */
export class Conversations {
  readonly attempts: SendAttempts;

  constructor(private readonly parts: Parts) {
    this.attempts = new SendAttempts(parts.database);
  }

  async send(
    caller: Caller,
    id: string,
    sent: InputEvent[],
    attempt: SendAttempt = { isRetry: false, bytes: 0 },
  ): Promise<{ data: SentEvent[] }> {
    const { log, files, wake } = this.parts;
    const { workspaceId, actor, payer, receipt } = caller;
    const events = await withFileContents(files, workspaceId, sent, 'events');
    const ids = answeredIds(events);
    const calls = ids.length > 0 ? await log.findEvents(await log.getHead(id, { workspaceId }), ids) : [];
    const asked = events.map(asSent);
    const digest = await digestOf(asked);
    // With a key, the client has said for itself what is a retry.
    const isRetry = attempt.isRetry && !caller.hasIdempotencyKey;
    const send = { isRetry, bytes: attempt.bytes, events: asked, digest };

    const change = await log.stage(
      id,
      (draft) => {
        liftLimit(draft);
        const admit = (): SentEvent[] => receive(draft, events, calls, actor).map(asSent);
        const data = this.attempts.sendOnce(draft, send, admit);
        return { data, claimed: draft.epoch !== draft.base.epoch };
      },
      { workspaceId, payer: events.some(isPrompt) ? payer : undefined },
      receipt && ((sql, { result }) => receipt(sql, { data: result.data.map(withoutContent) }, id)),
    );
    const { head, result, durable } = change;
    // A new turn's first model request need not wait for the sync. The acknowledgement does.
    if (result.claimed) wake(id, change);
    await durable;
    if (!result.claimed && hasWork(head.state)) wake(id);
    return { data: result.data };
  }

  async list(
    workspaceId: string,
    id: string,
    query: EventListQuery,
    threadId?: string,
  ): Promise<Page<PublicEvent>> {
    const { database, log } = this.parts;
    const head = await log.getHead(id, { workspaceId });
    return listEvents(database.read, head, await this.view(head, threadId), query);
  }

  /** A page of the log itself, internal records included. Its first page fixes the slice, though the log grows. */
  async readLog(workspaceId: string, id: string, query: LogQuery): Promise<Page<LoggedEvent>> {
    const { log } = this.parts;
    const head = await log.getHead(id, { workspaceId });
    const list = { list: `log:${id}`, order: query.order };
    const view = query.thread_id === undefined ? undefined : viewOf(head, query.thread_id);
    const cursor = decodeCursor(query, list);
    const slice = resolveSlice(cursor ? { from: cursor.position, to: cursor.end } : query, head.state.length);
    const { events, more } = await log.search(head, { ...query, ...slice, ...view });
    const last = events.at(-1)?.position ?? 0;
    const rest =
      query.order === 'asc' ? { position: last + 1, end: slice.to } : { position: slice.from, end: last };
    return {
      data: events,
      next_page: more ? encodeCursor({ ...list, ...rest, time: head.createdAt }) : null,
    };
  }

  /** Once this resolves, the stream misses nothing. It replays only what came after `lastEventId`. */
  async stream(
    workspaceId: string,
    id: string,
    previews: PreviewType[],
    { lastEventId, threadId, isWhole }: { lastEventId?: string; threadId?: string; isWhole?: boolean },
  ): Promise<LiveStream> {
    const { database, feed, log, outputs } = this.parts;
    const view = await this.view(await log.getHead(id, { workspaceId }), threadId);
    const follower = new Follower(database.read, feed, id, previews, isWhole ? outputs : undefined);
    try {
      const head = await log.getHead(id, { workspaceId });
      const startsAfter = lastEventId ?? head.state.lastEventId ?? id;
      const from =
        lastEventId === undefined ? head.state.length : await this.positionAfter(head, lastEventId);
      return {
        startsAfter,
        batches: follower.follow(head, { ...view, isWhole }, from),
        congested: () => follower.congested(),
        stop: () => follower.stop(),
      };
    } catch (error) {
      follower.stop();
      throw error;
    }
  }

  private async view(head: SessionHead, threadId: string | undefined): Promise<View> {
    if (threadId !== undefined) await findThread(this.parts.log, head, threadId);
    return viewOf(head, threadId);
  }

  /** The session's own id stands for the start of its log. */
  private async positionAfter(head: SessionHead, eventId: string): Promise<number> {
    if (eventId === head.id) return 0;
    const [event] = await this.parts.log.findEvents(head, [eventId]);
    if (!event) throw invalid(`Last-Event-ID: This session has streamed no event ${quote(eventId)}.`);
    return event.position + 1;
  }
}
