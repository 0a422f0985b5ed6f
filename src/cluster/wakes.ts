import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { Waker } from '../harness/harness.js';
import type { Staged } from '../session/log/log.js';
import { retryTimeOf, type SessionState } from '../session/state/state.js';
import { inBatches } from '../store/batches.js';
import type { Sql } from '../store/database.js';
import { fromJson } from '../store/schema.js';
import { now, type Timestamp } from '../wire/time.js';
import type { Peers } from './peers.js';
import type { Jobs, NewJob } from './queues.js';

/** A workspace's load is counted this far, and this often. */
const [MAX_LOAD, LOAD_MS] = [100_000, 1000];
/** Each workspace that has this many times as much work as another comes after it. */
const LOAD_RATIO = 4;

export interface WakeJob {
  sessionId: string;
  workspaceId: string;
}

/** Puts sessions with work on the queue. A session has at most one job running, and one to follow it. */
export class Wakes implements Waker {
  private readonly loads = new LRUCache<string, { sessions: number; countedAt: number }>({ max: 10_000 });

  constructor(private readonly parts: { jobs: Jobs<WakeJob>; sql: Sql; peers: Peers; logger: Logger }) {}

  /** If this fails, the sweep finds the session. With `claimed` it was idle, so no harness has it. */
  wake(sessionId: string, claimed?: Staged<unknown>): void {
    const { sql, logger } = this.parts;
    const send = async (): Promise<void> => {
      if (claimed) return this.add({ sessionId, workspaceId: claimed.head.workspaceId });
      this.nudge(sessionId);
      const row = await sql
        .selectFrom('sessions')
        .select('workspace_id')
        .where('id', '=', sessionId)
        .executeTakeFirst();
      if (row) await this.add({ sessionId, workspaceId: row.workspace_id });
    };
    send().catch((error: unknown) =>
      logger.warn({ session: sessionId, err: error }, 'could not queue a wake'),
    );
  }

  async add(wake: WakeJob): Promise<void> {
    this.loadOf(wake.workspaceId).sessions += 1;
    await this.parts.jobs.add([this.jobFor(wake, true)]);
  }

  /** A timer is a job of its own, so that it keeps no earlier wake from running. */
  async addAt(wake: WakeJob, at: Timestamp): Promise<void> {
    const opts = {
      delay: Math.max(Date.parse(at) - Date.now(), 0),
      deduplication: { id: `${wake.sessionId}@${Date.parse(at)}` },
    };
    await this.parts.jobs.add([{ name: 'timer', data: wake, opts }]);
  }

  /** Queues every session that has work by the log, and that no node says it runs. */
  async sweep(): Promise<void> {
    const { sql, jobs, peers } = this.parts;
    const sessions = sql.selectFrom('sessions').select(['id', 'workspace_id', 'inbox_size']);
    const running = await sessions.where('status', '=', 'running').execute();
    const retrying = await sessions.select('state').where('status', '=', 'rescheduling').execute();
    const due = retrying.filter(
      ({ state, inbox_size }) =>
        inbox_size > 0 || (retryTimeOf(fromJson<SessionState>(state)) ?? '') <= now(),
    );
    const withWork = [...running, ...due];
    for (const { id, inbox_size } of withWork) if (inbox_size > 0) this.nudge(id);
    const held = new Set(
      (await peers.askAll(['harness'], 'sessions.running', null)).flatMap(([, ids]) => ids),
    );
    for (const rows of inBatches(withWork.filter(({ id }) => !held.has(id)))) {
      await jobs.add(
        rows.map(({ id, workspace_id }) => this.jobFor({ sessionId: id, workspaceId: workspace_id }, false)),
      );
    }
  }

  private nudge(sessionId: string): void {
    void this.parts.peers.askAll(['harness'], 'session.nudge', sessionId);
  }

  private jobFor(wake: WakeJob, keepLastIfActive: boolean): NewJob<WakeJob> {
    const priority = Math.floor(Math.log(this.loadOf(wake.workspaceId).sessions + 1) / Math.log(LOAD_RATIO));
    return {
      name: 'wake',
      data: wake,
      opts: { priority, deduplication: { id: wake.sessionId, keepLastIfActive } },
    };
  }

  /** The last count, and this node's wakes since. No wake waits for a new one. */
  private loadOf(workspaceId: string): { sessions: number } {
    const load = this.loads.get(workspaceId) ?? { sessions: 0, countedAt: Number.NEGATIVE_INFINITY };
    if (performance.now() - load.countedAt < LOAD_MS) return load;
    load.countedAt = performance.now();
    this.loads.set(workspaceId, load);
    const { sql } = this.parts;
    const running = sql.selectFrom('sessions').select('id').where('status', '=', 'running');
    sql
      .selectFrom(running.where('workspace_id', '=', workspaceId).limit(MAX_LOAD).as('running'))
      .select(sql.fn.countAll().as('count'))
      .executeTakeFirstOrThrow()
      .then(
        ({ count }) => Object.assign(load, { sessions: Number(count) }),
        () => {},
      );
    return load;
  }
}
