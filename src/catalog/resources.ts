import { isDeepStrictEqual } from 'node:util';
import { AS_SYSTEM, type Caller } from '../store/caller.js';
import type { Database, Sql } from '../store/database.js';
import { notify } from '../store/outbox.js';
import { type PageQuery, readPage } from '../store/pages.js';
import { fromJson, type ResourceRow } from '../store/schema.js';
import { ApiError, invalid, notFound } from '../wire/errors.js';
import { isId } from '../wire/ids.js';
import type { Page } from '../wire/paging.js';
import type { Precondition } from '../wire/preconditions.js';
import { now, type Timestamp } from '../wire/time.js';
import type { WebhookData } from '../wire/webhooks.js';

type ResourceTable =
  | 'agents'
  | 'api_keys'
  | 'credentials'
  | 'deployments'
  | 'dreams'
  | 'environments'
  | 'eval_cases'
  | 'evals'
  | 'memory_stores'
  | 'vaults'
  | 'webhook_endpoints';

export interface Resource {
  id: string;
  created_at: Timestamp;
  updated_at: Timestamp;
  archived_at: Timestamp | null;
}

/** Writes other rows in the same transaction as an item. */
type Saved<Item> = (sql: Sql, item: Item) => Promise<void>;

export type ResourceChange = 'created' | 'updated' | 'archived' | 'deleted';

/** A table of one kind of resource. Every access names a workspace, and sees no other. */
export class Resources<Item extends Resource> {
  constructor(
    private readonly database: Database,
    private readonly table: ResourceTable,
    private readonly kind: string,
    /** The webhook for a change, if there is one. */
    private readonly webhookFor?: (item: Item, change: ResourceChange) => WebhookData | false,
  ) {}

  /** Within a write, the item stays as it is until the commit. */
  get(workspaceId: string, id: string, sql: Sql = this.database.read): Promise<Item> {
    return this.find(sql, workspaceId, id);
  }

  async list(workspaceId: string | typeof AS_SYSTEM, query: PageQuery): Promise<Page<Item>> {
    const { read } = this.database;
    const rows =
      workspaceId === AS_SYSTEM ? read.selectFrom(this.table).selectAll() : this.rows(read, workspaceId);
    const { data, next_page } = await readPage(this.table, rows, { ...query, hasLargeBodies: true });
    return { data: data.map(({ body }) => fromJson<Item>(body)), next_page };
  }

  insert({ workspaceId, receipt }: Caller, item: Item, saved?: Saved<Item>): Promise<Item> {
    return this.database.write(async (sql) => {
      await this.add(sql, workspaceId, item);
      await saved?.(sql, item);
      await receipt?.(sql, item);
      return item;
    });
  }

  async add(sql: Sql, workspaceId: string, item: Item): Promise<void> {
    await sql.insertInto(this.table).values(rowOf(workspaceId, item)).execute();
    await this.announce(sql, workspaceId, item, 'created');
  }

  /** Saves what `change` makes of the item. If that is no change, nothing is written and `saved` is not called. */
  update(
    { workspaceId, receipt }: Caller,
    id: string,
    change: (item: Item, sql: Sql) => Item | Promise<Item>,
    saved?: Saved<Item>,
  ): Promise<Item> {
    return this.database.write(async (sql) => {
      const before = await this.find(sql, workspaceId, id);
      const changed = await change(before, sql);
      if (isDeepStrictEqual(changed, before)) return before;
      const after = { ...changed, updated_at: now() };
      await sql.updateTable(this.table).set(rowOf(workspaceId, after)).where('id', '=', id).execute();
      await this.announce(
        sql,
        workspaceId,
        after,
        before.archived_at === after.archived_at ? 'updated' : 'archived',
      );
      await saved?.(sql, after);
      await receipt?.(sql, after);
      return after;
    });
  }

  archive(caller: Caller, id: string, saved?: Saved<Item>): Promise<Item> {
    return this.update(caller, id, (item) => ({ ...item, archived_at: item.archived_at ?? now() }), saved);
  }

  async delete(workspaceId: string, id: string, before?: (sql: Sql) => Promise<void>): Promise<void> {
    await this.database.write(async (sql) => {
      await this.announce(sql, workspaceId, await this.find(sql, workspaceId, id), 'deleted');
      await before?.(sql);
      await sql.deleteFrom(this.table).where('id', '=', id).execute();
    });
  }

  private async announce(sql: Sql, workspaceId: string, item: Item, change: ResourceChange): Promise<void> {
    const data = this.webhookFor?.(item, change);
    if (data) await notify(sql, workspaceId, data);
  }

  private rows(sql: Sql, workspaceId: string) {
    return sql.selectFrom(this.table).selectAll().where('workspace_id', '=', workspaceId);
  }

  private async find(sql: Sql, workspaceId: string, id: string): Promise<Item> {
    const query = this.rows(sql, workspaceId).where('id', '=', id);
    const select = sql === this.database.read ? query : this.database.locking(query);
    const row = isId(id) ? await select.executeTakeFirst() : undefined;
    if (!row) throw notFound(this.kind, id);
    return fromJson<Item>(row.body);
  }
}

/** The item, unless it is archived. Then it can neither change nor be put to new use. */
export function unarchived<Item extends Resource>(kind: string, item: Item, code?: string): Item {
  if (item.archived_at === null) return item;
  const message = `The ${kind} ${item.id} is archived${code ? '' : '.'}`;
  throw invalid(message, code).because(`${kind} archived`);
}

/** The item, unless it has changed since the client read it. Call it within the write. */
export function unchanged<Item extends Resource>(kind: string, item: Item, precondition: Precondition): Item {
  if (!precondition || precondition.updated_at === item.updated_at) return item;
  const message = `precondition: The ${kind} was changed at ${item.updated_at}. Retrieve it and try again.`;
  throw new ApiError(409, message, 'precondition_failed');
}

export function rowOf<Item extends Resource>(workspaceId: string, item: Item): ResourceRow {
  const { id, created_at, archived_at } = item;
  return { id, workspace_id: workspaceId, created_at, archived_at, body: JSON.stringify(item) };
}

export function newResource(id: string): Resource {
  const time = now();
  return { id, created_at: time, updated_at: time, archived_at: null };
}

/** The rule for updates: a field that is left out stays, and null clears it. */
export function patched<Value>(current: Value, given: Value | null | undefined, cleared: Value): Value {
  return given === undefined ? current : (given ?? cleared);
}
