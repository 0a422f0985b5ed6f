// Brings one session's listing up to date, reading only the events that it does not cover yet.

import { pace } from '../../base/time-slices.js';
import { inSteps } from '../../store/batches.js';
import type { Database, Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import type { LoggedEvent } from '../events.js';
import { logPiecesOf } from '../log/event-rows.js';
import { headOf, updateRow } from '../log/session-rows.js';
import type { SessionHead } from '../session.js';
import { attentionOf } from '../state/attention.js';
import { type SessionState, threadOf } from '../state/state.js';
import { lastActivityOf, ownEventBytes } from './footprint.js';
import { type Indexed, readIndexed, saveListing } from './listing-rows.js';
import { wordsIn } from './words.js';

const MESSAGES = ['user.message', 'agent.message'] satisfies LoggedEvent['type'][];
const EVENTS_PER_READ = 1000;
const WORDS_PER_PART = 300;
const WORDS_REMEMBERED = 100_000;

const rowOf = (sql: Sql, id: string) => sql.selectFrom('sessions').selectAll().where('id', '=', id);

/** It is safe to stop at any point, and to run on two nodes at once. */
export async function indexSession(database: Database, id: string, signal: AbortSignal): Promise<void> {
  const due = await rowOf(database.read, id).where('index_due', 'is not', null).executeTakeFirst();
  if (!due) return;
  const { known, ...before } = await readIndexed(database.read, id);
  const from = before.length;

  /** False if the session has been deleted. */
  const save = (words: Set<string>, indexed: Indexed): Promise<boolean> =>
    database.write(
      async (sql) => {
        const row = await database.locking(rowOf(sql, id)).executeTakeFirst();
        if (!row) return false;
        const head = headOf(row);
        await saveListing(sql, head, [...words], indexed, lastActivityOf(row));
        if (indexed.length !== row.length) return true;
        const state = from === 0 ? await withPastFailure(sql, head) : head.state;
        await updateRow(sql, {
          id,
          index_due: null,
          attention: attentionOf({ ...head, state }),
          ...(state !== head.state && { state: JSON.stringify(state) }),
        });
        return true;
      },
      { locks: id },
    );

  const fresh = new Set<string>();
  for await (const text of messagesOf(database.read, headOf(due), from)) {
    for (const words of wordsIn(text)) {
      for (const word of words) if (!known.has(word)) fresh.add(word);
      await pace();
      if (signal.aborted) return;
      if (fresh.size < WORDS_PER_PART) continue;
      if (!(await save(fresh, before))) return;
      if (known.size < WORDS_REMEMBERED) for (const word of fresh) known.add(word);
      fresh.clear();
    }
  }
  const logBytes = before.logBytes + (await ownEventBytes(database.read, id, from, due.length));
  await save(fresh, { length: due.length, logBytes });
}

async function* messagesOf(sql: Sql, head: SessionHead, from: number): AsyncGenerator<string> {
  for (const piece of await logPiecesOf(sql, head, { from, to: head.state.length })) {
    const segment = sql.selectFrom('events').where('segment_id', '=', piece.segment_id);
    for (let start = piece.from_position; start < piece.to_position; start += EVENTS_PER_READ) {
      const messages = await segment
        .select(['position', 'size'])
        .where('position', '>=', start)
        .where('position', '<', Math.min(start + EVENTS_PER_READ, piece.to_position))
        .where('type', 'in', MESSAGES)
        .execute();
      for (const step of inSteps(messages, ({ size }) => size)) {
        const positions = step.map(({ position }) => position);
        for (const { text } of await segment.select('text').where('position', 'in', positions).execute())
          yield text ?? '';
      }
      await pace();
    }
  }
}

/** A state that was stored in format 1 does not say that its last turn failed, but its log does. */
async function withPastFailure(sql: Sql, { id, definition, state }: SessionHead): Promise<SessionState> {
  const primary = threadOf(state, definition.primaryThreadId);
  if (primary.status !== 'idle' || primary.failed) return state;
  const last = await sql
    .selectFrom('events')
    .select('body')
    .where('segment_id', '=', id)
    .where('thread_id', '=', definition.primaryThreadId)
    .where('type', 'in', ['session.thread_status_idle', 'session.forked'])
    .orderBy('position', 'desc')
    .limit(1)
    .executeTakeFirst();
  const event = last && fromJson<LoggedEvent>(last.body);
  if (event?.type !== 'session.thread_status_idle' || event.stop_reason.type !== 'retries_exhausted')
    return state;
  return {
    ...state,
    threads: { ...state.threads, [definition.primaryThreadId]: { ...primary, failed: true } },
  };
}
