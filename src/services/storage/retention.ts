import type { Logger } from 'pino';
import { pace } from '../../base/time-slices.js';
import { DAY_MS } from '../../base/units.js';
import { addAuditRecords } from '../../catalog/audit.js';
import type { Config } from '../../config/config.js';
import { lastActivityOf } from '../../session/listing/footprint.js';
import type { Indexer } from '../../session/listing/indexer.js';
import { hasWork, type SessionState } from '../../session/state/state.js';
import { openWorkflows } from '../../session/state/workflow-state.js';
import type { Database, Sql } from '../../store/database.js';
import { fromJson, type SessionRow } from '../../store/schema.js';
import { SYSTEM_ACTOR } from '../../wire/actors.js';
import { invalid, isNotFound } from '../../wire/errors.js';
import type { RetentionDryRun, RetentionQuery, SessionTotals } from '../../wire/storage.js';
import { fromNow, type Timestamp } from '../../wire/time.js';
import type { Sessions } from '../sessions/sessions.js';
import { FOOTPRINT, type Footprint, sizedSessions } from './sized-sessions.js';

const SESSIONS_PER_BATCH = 100;
const NONE: SessionTotals = { sessions: 0, bytes: 0 };

type Position = Pick<Footprint, 'active_at' | 'session_id'>;

const START: Position = { active_at: '', session_id: '' };

class BecameActive extends Error {}

interface Parts {
  config: Pick<Config, 'retention' | 'checkpoints'>;
  database: Database;
  indexer: Indexer;
  sessions: Sessions;
  logger: Logger;
  defaultWorkspaceId: string;
}

/** Erases the sessions that have been idle for too long. Their listings suggest which, and each one's own row decides. */
export class Retention {
  private isClosed = false;

  constructor(private readonly parts: Parts) {}

  async dryRun(workspaceId: string, { limit, page, ...query }: RetentionQuery): Promise<RetentionDryRun> {
    const { config, database, indexer, defaultWorkspaceId } = this.parts;
    const configured_days = config.retention.session_days;
    const days = query.days ?? configured_days;
    const cutoff = days === null ? '' : cutoffFor(days);
    const is_indexing = !(await indexer.catchUp(workspaceId));
    const found = await this.batch(workspaceId, cutoff, page ? positionIn(page) : START, limit + 1);
    const last = found.length > limit ? found[limit - 1] : undefined;
    const workspace = await this.totals(workspaceId, cutoff);
    return {
      type: 'retention_dry_run',
      configured_days,
      days,
      workspace,
      server: workspaceId === defaultWorkspaceId ? await this.withOtherWorkspaces(workspace, cutoff) : null,
      data: await sizedSessions(database.read, found.slice(0, limit)),
      next_page: last ? `${last.active_at}_${last.session_id}` : null,
      is_indexing,
    };
  }

  /** It stops after half of the time between two rounds of chores, and the next round goes on. */
  async sweep(): Promise<void> {
    const { config, indexer } = this.parts;
    const days = config.retention.session_days;
    if (days === null) return;
    const cutoff = cutoffFor(days);
    const deadline = performance.now() + config.checkpoints.collect_every_seconds * 500;
    for (const workspaceId of await this.workspaceIds()) {
      await indexer.catchUp(workspaceId);
      for await (const id of this.due(workspaceId, cutoff)) {
        if (this.isClosed) return;
        await this.erase(workspaceId, id, cutoff);
        if (performance.now() > deadline) return;
      }
    }
  }

  close(): void {
    this.isClosed = true;
  }

  private async erase(workspaceId: string, id: string, cutoff: Timestamp): Promise<void> {
    const { sessions, logger } = this.parts;
    const confirm = async (sql: Sql): Promise<void> => {
      const row = await sql.selectFrom('sessions').selectAll().where('id', '=', id).executeTakeFirstOrThrow();
      if (hasWork(row) || isPausedByLimit(row) || lastActivityOf(row) >= cutoff) throw new BecameActive();
      await addAuditRecords(sql, { workspaceId, actor: SYSTEM_ACTOR, via: 'retention' }, [
        { action: 'session_deleted', resource: { type: 'session', id }, session_id: id },
      ]);
    };
    await sessions.delete(workspaceId, id, confirm).catch((error: unknown) => {
      if (!isNotFound(error) && !(error instanceof BecameActive))
        logger.error({ session: id, err: error }, 'could not erase a session that is past its retention');
    });
  }

  private async *due(workspaceId: string, cutoff: Timestamp): AsyncGenerator<string> {
    for (let after: Position | undefined = START; after; ) {
      const batch = await this.batch(workspaceId, cutoff, after, SESSIONS_PER_BATCH);
      for (const { session_id } of batch) yield session_id;
      after = batch.at(-1);
    }
  }

  private async batch(
    workspaceId: string,
    cutoff: Timestamp,
    after: Position,
    limit: number,
  ): Promise<Footprint[]> {
    return this.idleSince(workspaceId, cutoff, await this.pausedIn(workspaceId))
      .select(FOOTPRINT)
      .where(({ eb, refTuple, tuple }) =>
        eb(refTuple('active_at', 'session_id'), '>', tuple(after.active_at, after.session_id)),
      )
      .orderBy('active_at')
      .orderBy('session_id')
      .limit(limit)
      .execute();
  }

  private async totals(workspaceId: string, cutoff: Timestamp): Promise<SessionTotals> {
    await pace();
    const { sessions, bytes } = await this.idleSince(workspaceId, cutoff, await this.pausedIn(workspaceId))
      .select(({ fn }) => [fn.countAll().as('sessions'), fn.sum('bytes').as('bytes')])
      .executeTakeFirstOrThrow();
    return { sessions: Number(sessions), bytes: Number(bytes) };
  }

  private async withOtherWorkspaces(ofDefault: SessionTotals, cutoff: Timestamp): Promise<SessionTotals> {
    const all = { ...ofDefault };
    for (const id of await this.workspaceIds()) {
      const { sessions, bytes } = id === this.parts.defaultWorkspaceId ? NONE : await this.totals(id, cutoff);
      all.sessions += sessions;
      all.bytes += bytes;
    }
    return all;
  }

  private async pausedIn(workspaceId: string): Promise<string[]> {
    const atLimit = await this.parts.database.read
      .selectFrom('sessions')
      .select(['id', 'state', 'limit_due'])
      .where('limit_due', 'is not', null)
      .where('workspace_id', '=', workspaceId)
      .execute();
    return atLimit.filter(isPausedByLimit).map(({ id }) => id);
  }

  /** Leaves out those that work or are `paused`, those whose listings are behind, those that a case or a running eval needs, and those being erased. */
  private idleSince(workspaceId: string, cutoff: Timestamp, paused: string[]) {
    const { read } = this.parts.database;
    const ids = read.selectFrom('sessions').select('id');
    const ofEvals = read.selectFrom('eval_sessions').select('session_id as id');
    // An eval keeps its starting points until it has ended.
    const withStarts = read.selectFrom('eval_sessions').select('owner_id').where('role', '=', 'start');
    const spared = ids
      .where('status', 'in', ['running', 'rescheduling'])
      .unionAll(ids.where('index_due', 'is not', null))
      .unionAll(ofEvals.where('role', 'in', ['start', 'copy']))
      .unionAll(ofEvals.where('owner_id', 'in', withStarts))
      .unionAll(read.selectFrom('erasures').select('session_id as id'));
    return read
      .selectFrom('session_listings')
      .where('workspace_id', '=', workspaceId)
      .where('active_at', '<', cutoff)
      .where('session_id', 'not in', spared)
      .$if(paused.length > 0, (rows) => rows.where('session_id', 'not in', paused));
  }

  private async workspaceIds(): Promise<string[]> {
    return (await this.parts.database.read.selectFrom('workspaces').select('id').execute()).map(
      ({ id }) => id,
    );
  }
}

/** Whether it is at a monthly limit in the middle of a turn or a workflow run. */
function isPausedByLimit(row: Pick<SessionRow, 'state' | 'limit_due'>): boolean {
  if (row.limit_due === null) return false;
  const state = fromJson<SessionState>(row.state);
  return (
    Object.values(state.threads).some(({ turn }) => turn !== null) ||
    openWorkflows(state).some(({ interrupt }) => !interrupt)
  );
}

function cutoffFor(days: number): Timestamp {
  return fromNow(-Math.min(days * DAY_MS, Date.now()));
}

function positionIn(page: string): Position {
  const [, active_at, session_id] = /^([\dT:.-]+Z)_(\w+)$/.exec(page) ?? [];
  if (!active_at || !session_id) throw invalid('page: Must be the next_page of an earlier answer.');
  return { active_at, session_id };
}
