import { type Insertable, sql as raw } from 'kysely';
import { inBatches } from '../store/batches.js';
import { blindWrite } from '../store/blind-writes.js';
import type { Database, Sql } from '../store/database.js';
import { type PageQuery, readPage } from '../store/pages.js';
import { fromJson, type Schema } from '../store/schema.js';
import { SYSTEM_ACTOR } from '../wire/actors.js';
import type { AuditDetails, AuditFilter, AuditRecord } from '../wire/audit.js';
import { newId } from '../wire/ids.js';
import type { Page } from '../wire/paging.js';
import { fromNow, now } from '../wire/time.js';

const ROWS_AT_ONCE = 500;
/** Each is a column, with an index. */
const FILTERS = ['actor_id', 'action', 'resource_id', 'session_id'] as const;

/** Who did it, and how they reached the server. */
export interface AuditSource
  extends Pick<AuditRecord, 'actor' | 'via' | 'key_id' | 'ip' | 'request_id' | 'route'> {
  workspaceId: string;
}

/** What was done. Of several with the same `id`, only the first is kept. */
export interface AuditEntry extends AuditDetails, Pick<AuditRecord, 'action' | 'resource'> {
  id?: string;
  session_id?: string;
}

/** Who was reaching out. */
export interface Requester {
  workspaceId: string;
  /** Absent when a client validates a credential. */
  sessionId?: string;
  via: 'egress' | 'mcp' | 'oauth' | 'web_fetch' | 'api';
}

/** A person's shell, command or copy in a sandbox, or their way to one of its ports. */
type VisitEntry = { hand: string } & (
  | { action: 'visit_opened' | 'visit_closed'; visit_id: string }
  | { action: 'preview_opened' | 'port_forwarded'; port: number }
);

/** Format 1 kept no actor and no resource. */
type StoredRecord = Omit<AuditRecord, 'actor' | 'resource'> & Partial<AuditRecord>;

const insertRows = blindWrite('audit_records', (sql, ...rows: Insertable<Schema['audit_records']>[]) =>
  sql
    .insertInto('audit_records')
    .values(rows)
    .onConflict((conflict) => conflict.column('id').doNothing()),
);

/** Call it in the transaction of the change, so that there is never one without the other. */
export async function addAuditRecords(
  sql: Sql,
  { workspaceId, ...source }: AuditSource,
  entries: AuditEntry[],
): Promise<void> {
  const rows = entries.map(({ id = newId('audit'), session_id = null, ...entry }) => {
    const created_at = now();
    const times = { created_at, updated_at: created_at, archived_at: null };
    const record: AuditRecord = { type: 'audit_record', id, ...times, ...entry, session_id, ...source };
    return {
      id,
      workspace_id: workspaceId,
      created_at,
      actor_id: source.actor.id,
      action: entry.action,
      resource_id: entry.resource?.id ?? null,
      session_id,
      body: JSON.stringify(record),
    };
  });
  for (const batch of inBatches(rows)) await insertRows(sql, ...batch);
}

/** Who did what: changes, input, visits and refusals, each use of a credential, and each connection that was refused. */
export class Audit {
  constructor(private readonly database: Database) {}

  /** Await this before the credential leaves, so that no use goes unrecorded. */
  used(requester: Requester, { origin }: URL, credential_id: string): Promise<void> {
    const resource = credentialResource(credential_id);
    return this.reachedOut(requester, { action: 'credential_used', resource, origin, credential_id });
  }

  refused(requester: Requester, { origin }: URL, reason: string): Promise<void> {
    return this.reachedOut(requester, { action: 'connection_refused', resource: null, origin, reason });
  }

  visited(source: AuditSource, session_id: string, entry: VisitEntry): Promise<void> {
    return this.record(source, { ...entry, resource: { type: 'session', id: session_id }, session_id });
  }

  async list(workspaceId: string, query: PageQuery & AuditFilter): Promise<Page<AuditRecord>> {
    let rows = this.database.read
      .selectFrom('audit_records')
      .select(['id', 'created_at', 'body'])
      .where('workspace_id', '=', workspaceId);
    for (const column of FILTERS) if (query[column]) rows = rows.where(column, '=', query[column]);
    const { data, next_page } = await readPage('audit_records', rows, { ...query, include_archived: true });
    return { data: data.map(({ body }) => completed(fromJson<StoredRecord>(body))), next_page };
  }

  /** Every record that matches. A page is read only when it is asked for. */
  async *pages(workspaceId: string, filter: AuditFilter): AsyncGenerator<AuditRecord[]> {
    let page: string | undefined;
    do {
      const { data, next_page } = await this.list(workspaceId, { ...filter, limit: ROWS_AT_ONCE, page });
      yield data;
      page = next_page ?? undefined;
    } while (page);
  }

  /** A few at a time, so that no other write waits long. */
  async expire(keepMs: number): Promise<void> {
    const oldest = this.database.read
      .selectFrom('audit_records')
      .select('id')
      .where('workspace_id', 'in', raw<string>`(select id from workspaces)`)
      .where('created_at', '<', fromNow(-keepMs))
      .limit(ROWS_AT_ONCE);
    for (;;) {
      const ids = (await oldest.execute()).map(({ id }) => id);
      if (ids.length === 0) return;
      await this.database.write((sql) => sql.deleteFrom('audit_records').where('id', 'in', ids).execute());
    }
  }

  private reachedOut({ workspaceId, sessionId, via }: Requester, entry: AuditEntry): Promise<void> {
    return this.record({ workspaceId, actor: SYSTEM_ACTOR, via }, { ...entry, session_id: sessionId });
  }

  private record(source: AuditSource, entry: AuditEntry): Promise<void> {
    return this.database.write((sql) => addAuditRecords(sql, source, [entry]));
  }
}

function credentialResource(id: string): AuditRecord['resource'] {
  return { type: 'credential', id };
}

function completed(record: StoredRecord): AuditRecord {
  const { actor = SYSTEM_ACTOR, resource = null, credential_id } = record;
  return { ...record, actor, resource: credential_id ? credentialResource(credential_id) : resource };
}
