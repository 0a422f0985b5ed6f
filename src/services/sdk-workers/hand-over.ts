import type { Logger } from 'pino';
import { Mutex } from '../../base/mutex.js';
import type { Feed } from '../../session/log/feed.js';
import type { Wake } from '../../session/log/log.js';
import {
  availableItems,
  itemOf,
  liveItems,
  RECLAIM_MS,
  saveItem,
  stoppedItem,
} from '../../session/log/work-items.js';
import { hasWork } from '../../session/state/state.js';
import type { Sql } from '../../store/database.js';
import type { WorkRow } from '../../store/schema.js';
import { ApiError, messageOf } from '../../wire/errors.js';
import { takeFromWorkers } from './calls.js';
import type { LeaseParts, Leases } from './leases.js';

/** The SDK's worker sends a heartbeat this often, or twice a lease if that is sooner. */
const HEARTBEAT_SECONDS = 30;
/** For a heartbeat that is late. */
const SLACK = 1.2;
/** A timer may fire a little early. */
const MARGIN_MS = 50;

export interface HandOverParts extends LeaseParts {
  feed: Feed;
  wake: Wake;
  logger: Logger;
}

/** Gives an environment's sessions to its `cuttle worker`s, each as soon as no SDK worker can be running its calls. */
export class HandOver {
  private readonly turns = new Mutex();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly environmentId: string,
    private readonly parts: HandOverParts,
    private readonly leases: Leases,
    private readonly isConnected: () => boolean,
  ) {
    parts.feed.subscribe(environmentId, () => this.look());
  }

  look(): void {
    if (!this.isConnected() || this.turns.length > 1) return;
    this.turns
      .run(() => this.takeAll())
      .catch((error: unknown) =>
        this.parts.logger.warn(
          { environment: this.environmentId, reason: messageOf(error) },
          'could not give a session to a worker',
        ),
      );
  }

  /** Takes those that are free, and looks again when the next would be. */
  private async takeAll(): Promise<void> {
    const { environmentId, parts } = this;
    await this.leases.expire(environmentId);
    const items = liveItems(parts.database.read).where('environment_id', '=', environmentId);
    let next = Infinity;
    for (const row of await items.orderBy('created_at').execute()) {
      const time = await this.freeAt(row);
      // One that a poll got first is looked at again, for when that hold ends.
      if (time >= Date.now() || !(await this.take(row))) next = Math.min(next, time);
    }
    clearTimeout(this.timer);
    if (next < Infinity)
      this.timer = setTimeout(() => this.look(), Math.max(next - Date.now(), 0) + MARGIN_MS).unref();
  }

  private async freeAt({ session_id, expires_at, offered_at }: WorkRow): Promise<number> {
    if (expires_at !== null) return Date.parse(expires_at);
    const last = await this.parts.database.read
      .selectFrom('work_items')
      .selectAll()
      .where('session_id', '=', session_id)
      .where('ttl_seconds', 'is not', null)
      .orderBy('created_at', 'desc')
      .limit(1)
      .executeTakeFirst();
    return Math.max(offered_at ? Date.parse(offered_at) + RECLAIM_MS : 0, last ? toldBy(last) : 0);
  }

  private async take({ id, session_id, workspace_id }: WorkRow): Promise<boolean> {
    const { database, log, wake } = this.parts;
    const end = async (sql: Sql): Promise<void> => {
      const item = availableItems(sql, this.environmentId, RECLAIM_MS).where('id', '=', id);
      const row = await database.locking(item).executeTakeFirst();
      if (!row) throw new ApiError(409, 'Another worker has taken it.');
      await saveItem(sql, stoppedItem(itemOf(row)));
    };
    try {
      const { head } = await log.commit(session_id, takeFromWorkers, { workspaceId: workspace_id }, end);
      if (hasWork(head.state)) wake(session_id);
      return true;
    } catch (error) {
      if (error instanceof ApiError) return false;
      throw error;
    }
  }
}

/** A worker whose item was stopped by force runs calls until its next heartbeat tells it. */
function toldBy(row: WorkRow): number {
  const { latest_heartbeat_at: last } = itemOf(row);
  const seconds = Math.min(HEARTBEAT_SECONDS, (row.ttl_seconds ?? 0) / 2);
  return last ? Date.parse(last) + seconds * 1000 * SLACK : 0;
}
