import { EventEmitter, on } from 'node:events';
import type { UsageMetrics } from '../../base/usage-metrics.js';
import { AS_SYSTEM } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { foremostOf, limitsOn } from '../../store/limit-rows.js';
import { notify } from '../../store/outbox.js';
import { prepared } from '../../store/prepared.js';
import type { SessionRow } from '../../store/schema.js';
import type { Charge } from '../../store/usage-rows.js';
import { notFound } from '../../wire/errors.js';
import { isId, newId } from '../../wire/ids.js';
import type { Payer } from '../../wire/spend-limits.js';
import { now } from '../../wire/time.js';
import type { LoggedEvent, NewEvent } from '../events.js';
import { Draft } from '../rules/draft.js';
import {
  type EventQuery,
  type FoundEvents,
  resolveSlice,
  type Session,
  type SessionDefinition,
  type SessionHead,
  type Slice,
} from '../session.js';
import { hasWork, initialState } from '../state/state.js';
import { accountOf, labelsOf, saveCharges } from './charges.js';
import { eraseReleased, releaseLog } from './erasures.js';
import { selectEvents, sharePrefix } from './event-rows.js';
import type { Feed } from './feed.js';
import { forgetInbox, readInbox } from './inbox-rows.js';
import { RecentLogs } from './recent-logs.js';
import { searchLog } from './search.js';
import {
  HAS_ENDPOINTS,
  HAS_LIMITS,
  headOf,
  insertSession,
  intakeOf,
  type OpenedRow,
  updateSession,
} from './session-rows.js';
import { stateAt } from './snapshots.js';

/** Thrown at a harness whose session has been taken over. */
export class StaleEpochError extends Error {}

/**
 * Who is asking. A session of any other workspace is not found. A harness also names its epoch, and is refused once
 * that is over. A `payer` is charged for the session's work from this change on.
 */
export type Access = { workspaceId: string; epoch?: number; payer?: Payer } | typeof AS_SYSTEM;

export interface Commit<Result> {
  head: SessionHead;
  events: LoggedEvent[];
  result: Result;
}

/** A change that is decided, and on its way to the disk. */
export interface Staged<Result> extends Commit<Result> {
  durable: Promise<void>;
}

/** `claimed` is a change that has just started a new epoch for the harness. */
export type Wake = (sessionId: string, claimed?: Staged<unknown>) => void;

export interface NewSession {
  workspaceId: string;
  definition: SessionDefinition;
  /** The log starts as the first `length` events of another session's. */
  prefix?: { sessionId: string; length: number };
}

/** Other rows that must be written in the same transaction. */
type Alongside<Result> = (sql: Sql, commit: Commit<Result>) => Promise<void>;

const rowOf = (sql: Sql, id: string) =>
  sql.selectFrom('sessions').selectAll().select([HAS_LIMITS, HAS_ENDPOINTS]).where('id', '=', id);
const readRow = prepared((sql, { id }: { id: string }) => rowOf(sql, id));

/** The sessions of a server: for each, an append-only log, its fold, and an inbox. */
export class SessionLog {
  readonly recent = new RecentLogs();
  /** The node, if any, that is to hold a session from the very commit that opens its turn. */
  firstHolder = (): string | undefined => undefined;
  /** By PostgreSQL transaction, the row that it has locked, as its last change left it. Only changes to that row share one. */
  private readonly lockedRows = new WeakMap<Sql, OpenedRow>();
  private readonly lockRow = prepared((sql, { id }: { id: string }) => this.database.locking(rowOf(sql, id)));

  constructor(
    private readonly database: Database,
    private readonly feed: Feed,
    /** Sees every event that this process commits, once it is durable. */
    private readonly observer?: (head: SessionHead, events: LoggedEvent[]) => void,
    private readonly metrics?: UsageMetrics,
  ) {}

  async emitEvent(id: string, event: NewEvent, access: Access): Promise<LoggedEvent> {
    return (await this.commit(id, (draft) => draft.append(event), access)).result;
  }

  async getEvents(id: string, slice: Slice, access: Access): Promise<LoggedEvent[]> {
    return this.eventsOf(await this.getHead(id, access), slice);
  }

  async getSession(id: string, access: Access): Promise<Session> {
    const head = await this.getHead(id, access);
    return { ...head, events: await this.eventsOf(head) };
  }

  async getHead(id: string, access: Access): Promise<SessionHead> {
    return (await this.open(this.database.read, id, access)).base;
  }

  /** A slice of the log as it stood at `head`. */
  eventsOf(head: SessionHead, slice: Slice = {}, threadId?: string): Promise<LoggedEvent[]> {
    return selectEvents(this.database.read, head, { ...resolveSlice(slice, head.state.length), threadId });
  }

  /** The same, as light copies. An event that format 1 stored still comes whole. */
  lightEventsOf(head: SessionHead, slice: Required<Slice>, threadId?: string): Promise<LoggedEvent[]> {
    return selectEvents(this.database.read, head, { ...slice, threadId, isLight: true });
  }

  findEvents(head: SessionHead, ids: string[]): Promise<LoggedEvent[]> {
    return selectEvents(this.database.read, head, { from: 0, to: head.state.length, ids });
  }

  search(head: SessionHead, query: EventQuery & { threadId?: string }): Promise<FoundEvents> {
    return searchLog(this.database.read, head, query);
  }

  /** Looks at a session now, and again after each commit, until `look` finds something. */
  async until<Result>(
    id: string,
    access: Access,
    signal: AbortSignal,
    look: (head: SessionHead) => Promise<Result | undefined>,
  ): Promise<Result> {
    const session = new EventEmitter();
    const changes = on(session, 'change', { signal });
    const unsubscribe = this.feed.subscribe(id, ({ type }) => type !== 'preview' && session.emit('change'));
    try {
      for (;;) {
        const found = await look(await this.getHead(id, access));
        if (found !== undefined) return found;
        await changes.next();
      }
    } finally {
      unsubscribe();
      await changes.return?.();
    }
  }

  /** The ids of the sessions that a harness should be running. */
  async withWork(): Promise<string[]> {
    const query = this.database.read.selectFrom('sessions').select('id');
    return (await query.where('status', 'in', ['running', 'rescheduling']).execute()).map(({ id }) => id);
  }

  /** Lets `decide` change the session as it stands, with no other writer in between. If it throws, nothing changes. */
  async commit<Result>(
    id: string,
    decide: (draft: Draft) => Result,
    access: Access,
    alongside?: Alongside<Result>,
  ): Promise<Commit<Result>> {
    const { durable, ...commit } = await this.stage(id, decide, access, alongside);
    await durable;
    return commit;
  }

  /** As `commit`, but may resolve sooner. Nothing of the change may leave the process before `durable` does. */
  stage<Result>(
    id: string,
    decide: (draft: Draft) => Result,
    access: Access,
    alongside?: Alongside<Result>,
  ): Promise<Staged<Result>> {
    return new Promise((resolve, reject) => {
      const staged = (commit: Commit<Result>): void => resolve({ durable, ...commit });
      let charges: Charge[] = [];
      const change = async (sql: Sql): Promise<Commit<Result>> => {
        const row = await this.find(sql, id, access);
        const draft = await this.draftOf(sql, row);
        if (access !== AS_SYSTEM && access.payer) draft.chargeTo(access.payer);
        const limits = row.has_limits ? await limitsOn(sql, accountOf(draft.head)) : [];
        draft.meet(foremostOf(limits));
        const result = decide(draft);
        if (draft.epoch !== draft.base.epoch && !hasWork(draft.base.state)) draft.holder = this.firstHolder();
        charges = await saveCharges(sql, draft, limits);
        if (charges.length > 0) draft.meet(foremostOf(limits, charges));
        const updated = draft.changed ? await updateSession(sql, draft, row) : row;
        if (sql.isTransaction && !alongside) this.lockedRows.set(sql, updated);
        else this.lockedRows.delete(sql);
        const commit = { head: draft.head, events: draft.appended, result };
        await alongside?.(sql, commit);
        return commit;
      };
      const follows = access !== AS_SYSTEM && access.epoch !== undefined;
      const durable = this.database.write(change, { applied: staged, locks: id, follows }).then((commit) => {
        this.announce(commit);
        for (const charge of charges)
          this.metrics?.add(labelsOf(accountOf(commit.head), charge.model), charge.counts);
        staged(commit);
      });
      durable.catch(reject);
    });
  }

  async create<Result>(
    session: NewSession,
    decide: (draft: Draft) => Result,
    alongside?: Alongside<Result>,
  ): Promise<Commit<Result>> {
    const { workspaceId, definition, prefix } = session;
    const created = await this.database.write(async (sql) => {
      const source = prefix && (await this.open(sql, prefix.sessionId, { workspaceId })).base;
      const createdAt = now();
      const state = source ? await stateAt(sql, source, prefix.length) : initialState(createdAt);
      const id = newId('sesn');
      const draft = new Draft({
        id,
        workspaceId,
        createdAt,
        definition,
        state,
        epoch: 0,
        tailStart: state.length,
        inbox: [],
      });
      const result = decide(draft);
      if (hasWork(draft.state)) draft.holder = this.firstHolder();
      await insertSession(sql, draft);
      if (source) await sharePrefix(sql, draft.base, source, state.length);
      const commit = { head: draft.head, events: draft.appended, result };
      await alongside?.(sql, commit);
      return commit;
    });
    this.announce(created);
    return created;
  }

  /** Deletes the session at once, unless `before` throws, and resolves when its events are erased. Those that another log shares stay for that log. */
  async delete(
    id: string,
    access: Access,
    before?: (sql: Sql, head: SessionHead) => Promise<void>,
  ): Promise<void> {
    await this.database.write(async (sql) => {
      const { base } = await this.open(sql, id, access);
      await before?.(sql, base);
      await releaseLog(sql, base);
      if (base.definition.trialOf === undefined)
        await notify(sql, base.workspaceId, { type: 'session.deleted', id, session_id: id });
      await sql.deleteFrom('sessions').where('id', '=', id).execute();
    });
    this.recent.forget(id);
    forgetInbox(id);
    this.feed.publish(id, { type: 'deleted' });
    await eraseReleased(this.database, id);
  }

  private announce({ head, events }: Commit<unknown>): void {
    if (head.state.servedBy === 'client')
      this.feed.publish(head.definition.hands[0].recipe.environmentId, { type: 'committed', events: [] });
    if (events.length === 0) return;
    this.feed.publish(head.id, { type: 'committed', events });
    this.observer?.(head, events);
  }

  private async open(sql: Sql, id: string, access: Access): Promise<Draft> {
    return this.draftOf(sql, await this.find(sql, id, access));
  }

  private async find(sql: Sql, id: string, access: Access): Promise<OpenedRow> {
    const isWrite = sql !== this.database.read;
    const read = isWrite ? this.lockRow : readRow;
    const row = isId(id) && (this.lockedRows.get(sql) ?? (await read(sql, { id }))[0]);
    if (!row) throw notFound('session', id);
    if (access !== AS_SYSTEM) checkAccess(row, access);
    return row;
  }

  private async draftOf(sql: Sql, row: SessionRow): Promise<Draft> {
    return new Draft(headOf(row, await readInbox(sql, row), sql !== this.database.read), intakeOf(row));
  }
}

function checkAccess(row: SessionRow, { workspaceId, epoch }: Exclude<Access, typeof AS_SYSTEM>): void {
  if (row.workspace_id !== workspaceId) throw notFound('session', row.id);
  if (epoch !== undefined && epoch !== row.epoch)
    throw new StaleEpochError(`Epoch ${epoch} of ${row.id} is over. The session is at epoch ${row.epoch}.`);
}
