import type { LoggedEvent } from '../../session/events.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { invalid, notFound } from '../../wire/errors.js';

/** A session as it is now, and one event of its log. */
export interface Moment {
  head: SessionHead;
  event: LoggedEvent;
}

export async function findMoment(
  log: SessionLog,
  workspaceId: string,
  sessionId: string,
  eventId: string,
): Promise<Moment> {
  const head = await log.getHead(sessionId, { workspaceId });
  const [event] = await log.findEvents(head, [eventId]);
  if (event) return { head, event };
  throw head.inbox.some((entry) => entry.event.id === eventId)
    ? invalid(
        `The agent has not taken up ${eventId} yet, so it has no place in the log. Ask again once it has.`,
      )
    : notFound('event of this session', eventId);
}
