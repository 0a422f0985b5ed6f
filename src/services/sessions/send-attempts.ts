// The SDK retries a send whose answer it did not get, and marks it only with a count of retries.

import { createHash } from 'node:crypto';
import { sql as raw } from 'kysely';
import { intakeOf, updateRow } from '../../session/log/session-rows.js';
import type { Draft, Stamp } from '../../session/rules/draft.js';
import type { SentEvent } from '../../session/rules/input.js';
import { hasWork } from '../../session/state/state.js';
import { inBatches } from '../../store/batches.js';
import type { Database } from '../../store/database.js';
import { prepared } from '../../store/prepared.js';
import { unlocked } from '../../store/unlocked.js';
import { isSqlite } from '../../store/word-index.js';
import type { InputEvent } from '../../wire/events.js';
import { isId } from '../../wire/ids.js';
import { jsonParts } from '../../wire/large-json.js';
import { now, secondsBetween } from '../../wire/time.js';

/** An answer that left the server can still be lost on its way. The SDK's retries then come within this time. */
const RECENT_SECONDS = 10;
/** Other nodes learn of an answer this late. The SDK waits at least 375 ms before it retries. */
const FLUSH_MS = 200;

/** What the headers of a send say. */
export interface SendAttempt {
  isRetry: boolean;
  /** The length of its body, or 0 if it gives none. */
  bytes: number;
}

interface Send extends SendAttempt {
  events: InputEvent[];
  digest: string;
}

/** Tells a retry from a new send with the same events, by what became of the attempts before it. */
export class SendAttempts {
  /** By session, the first event id of a send that was answered in full, until its row says so. */
  private readonly unsaved = new Map<string, string>();
  /** Those of them that no flush has taken yet. */
  private readonly due = new Map<string, string>();
  private flushed: Promise<unknown> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly database: Database) {}

  /** Admits a batch with `admit`, unless it is a retry of the session's latest. That gets the same answer again. */
  sendOnce(draft: Draft, { events, digest, isRetry, bytes }: Send, admit: () => SentEvent[]): SentEvent[] {
    const { lastSend } = draft;
    if (isRetry && lastSend?.digest === digest) {
      const answered = [draft.answeredSend, this.unsaved.get(draft.base.id)];
      const isUnanswered = !answered.includes(lastSend.stamps[0]?.id ?? '');
      const isInTurn = hasWork(draft.state) || draft.thread().state.turn !== null;
      if (isUnanswered || (isInTurn && secondsBetween(lastSend.at, now()) < RECENT_SECONDS))
        return lastSend.stamps.flatMap((stamp, index) =>
          events[index] ? { ...events[index], ...stamp } : [],
        );
    }
    const sent = admit();
    draft.lastSend = { digest, bytes, at: now(), stamps: sent.map(stampOf) };
    return sent;
  }

  /**
   * The retry of a first attempt that was refused is a new send, so the session forgets a latest one that it could be
   * taken for. A refused body is not read, and so is known only by its length.
   */
  async refused(workspaceId: string, sessionId: string, { isRetry, bytes }: SendAttempt): Promise<void> {
    if (isRetry || !isId(sessionId)) return;
    const row = await this.database.read
      .selectFrom('sessions')
      .select(['inbox_next', 'last_send', 'answered_send'])
      .where('id', '=', sessionId)
      .where('workspace_id', '=', workspaceId)
      .executeTakeFirst();
    if (!row || intakeOf(row).lastSend?.bytes !== bytes) return;
    await this.database.write((sql) =>
      sql
        .updateTable('sessions')
        .set({ last_send: null })
        .where('id', '=', sessionId)
        .where('last_send', '=', row.last_send)
        .execute(),
    );
  }

  /** Notes that a send was answered in full. That is saved a little late and in batches, so it adds no sync to a turn. */
  answered(sessionId: string, firstEventId: string): void {
    this.unsaved.set(sessionId, firstEventId);
    this.due.set(sessionId, firstEventId);
    this.timer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  /** If this fails, those sends count as unanswered, as they would after a crash. */
  async flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const { database, unsaved } = this;
    const save = async (answers: [string, string][]): Promise<void> => {
      const batch = database.write((sql) =>
        saveUnlocked(sql, { answers: JSON.stringify(Object.fromEntries(answers)) }),
      );
      const saved = new Set((await batch.catch(() => [])).map(({ id }) => id));
      // Each of the rest waits for its own row, and so holds up no other session.
      const rest = answers.filter(([id]) => !saved.has(id));
      await Promise.allSettled(
        rest.map(([id, answered_send]) =>
          database.write((sql) => updateRow(sql, { id, answered_send }), { locks: id }),
        ),
      );
      for (const [id, eventId] of answers) if (unsaved.get(id) === eventId) unsaved.delete(id);
    };
    const saving = Array.from(inBatches([...this.due]), save);
    this.due.clear();
    this.flushed = Promise.all([this.flushed, ...saving]).then(() => {});
    await this.flushed;
  }
}

/** `answers` is JSON, from the id of a session to that of an event. Gives the sessions that it wrote to. */
const saveUnlocked = prepared((sql, { answers }: { answers: string }) => {
  const pairs = raw`${raw.raw(isSqlite(sql) ? 'json_each' : 'json_each_text')}(${answers})`;
  const rows = sql
    .selectFrom('sessions')
    .select('id')
    .where('id', 'in', raw<string>`(select key from ${pairs})`);
  return sql
    .updateTable('sessions')
    .set({ answered_send: raw`${isSqlite(sql) ? answers : raw`cast(${answers} as jsonb)`} ->> id` })
    .where('id', 'in', unlocked(sql, rows))
    .returning('id');
});

export async function digestOf(events: InputEvent[]): Promise<string> {
  const hash = createHash('sha256');
  for await (const part of jsonParts(events)) hash.update(part);
  return hash.digest('base64url');
}

function stampOf({ id, processed_at, outcome_id, session_thread_id }: Stamp): Stamp {
  return { id, processed_at, outcome_id, session_thread_id };
}
