import { setTimeout as sleep } from 'node:timers/promises';
import { sql as raw } from 'kysely';
import type { Logger } from 'pino';
import { onClockJump } from '../../base/clock.js';
import { type Feed, SCHEDULES } from '../../session/log/feed.js';
import type { Database } from '../../store/database.js';
import type { RunError } from '../../wire/deployments.js';
import { atMillis } from '../../wire/time.js';
import { replan } from './rows.js';
import type { DeploymentRuns } from './runs.js';

const RETRY_MS = 1000;
const MAX_FAULTS = 3;
/** The longest that one timer can be set for. */
const MAX_SLEEP_MS = 2 ** 31 - 1;

const UNKNOWN: RunError = {
  type: 'unknown_error',
  message: "The server could not create the session. Its log has the cause, under this deployment's id.",
};

interface Parts {
  database: Database;
  feed: Feed;
  logger: Logger;
  runs: DeploymentRuns;
}

/**
 * Sleeps until the next time that any deployment is due, or until a schedule changes or the clock jumps.
 * In a cluster every api node does, so none is needed. The first to commit a time has run it.
 */
export class Scheduler {
  private isStopped = false;
  /** The clock may have been set back, also while no server ran. */
  private mustReplan = true;
  private alarm = new AbortController();
  /** By deployment, how often in a row its run has ended in a fault of the server's. */
  private readonly faults = new Map<string, number>();

  constructor(private readonly parts: Parts) {}

  /** Gives the way to stop. A run that is under way then commits whole, or is left for another server. */
  start(): () => void {
    const unsubscribe = this.parts.feed.subscribe(SCHEDULES, () => this.alarm.abort());
    const stopWatching = onClockJump(() => {
      this.mustReplan = true;
      this.alarm.abort();
    });
    void this.loop();
    return () => {
      unsubscribe();
      stopWatching();
      this.isStopped = true;
      this.alarm.abort();
    };
  }

  private async loop(): Promise<void> {
    while (!this.isStopped) {
      this.alarm = new AbortController();
      const next = await this.round().catch((error: unknown) => {
        if (!this.isStopped) this.parts.logger.error({ err: error }, 'schedules could not be read');
        return Date.now() + RETRY_MS;
      });
      await sleepUntil(next, this.alarm.signal);
    }
  }

  /** Runs what is due, and gives the time of the next round. */
  private async round(): Promise<number> {
    if (this.mustReplan) await replan(this.parts.database);
    this.mustReplan = false;
    const deployments = this.parts.database.read.selectFrom('deployments');
    const due = await deployments
      .select(['id', 'workspace_id'])
      .where('next_run_at', '<=', atMillis(Date.now()))
      // So that nodes share the work, and do not race for each run.
      .orderBy(raw`random()`)
      .execute();
    let isSound = true;
    for (const { id, workspace_id } of due) isSound = (await this.run(workspace_id, id)) && isSound;
    if (!isSound) return Date.now() + RETRY_MS;
    this.faults.clear();
    const first = await deployments
      .select('next_run_at')
      .where('next_run_at', 'is not', null)
      .orderBy('next_run_at')
      .limit(1)
      .executeTakeFirst();
    return first?.next_run_at ? Date.parse(first.next_run_at) : Number.POSITIVE_INFINITY;
  }

  /** Gives false after a fault, which leaves the time due. */
  private async run(workspaceId: string, id: string): Promise<boolean> {
    const { runs, logger } = this.parts;
    const faults = this.faults.get(id) ?? 0;
    try {
      if (!this.isStopped) await runs.runDue(workspaceId, id, faults < MAX_FAULTS ? undefined : UNKNOWN);
      return true;
    } catch (error) {
      logger.error({ deployment: id, err: error }, 'scheduled run failed');
      // If not even the failure could be recorded, the fault is the database's, and the session is tried again.
      this.faults.set(id, faults < MAX_FAULTS ? faults + 1 : 0);
      return false;
    }
  }
}

async function sleepUntil(time: number, signal: AbortSignal): Promise<void> {
  do
    await sleep(Math.min(Math.max(time - Date.now(), 0), MAX_SLEEP_MS), undefined, { signal }).catch(
      () => {},
    );
  while (!signal.aborted && Date.now() < time);
}
