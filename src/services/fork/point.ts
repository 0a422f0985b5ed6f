import { toolUses, wasCutShort } from '../../model/model.js';
import type { LoggedEvent } from '../../session/events.js';
import { selectEvents } from '../../session/log/event-rows.js';
import { searchLog } from '../../session/log/search.js';
import { definitionAt, stateAt } from '../../session/log/snapshots.js';
import { PROMPTS } from '../../session/rules/turns.js';
import type { SessionHead } from '../../session/session.js';
import { type SessionState, threadOf } from '../../session/state/state.js';
import type { Sql } from '../../store/database.js';
import { invalid, quote } from '../../wire/errors.js';

/** A session as it stood just after one of its events. Input that was waiting is no part of it. */
export async function headAt(sql: Sql, head: SessionHead, eventId: string): Promise<SessionHead> {
  const [event] = await selectEvents(sql, head, { from: 0, to: head.state.length, ids: [eventId] });
  if (!event) {
    throw invalid(
      head.inbox.some((entry) => entry.event.id === eventId)
        ? `event_id: The agent has not taken up ${eventId} yet. Fork once it has, or at an earlier event.`
        : `event_id: This session has no event ${quote(eventId)}.`,
    );
  }
  const state = await stateWithWholeResponse(sql, head, event);
  return { ...head, state, definition: await definitionAt(sql, head, state.length), inbox: [] };
}

/** Whether the model was to speak next: a message or a round of calls had no response yet. */
export async function awaitsModel(sql: Sql, head: SessionHead): Promise<boolean> {
  const threadId = head.definition.primaryThreadId;
  const { turn, unfinished } = threadOf(head.state, threadId);
  if (turn === null) return unfinished;
  const types = [...PROMPTS, 'model.news', 'model.response'];
  const [last] = (await searchLog(sql, head, { from: turn, threadId, types, order: 'desc', limit: 1 }))
    .events;
  if (last?.type !== 'model.response') return last !== undefined;
  return toolUses(last.response).length > 0 || wasCutShort(last.response);
}

/** A response is one record, which its public events follow. The model sees all of it, so clients must too. */
async function stateWithWholeResponse(
  sql: Sql,
  head: SessionHead,
  event: LoggedEvent,
): Promise<SessionState> {
  const state = await stateAt(sql, head, event.position + 1);
  const threadId = event.thread_id;
  if (threadOf(state, threadId).request === null) return state;

  const types = ['span.model_request_start', 'model.response', 'model.aside'];
  const before = await searchLog(sql, head, { to: state.length, threadId, types, order: 'desc', limit: 1 });
  if (before.events[0]?.type === 'span.model_request_start') return state;
  const ends = { from: state.length, threadId, types: ['span.model_request_end'], limit: 1 };
  const [end] = (await searchLog(sql, head, ends)).events;
  return end ? stateAt(sql, head, end.position + 1) : state;
}
