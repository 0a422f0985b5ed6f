import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { startChores } from '../../base/chores.js';
import { Mutexes } from '../../base/mutex.js';
import { pace } from '../../base/time-slices.js';
import type { Database } from '../../store/database.js';
import type { IndexDue } from '../../store/schema.js';
import { indexSession } from './index-session.js';

const EVERY_MS = 15_000;
const SESSIONS_PER_ROUND = 10_000;
const AT_ONCE = 4;
/** How long a search waits for the index. */
const PATIENCE_MS = 2000;

/** Keeps the listings of sessions up to date. A turn only marks its session as due, and so waits for none of this. */
export class Indexer {
  private readonly sessions = new Mutexes();
  private readonly closing = new AbortController();
  private readonly rounds = new Set<Promise<unknown>>();

  constructor(
    private readonly database: Database,
    private readonly logger: Logger,
  ) {}

  start(): void {
    const index = async (): Promise<void> => {
      await this.round('changed');
      await this.round('old');
    };
    this.closing.signal.addEventListener('abort', startChores(EVERY_MS, this.logger, { index }));
    void this.round('old');
  }

  /** Indexes what has changed in a workspace. False if that takes too long, or sessions of an older format remain. */
  async catchUp(workspaceId: string): Promise<boolean> {
    const late = sleep(PATIENCE_MS, false, { ref: false });
    const isCurrent = await Promise.race([this.round('changed', workspaceId), late]);
    return isCurrent && (await this.due('old', 1, workspaceId)).length === 0;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all(this.rounds);
  }

  /** Gives whether it indexed every session that was due. What fails is logged, and stays due. */
  private round(why: IndexDue, workspaceId?: string): Promise<boolean> {
    const round = this.indexDue(why, workspaceId).catch((error: unknown) => this.failed(error));
    this.rounds.add(round);
    return round.finally(() => this.rounds.delete(round));
  }

  private async indexDue(why: IndexDue, workspaceId?: string): Promise<boolean> {
    const { signal } = this.closing;
    if (signal.aborted) return false;
    const due = await this.due(why, SESSIONS_PER_ROUND, workspaceId);
    let isWhole = due.length < SESSIONS_PER_ROUND;
    const waiting = due.values();
    const work = async (): Promise<void> => {
      for (const { id } of waiting) {
        await pace();
        if (signal.aborted) return;
        await this.sessions
          .run(id, () => indexSession(this.database, id, signal))
          .catch((error: unknown) => {
            isWhole = this.failed(error, id);
          });
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    return isWhole && !signal.aborted;
  }

  private due(why: IndexDue, limit: number, workspaceId?: string): Promise<{ id: string }[]> {
    let rows = this.database.read.selectFrom('sessions').select('id').where('index_due', '=', why);
    // Given the bare column, SQLite could walk the whole workspace rather than the few sessions that are due.
    if (workspaceId !== undefined)
      rows = rows.where((row) => row(row('workspace_id', '||', ''), '=', workspaceId));
    return rows.orderBy('created_at', 'desc').limit(limit).execute();
  }

  private failed(error: unknown, sessionId?: string): false {
    this.logger.error({ err: error, session_id: sessionId }, 'indexing failed');
    return false;
  }
}
