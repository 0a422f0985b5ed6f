import { timeSlice } from '../../base/time-slices.js';
import { type Conversations, withContent } from '../../services/sessions/conversations.js';
import { namesFiles } from '../../services/sessions/file-sources.js';
import type { SendAttempt } from '../../services/sessions/send-attempts.js';
import type { LogStreamItem, PublicStreamItem } from '../../session/log/follower.js';
import { ApiError } from '../../wire/errors.js';
import {
  type EventStreamQuery,
  eventListQuery,
  eventSend,
  eventStreamQuery,
  type InputEvent,
  isToolResult,
  logQuery,
} from '../../wire/events.js';
import { type ApiCall, type ApiRoute, route } from '../route.js';
import type { SentEvents } from '../sent.js';
import type { EventStreams } from '../sse.js';

export function eventRoutes(conversations: Conversations, streams: EventStreams): ApiRoute[] {
  const audience = 'also_workers';
  const stream = async (call: ApiCall<EventStreamQuery, unknown>, isWhole: boolean): Promise<void> => {
    const { workspaceId, id, query, header, reply } = call;
    const options = { lastEventId: header('last-event-id'), isWhole };
    await streams.serve(
      reply,
      await conversations.stream(workspaceId, id, query.event_deltas ?? [], options),
    );
  };
  const send = route(
    'POST /v1/sessions/:id/events',
    { audience, body: eventSend, restore: withContent },
    async (call) => {
      if (call.reply.request.principal?.role === 'worker') requireOnlyResults(call.body.events);
      // A send does the first work of its turn, and many can arrive together.
      await timeSlice();
      const answer = await conversations.send(call, call.id, call.body.events, attemptOf(call));
      const { raw } = call.reply;
      if (!raw.closed)
        raw.once('finish', () => conversations.attempts.answered(call.id, answer.data[0]?.id ?? ''));
      return answer;
    },
  );
  return [
    {
      ...send,
      onThrottled: (call) => conversations.attempts.refused(call.workspaceId, call.id, attemptOf(call)),
    },
    route('GET /v1/sessions/:id/events', { audience, query: eventListQuery }, (call) =>
      conversations.list(call.workspaceId, call.id, call.query),
    ),
    route('GET /v1/sessions/:id/log', { query: logQuery }, (call) =>
      conversations.readLog(call.workspaceId, call.id, call.query),
    ),
    route(
      'GET /v1/sessions/:id/events/stream',
      { audience, query: eventStreamQuery },
      (call): Promise<SentEvents<PublicStreamItem>> => stream(call, false),
    ),
    route(
      'GET /v1/sessions/:id/log/stream',
      { query: eventStreamQuery },
      (call): Promise<SentEvents<LogStreamItem>> => stream(call, true),
    ),
  ];
}

function attemptOf({ header }: Pick<ApiCall<unknown, unknown>, 'header'>): SendAttempt {
  return {
    isRetry: Number(header('x-stainless-retry-count')) > 0,
    bytes: Number(header('content-length') ?? 0),
  };
}

/** A worker runs calls. It neither approves them nor gives the agent work. */
function requireOnlyResults(events: InputEvent[]): void {
  const other = events.find((event) => !isToolResult(event));
  if (other)
    throw new ApiError(
      403,
      `A worker's key sends only the results of calls. Send ${other.type} with an API key.`,
    );
  if (namesFiles(events)) throw new ApiError(403, "A worker's key opens no file. Send the content itself.");
}
