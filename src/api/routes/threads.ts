import type { Conversations } from '../../services/sessions/conversations.js';
import type { SessionThreads } from '../../services/sessions/threads.js';
import type { PublicStreamItem } from '../../session/log/follower.js';
import { eventStreamQuery, threadEventsQuery } from '../../wire/events.js';
import { threadListQuery } from '../../wire/sessions.js';
import { type ApiRoute, route } from '../route.js';
import type { SentEvents } from '../sent.js';
import type { EventStreams } from '../sse.js';

const THREAD = '/v1/sessions/:id/threads/:innerId';

export function threadRoutes(
  { threads, conversations }: { threads: SessionThreads; conversations: Conversations },
  streams: EventStreams,
): ApiRoute[] {
  return [
    route('GET /v1/sessions/:id/threads', { query: threadListQuery }, (call) =>
      threads.list(call.workspaceId, call.id, call.query),
    ),
    route(`GET ${THREAD}`, {}, (call) => threads.get(call.workspaceId, call.id, call.innerId)),
    route(`POST ${THREAD}/archive`, {}, (call) => threads.archive(call, call.id, call.innerId)),
    route(`GET ${THREAD}/events`, { query: threadEventsQuery }, (call) =>
      conversations.list(call.workspaceId, call.id, { ...call.query, order: 'asc' }, call.innerId),
    ),
    route(
      `GET ${THREAD}/stream`,
      { query: eventStreamQuery },
      async ({ workspaceId, id, innerId, query, header, reply }): Promise<SentEvents<PublicStreamItem>> => {
        const from = { lastEventId: header('last-event-id'), threadId: innerId };
        await streams.serve(
          reply,
          await conversations.stream(workspaceId, id, query.event_deltas ?? [], from),
        );
      },
    ),
  ];
}
