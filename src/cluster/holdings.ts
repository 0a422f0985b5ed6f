// Which node holds each session with work, as its row says. One that no node holds is waiting: those rows are the queue.
//
// A session is held under its node's lease, so holding it costs no write however long it lasts.

import { sql as raw } from 'kysely';
import type { Database, Sql } from '../store/database.js';
import { now } from '../wire/time.js';
import { liveNodes } from './membership.js';

/** Spelt out as the indexes have it, so that a prepared plan can use them. */
const HAS_WORK = raw<boolean>`status in ('running', 'rescheduling')`;

export interface SessionRef {
  id: string;
  workspaceId: string;
}

/** How many of a workspace's sessions wait. */
export interface Backlog {
  workspaceId: string;
  count: number;
}

const withWork = (sql: Sql) => sql.selectFrom('sessions').where(HAS_WORK);
const waiting = (sql: Sql) => withWork(sql).where('holder', 'is', null);
const liveHarnesses = (sql: Sql) => liveNodes(sql).select('id').where('roles', 'like', '%"harness"%');

export class Holdings {
  constructor(private readonly database: Database) {}

  /** Nothing, unless it has work. */
  find(id: string): Promise<(SessionRef & { holder: string | null }) | undefined> {
    return withWork(this.database.read)
      .select(['id', 'workspace_id as workspaceId', 'holder'])
      .where('id', '=', id)
      .executeTakeFirst();
  }

  heldBy(node: string): Promise<(SessionRef & { inboxSize: number })[]> {
    return withWork(this.database.read)
      .select(['id', 'workspace_id as workspaceId', 'inbox_size as inboxSize'])
      .where('holder', '=', node)
      .execute();
  }

  /** The workspace that has waited longest comes first. */
  backlogs(): Promise<Backlog[]> {
    return waiting(this.database.read)
      .select(['workspace_id as workspaceId', raw<number>`count(*)::integer`.as('count')])
      .groupBy('workspace_id')
      .orderBy(({ fn }) => fn.min('waiting_since'))
      .execute();
  }

  /** Gives a node those of a workspace's sessions that have waited longest, and that nobody is changing. */
  take(node: string, workspaceId: string, count: number): Promise<SessionRef[]> {
    return this.database.write((sql) => {
      const own = waiting(sql).select('id').where('workspace_id', '=', workspaceId);
      return sql
        .with('next', () => own.orderBy('waiting_since').limit(count).forUpdate().skipLocked())
        .updateTable('sessions')
        .set({ holder: node })
        .where('id', 'in', (each) => each.selectFrom('next').select('id'))
        .returning(['id', 'workspace_id as workspaceId'])
        .execute();
    });
  }

  /** Puts a session at the back of the queue, if that node holds it. */
  async release(node: string, id: string): Promise<void> {
    await this.database.write(
      (sql) =>
        sql
          .updateTable('sessions')
          .set({ holder: null, waiting_since: now() })
          .where('id', '=', id)
          .where('holder', '=', node)
          .execute(),
      { locks: id },
    );
  }

  /** Frees all that a node holds, unless it is a harness node whose lease runs. Those sessions keep their place in the queue. */
  async releaseIfGone(node: string): Promise<void> {
    await this.database.write(
      (sql) => {
        const held = withWork(sql)
          .select('id')
          .where('holder', '=', node)
          .where(({ not, exists }) => not(exists(liveHarnesses(sql).where('id', '=', node))));
        // In order, so that two nodes that do this at once cannot deadlock.
        const ids = held.orderBy('id').forUpdate();
        return sql.updateTable('sessions').set({ holder: null }).where('id', 'in', ids).execute();
      },
      { locks: node },
    );
  }

  /** For nodes that went while no other was there to see it. */
  async releaseOrphans(): Promise<void> {
    const { read } = this.database;
    const gone = await withWork(read)
      .select('holder')
      .distinct()
      .where('holder', 'is not', null)
      .where('holder', 'not in', liveHarnesses(read))
      .$narrowType<{ holder: string }>()
      .execute();
    for (const { holder } of gone) await this.releaseIfGone(holder);
  }
}
