import type { Config } from '../../config/config.js';
import type { SessionLog } from '../../session/log/log.js';
import { itemOf, liveItems, offerItem, saveItem, stoppedItem } from '../../session/log/work-items.js';
import { hasWork, type SessionState } from '../../session/state/state.js';
import type { Database, Sql } from '../../store/database.js';
import type { WorkRow } from '../../store/schema.js';
import { ApiError, isNotFound, notFound } from '../../wire/errors.js';
import { isId } from '../../wire/ids.js';
import { patchMetadata } from '../../wire/metadata.js';
import { fromNow, now, nowAfter } from '../../wire/time.js';
import {
  type Heartbeat,
  type HeartbeatQuery,
  NO_HEARTBEAT,
  type WorkItem,
  type WorkUpdate,
} from '../../wire/work.js';
import { noteSent } from './calls.js';

export interface ItemRef {
  workspaceId: string;
  environmentId: string;
  workId: string;
}

export interface LeaseParts {
  database: Database;
  log: SessionLog;
  config: Pick<Config, 'workers'>;
}

/** The life of a work item that has been offered: acknowledged, kept alive, and stopped or run out. */
export class Leases {
  constructor(private readonly parts: LeaseParts) {}

  async get(ref: ItemRef): Promise<WorkItem> {
    return itemOf(await this.find(this.parts.database.read, ref));
  }

  update(ref: ItemRef, { metadata: patch }: WorkUpdate): Promise<WorkItem> {
    return this.change(ref, (sql, item) =>
      saveItem(sql, { ...item, metadata: patchMetadata(item.metadata, patch) }),
    );
  }

  acknowledge(ref: ItemRef): Promise<WorkItem> {
    return this.change(ref, async (sql, item) => {
      if (item.state === 'starting') return item;
      if (item.state !== 'queued') throw new ApiError(409, `This work item is already ${item.state}.`);
      const expires_at = fromNow(this.parts.config.workers.lease_seconds * 1000);
      return saveItem(sql, { ...item, state: 'starting', acknowledged_at: now() }, { expires_at });
    });
  }

  heartbeat(ref: ItemRef, query: HeartbeatQuery): Promise<Heartbeat> {
    return this.change(ref, async (sql, item, row) => {
      const { state, latest_heartbeat_at: last } = item;
      const ttl_seconds =
        query.desired_ttl_seconds ?? row.ttl_seconds ?? this.parts.config.workers.lease_seconds;
      const refused = { state, last_heartbeat: last, ttl_seconds, lease_extended: false };
      if (state === 'stopping' || state === 'stopped')
        return { ...refused, type: 'work_heartbeat', last_heartbeat: last ?? now() };
      const expected = query.expected_last_heartbeat;
      if (expected && expected !== (last ?? NO_HEARTBEAT)) {
        const message = 'expected_last_heartbeat: Another worker holds this item.';
        throw new ApiError(412, message, 'heartbeat_precondition_failed', { current_state: refused });
      }
      const time = nowAfter(last ?? item.created_at);
      await saveItem(
        sql,
        { ...item, state: 'active', started_at: item.started_at ?? time, latest_heartbeat_at: time },
        { ttl_seconds, expires_at: fromNow(ttl_seconds * 1000) },
      );
      return {
        type: 'work_heartbeat',
        state: 'active',
        last_heartbeat: time,
        ttl_seconds,
        lease_extended: true,
      };
    });
  }

  /** Without `force`, a worker that holds the item is told at its next heartbeat. */
  async stop(ref: ItemRef, force: boolean): Promise<WorkItem> {
    const row = await this.find(this.parts.database.read, ref);
    if (!force && itemOf(row).state !== 'queued') {
      return this.change(ref, async (sql, item) =>
        saveItem(sql, {
          ...unstopped(item),
          state: 'stopping',
          stop_requested_at: item.stop_requested_at ?? now(),
        }),
      );
    }
    await this.end(row, (current) => Boolean(unstopped(itemOf(current))), hasOpenCalls);
    return this.get(ref);
  }

  /** Ends the items whose workers have vanished. */
  async expire(environmentId: string): Promise<void> {
    const time = now();
    const overdue = liveItems(this.parts.database.read).where('environment_id', '=', environmentId);
    for (const row of await overdue.where('expires_at', '<', time).execute()) {
      await this.end(
        row,
        ({ live, expires_at }) => live === 1 && expires_at !== null && expires_at < time,
        (state) => hasWork(state) || hasOpenCalls(state),
      ).catch((error: unknown) => {
        // Its session has just been deleted. A poll that passed the 404 on would end its worker.
        if (!isNotFound(error)) throw error;
      });
    }
  }

  /** The session is locked first, as in its own commits. So either this sees a new call, or that call sees no item. */
  private async end(
    row: WorkRow,
    isDue: (current: WorkRow) => boolean,
    isNeeded: (state: SessionState) => boolean,
  ): Promise<void> {
    const { id, session_id, environment_id, workspace_id } = row;
    const ref = { workspaceId: workspace_id, environmentId: environment_id, workId: id };
    await this.parts.log.commit(
      session_id,
      (draft) => itemOf(row).started_at !== null && noteSent(draft),
      { workspaceId: workspace_id },
      async (sql, { head }) => {
        const current = await this.find(sql, ref);
        if (!isDue(current)) return;
        await saveItem(sql, stoppedItem(itemOf(current)));
        if (isNeeded(head.state)) await offerItem(sql, head);
      },
    );
  }

  private change<Result>(
    ref: ItemRef,
    change: (sql: Sql, item: WorkItem, row: WorkRow) => Promise<Result>,
  ): Promise<Result> {
    return this.parts.database.write(async (sql) => {
      const row = await this.find(sql, ref);
      return change(sql, itemOf(row), row);
    });
  }

  private async find(sql: Sql, { workspaceId, environmentId, workId }: ItemRef): Promise<WorkRow> {
    const { database } = this.parts;
    const query = sql.selectFrom('work_items').selectAll().where('id', '=', workId);
    const select = sql === database.read ? query : database.locking(query);
    const row = isId(workId) ? await select.executeTakeFirst() : undefined;
    if (row?.workspace_id !== workspaceId || row.environment_id !== environmentId)
      throw notFound('work item', workId);
    return row;
  }
}

function unstopped(item: WorkItem): WorkItem {
  if (item.state === 'stopped') throw new ApiError(409, 'This work item is already stopped.');
  return item;
}

function hasOpenCalls({ threads }: SessionState): boolean {
  return Object.values(threads).some(({ calls }) => calls.some(({ runsOn }) => runsOn === 'worker'));
}
