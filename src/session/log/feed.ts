import { EventEmitter } from 'node:events';
import { inBatches } from '../../store/batches.js';
import type { Sql } from '../../store/database.js';
import type { Preview } from '../../wire/events.js';
import type { LoggedEvent } from '../events.js';

export type Notice =
  | { type: 'committed'; events: LoggedEvent[] }
  | { type: 'preview'; threadId: string; preview: Preview }
  /** The log is at least this long. */
  | { type: 'moved'; length: number }
  /** Under a memory store's id, it may also have been archived. */
  | { type: 'deleted' }
  /** The id of a key, a workspace or a sign-in. */
  | { type: 'revoked'; id: string };

export const REVOCATIONS = 'revocations';
/** Told when a webhook has been queued. */
export const WEBHOOKS = 'webhooks';
/** Any notice here says that a deployment may be due at another time. */
export const SCHEDULES = 'schedules';
/** Any notice here says that a monthly limit may have been set or removed. */
export const SPEND_LIMITS = 'spend_limits';
/** Nothing is published here. A cluster's feed tells every such topic when it may have missed something, as when a node is lost. */
export const TASKS = 'tasks';

/** Tells followers that a session has moved, or, under an environment's id, that it may have work. Only a hint: what they missed, they read from the log. */
export class Feed {
  private readonly followers = new EventEmitter<Record<string, [Notice]>>().setMaxListeners(0);

  publish(sessionId: string, notice: Notice): void {
    this.followers.emit(sessionId, notice);
  }

  /** Returns the way to unsubscribe. */
  subscribe(sessionId: string, listener: (notice: Notice) => void): () => void {
    this.followers.on(sessionId, listener);
    return () => this.followers.off(sessionId, listener);
  }

  /** Tells this process's followers of whatever they may have missed. It never fails. */
  async recheck(sql: Sql): Promise<void> {
    const topics = this.followers.eventNames().map(String);
    for (const topic of topics.filter((each) => !isSession(each)))
      this.followers.emit(topic, { type: 'moved', length: 0 });
    for (const ids of inBatches(topics.filter(isSession))) {
      const query = sql.selectFrom('sessions').select(['id', 'length']).where('id', 'in', ids);
      const rows = await query.execute().catch(() => undefined);
      if (!rows) return;
      const lengths = new Map(rows.map(({ id, length }) => [id, length]));
      for (const id of ids) {
        const length = lengths.get(id);
        this.followers.emit(id, length === undefined ? { type: 'deleted' } : { type: 'moved', length });
      }
    }
  }
}

function isSession(topic: string): boolean {
  return topic.startsWith('sesn_');
}
