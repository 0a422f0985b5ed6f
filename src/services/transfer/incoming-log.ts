// A log on its way in. Its events are stored batch by batch, under an id that no session has until the last commit.

import { MB } from '../../base/units.js';
import type { WaitingEvent } from '../../session/events.js';
import { type LoggedEvent, unsavedKey } from '../../session/events.js';
import { eraseFrom } from '../../session/log/erasures.js';
import { insertEvents, selectEvents } from '../../session/log/event-rows.js';
import { haltCopiedWork, undeliveredEventIds } from '../../session/rules/copied-logs.js';
import { Draft } from '../../session/rules/draft.js';
import { assertEvent, assertWaiting } from '../../session/schemas/logged-event.js';
import type { SessionHead } from '../../session/session.js';
import { unsavedCalls } from '../../session/state/hand-use.js';
import { MAX_OUTCOMES } from '../../session/state/outcome-state.js';
import { fold, type SessionState, threadOf } from '../../session/state/state.js';
import { MAX_SCRIPTS } from '../../session/state/tasks.js';
import { WORKFLOW_LIMITS } from '../../session/state/workflow-state.js';
import { inBatches, inSteps } from '../../store/batches.js';
import type { Database, Sql } from '../../store/database.js';
import { readJson } from '../../wire/archive-values.js';
import { invalid } from '../../wire/errors.js';
import { MAX_HANDS } from '../../wire/hands.js';
import { fromNow, now } from '../../wire/time.js';
import { checkpointIdIn } from './incoming-hands.js';

export const EVENTS_PER_ENTRY = 500;
const MAX_OPEN_THREADS = 200 + WORKFLOW_LIMITS.openRuns * WORKFLOW_LIMITS.threadsAtOnce;
const MAX_OPEN_CALLS = 1000;
const MAX_UNSAVED_CALLS = 10_000;
const MAX_WAITING = { events: 2000, size: 65 * MB };

/** The id of a row just before the log, by which one that a crash left unfinished is found. */
const UNFINISHED = 'unfinished';
const ABANDONED_AFTER_MS = 86_400_000;

const UNKNOWN =
  'The session was exported before this call had a result. Its outcome is unknown, and it will not be run again.';

const UNSAVED = 'The session was exported before the files of this call had been checkpointed.';

export class IncomingLog {
  private state: SessionState;
  private readonly waiting: WaitingEvent[] = [];
  private waitingSize = 0;
  private received = 0;

  /** `length` is the number of events that the archive says it holds. */
  constructor(
    private readonly database: Database,
    readonly head: SessionHead,
    private readonly length: number,
  ) {
    this.state = head.state;
  }

  async begin(): Promise<void> {
    const { id: segment_id, workspaceId: workspace_id } = this.head;
    const mark = { position: -1, id: UNFINISHED, type: UNFINISHED, thread_id: '', size: 0, body: '' };
    await this.database.write((sql) =>
      sql
        .insertInto('events')
        .values({ ...mark, workspace_id, segment_id, processed_at: now() })
        .execute(),
    );
  }

  async addEvents(bytes: Buffer): Promise<void> {
    for (const lines of inSteps(linesOf(bytes), ({ length }) => length)) {
      const events = lines.flatMap((line) => this.admit(readJson(line)));
      await this.checkIds(events);
      await this.database.write((sql) => insertEvents(sql, this.head, events));
    }
  }

  addWaiting(bytes: Buffer): void {
    const event = readJson(bytes);
    assertWaiting(event);
    this.waitingSize += bytes.length;
    if (this.waiting.push(event) > MAX_WAITING.events || this.waitingSize > MAX_WAITING.size)
      throw invalid('More input waits than an inbox holds.');
  }

  /** The session as it will start: idle, with nothing under way. */
  async settle(): Promise<Draft> {
    if (this.received !== this.length)
      throw invalid(`archive: It should hold ${this.length} events, and holds ${this.received}.`);
    await this.checkIds(this.waiting);
    const draft = new Draft({ ...this.head, state: this.state });
    for (const event of this.waiting) draft.thread().enqueue(event);
    const slice = { from: 0, to: this.state.length, ids: undeliveredEventIds(this.state) };
    haltCopiedWork(draft, this.state, await selectEvents(this.database.read, this.head, slice), UNKNOWN);
    for (const thread of draft.threads) {
      // No sandbox is there to save these from. The result of the next call names them, so that needs no warning.
      const finished = unsavedCalls(threadOf(this.state, thread.id));
      for (const [hand, { unsaved }] of Object.entries(thread.state.hands)) {
        const id = unsaved.at(-1)?.id;
        if (id)
          thread.append({
            type: 'hand.advice',
            hand,
            key: unsavedKey(id),
            text: finished.includes(id) ? UNSAVED : undefined,
          });
      }
    }
    const { status, archivedAt } = draft.state;
    if (
      status !== 'idle' ||
      draft.threads.some(({ state }) => state.status !== 'idle') ||
      archivedAt !== null
    )
      throw invalid("archive: The log's status events are in an order that no session has.");
    return draft;
  }

  /** Call it in the transaction that makes the session. It fails well before a sweep could have begun. */
  async finish(sql: Sql): Promise<void> {
    await sql
      .deleteFrom('events')
      .where('segment_id', '=', this.head.id)
      .where('position', '=', -1)
      .where('processed_at', '>', fromNow(-ABANDONED_AFTER_MS / 2))
      .returning('id')
      .executeTakeFirstOrThrow();
  }

  private admit(event: unknown): LoggedEvent[] {
    assertEvent(event);
    const { position, thread_id } = event;
    if (position !== this.received++)
      throw invalid(`position: Expected ${this.received - 1}, and found ${position}.`);
    const isKnown =
      thread_id === this.head.definition.primaryThreadId || Object.hasOwn(this.state.threads, thread_id);
    if (isKnown === (event.type === 'thread.opened'))
      throw invalid(`thread_id: The session has ${isKnown ? 'that thread already' : 'no such thread'}.`);
    // The copy of an archived session can go on.
    if (event.type === 'session.archived' && this.received === this.length) return [];

    if (event.type === 'hand.checkpoint')
      event.checkpoint_id &&= checkpointIdIn(this.head.id, event.hand, event.checkpoint_id);
    this.state = fold(this.state, event);
    const { threads, unread, outcomes, closed, checkpoints, workflows = [], unreported = [] } = this.state;
    if (
      Object.keys(threads).length > MAX_OPEN_THREADS ||
      unread.length + unreported.length > MAX_WAITING.events ||
      workflows.length > WORKFLOW_LIMITS.openRuns ||
      workflows.some(({ retries }) => retries.length > WORKFLOW_LIMITS.threadsAtOnce) ||
      outcomes.length > MAX_OUTCOMES
    )
      throw invalid(
        'The log has more threads, unread messages, workflow runs or outcomes than a session can.',
      );
    const thread = threadOf(this.state, thread_id);
    if (
      new Set([...Object.keys(thread.hands), ...closed.hands, ...Object.keys(checkpoints)]).size > MAX_HANDS
    )
      throw invalid(`The log names over ${MAX_HANDS} hands.`);
    if (thread.calls.length > MAX_OPEN_CALLS || unsavedCalls(thread).length > MAX_UNSAVED_CALLS)
      throw invalid('Too many calls are open, or in no checkpoint.');
    if ((thread.scripts?.length ?? 0) > MAX_SCRIPTS || (thread.news?.length ?? 0) > MAX_WAITING.events)
      throw invalid('Too many scripts are open, or the model has too much to be told.');
    return [event];
  }

  private async checkIds(events: { id: string }[]): Promise<void> {
    const ids = events.map(({ id }) => id);
    const stored = this.database.read
      .selectFrom('events')
      .select('id')
      .where('segment_id', '=', this.head.id);
    let repeats = new Set(ids).size < ids.length;
    for (const batch of inBatches(ids))
      repeats ||= (await stored.where('id', 'in', batch).execute()).length > 0;
    if (repeats) throw invalid('id: Two events have the same one.');
  }
}

function linesOf(bytes: Buffer): Buffer[] {
  const lines: Buffer[] = [];
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf('\n', start) + 1 || bytes.length;
    if (lines.push(bytes.subarray(start, end)) > EVENTS_PER_ENTRY)
      throw invalid(`An entry may hold at most ${EVENTS_PER_ENTRY} events.`);
    start = end;
  }
  return lines;
}

/** Erases an unfinished log from its end, a little at a time, so that its mark is the last to go. */
export async function discardLog(database: Database, id: string): Promise<void> {
  const rows = database.read.selectFrom('events').select('position').where('segment_id', '=', id);
  if (await rows.where('position', '=', -1).executeTakeFirst()) await eraseFrom(database, id, -1);
}

export async function discardAbandonedLogs(database: Database): Promise<void> {
  const marks = await database.read
    .selectFrom('events')
    .select('segment_id')
    .where('id', '=', UNFINISHED)
    .where('processed_at', '<', fromNow(-ABANDONED_AFTER_MS))
    .execute();
  for (const { segment_id } of marks) await discardLog(database, segment_id);
}
