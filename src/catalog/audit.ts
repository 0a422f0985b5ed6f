import type { Database } from '../store/database.js';
import type { PageQuery } from '../store/pages.js';
import { newId } from '../wire/ids.js';
import type { Page } from '../wire/paging.js';
import { fromNow } from '../wire/time.js';
import { newResource, type Resource, Resources } from './resources.js';

/** Who was reaching out. */
export interface Requester {
  workspaceId: string;
  /** Absent when a client validates a credential. */
  sessionId?: string;
  via: 'egress' | 'mcp' | 'oauth' | 'web_fetch' | 'api';
}

/** No entry holds a path or a query, which may themselves be secret. */
type Entry = { origin: string } & (
  | { action: 'credential_used'; credential_id: string }
  | { action: 'connection_refused'; reason: string }
);

/** A person's shell, command or copy in a sandbox, or their way to one of its ports. */
type VisitEntry = { hand: string; key_id: string } & (
  | { action: 'visit_opened' | 'visit_closed'; visit_id: string }
  | { action: 'preview_opened' | 'port_forwarded'; port: number }
);

type AuditRecord = Resource &
  (Entry | VisitEntry) & { type: 'audit_record'; session_id: string | null; via: Requester['via'] };

/** A record of each use of a credential, of each connection that was refused, and of each visit to a sandbox. */
export class Audit {
  private readonly records: Resources<AuditRecord>;

  constructor(private readonly database: Database) {
    this.records = new Resources(database, 'audit_records', 'audit record');
  }

  /** Await this before the credential leaves, so that no use goes unrecorded. */
  used(actor: Requester, url: URL, credentialId: string): Promise<void> {
    return this.record(actor, { action: 'credential_used', origin: url.origin, credential_id: credentialId });
  }

  refused(actor: Requester, url: URL, reason: string): Promise<void> {
    return this.record(actor, { action: 'connection_refused', origin: url.origin, reason });
  }

  visited({ workspaceId, sessionId }: Omit<Requester, 'via'>, entry: VisitEntry): Promise<void> {
    return this.record({ workspaceId, sessionId, via: 'api' }, entry);
  }

  list(workspaceId: string, query: PageQuery): Promise<Page<AuditRecord>> {
    return this.records.list(workspaceId, query);
  }

  async expire(keepMs: number): Promise<void> {
    await this.database.write((sql) =>
      sql.deleteFrom('audit_records').where('created_at', '<', fromNow(-keepMs)).execute(),
    );
  }

  private async record({ workspaceId, sessionId, via }: Requester, entry: Entry | VisitEntry): Promise<void> {
    await this.records.insert(
      { workspaceId },
      { type: 'audit_record', ...newResource(newId('audit')), session_id: sessionId ?? null, via, ...entry },
    );
  }
}
