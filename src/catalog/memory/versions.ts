import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { readPage } from '../../store/pages.js';
import { fromJson, type MemoryVersionRow } from '../../store/schema.js';
import { invalid, notFound } from '../../wire/errors.js';
import { isId } from '../../wire/ids.js';
import {
  type MemoryActor,
  type MemoryVersion,
  type MemoryView,
  pageSize,
  type VersionListQuery,
} from '../../wire/memory.js';
import type { Page } from '../../wire/paging.js';
import { now } from '../../wire/time.js';
import type { MemoryStores } from './stores.js';
import type { MemoryAuthor } from './writer.js';

const FILTERS = ['memory_id', 'operation', 'session_id', 'api_key_id'] as const;
const BASIC = [...FILTERS, 'id', 'store_id', 'created_at', 'path', 'sha256', 'size', 'redaction'] as const;

type Row = Pick<MemoryVersionRow, (typeof BASIC)[number]> & { content?: string | null };
type Redaction = Pick<MemoryVersion, 'redacted_at' | 'redacted_by'>;

/** The history of a store's memories. A version lasts as long as its store. */
export class MemoryVersions {
  constructor(
    private readonly database: Database,
    private readonly stores: MemoryStores,
  ) {}

  async get(workspaceId: string, storeId: string, id: string, view: MemoryView): Promise<MemoryVersion> {
    await this.stores.get(workspaceId, storeId);
    return toVersion(await find(this.database.read, storeId, id, view));
  }

  async list(workspaceId: string, storeId: string, query: VersionListQuery): Promise<Page<MemoryVersion>> {
    await this.stores.get(workspaceId, storeId);
    // Cuttle has no service accounts, so none has written anything.
    if (query.service_account_id !== undefined) return { data: [], next_page: null };
    let rows = versionsOf(this.database.read, storeId, query.view);
    for (const column of FILTERS) {
      const value = query[column];
      if (value !== undefined) rows = rows.where(column, '=', value);
    }
    const paging = { ...query, limit: pageSize(query), include_archived: true };
    const { data, next_page } = await readPage('memory_versions', rows, paging);
    return { data: data.map(toVersion), next_page };
  }

  /** Redacting twice changes nothing. */
  redact(
    { workspaceId, memoryActor, receipt }: Caller & MemoryAuthor,
    storeId: string,
    id: string,
  ): Promise<MemoryVersion> {
    return this.database.write(async (sql) => {
      await this.stores.get(workspaceId, storeId, sql);
      const row = await find(sql, storeId, id, 'basic');
      const holders = sql.selectFrom('memories').select('id').where('id', '=', row.memory_id);
      if (await holders.where('version_id', '=', id).executeTakeFirst())
        throw invalid(`This is the current version of ${row.memory_id}. Update or delete that memory first.`);
      const redaction = row.redaction ?? JSON.stringify({ redacted_at: now(), redacted_by: memoryActor });
      const cleared = { redaction, path: null, sha256: null, size: null, content: null };
      await sql.updateTable('memory_versions').set(cleared).where('id', '=', id).execute();
      const version = toVersion({ ...row, ...cleared });
      await receipt?.(sql, version);
      return version;
    });
  }
}

function versionsOf(sql: Sql, storeId: string, view: MemoryView) {
  return sql
    .selectFrom('memory_versions')
    .select(BASIC)
    .$if(view === 'full', (query) => query.select('content'))
    .where('store_id', '=', storeId);
}

async function find(sql: Sql, storeId: string, id: string, view: MemoryView): Promise<Row> {
  const row = isId(id) && (await versionsOf(sql, storeId, view).where('id', '=', id).executeTakeFirst());
  if (!row) throw notFound('memory version of this store', id);
  return row;
}

function actorOf({ session_id, api_key_id }: Row): MemoryActor {
  return session_id
    ? { type: 'session_actor', session_id }
    : { type: 'api_actor', api_key_id: api_key_id ?? '' };
}

function toVersion(row: Row): MemoryVersion {
  const { id, memory_id, operation, path, created_at } = row;
  return {
    type: 'memory_version',
    id,
    memory_id,
    memory_store_id: row.store_id,
    operation,
    path,
    content: fromJson<string | null>(row.content ?? 'null'),
    content_sha256: row.sha256,
    content_size_bytes: row.size,
    created_at,
    created_by: actorOf(row),
    ...fromJson<Redaction>(row.redaction ?? '{"redacted_at":null,"redacted_by":null}'),
  };
}
