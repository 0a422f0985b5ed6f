import type { Sql } from '../../database.js';
import { isSqlite } from '../../word-index.js';
import { OWNED } from '../001/columns.js';

/** What the audit log is filtered by, and who made each resource. The server itself was the actor of every record of format 1. */
export function audit(sql: Sql): string {
  // PostgreSQL's JSON functions refuse some text that a body may hold.
  const field = (name: string): string =>
    isSqlite(sql) ? `body ->> '${name}'` : `substring(body from '"${name}":"([^"]+)"')`;
  return `
    alter table audit_records add column actor_id text not null default 'system';
    alter table audit_records add column action text;
    alter table audit_records add column resource_id text;
    alter table audit_records add column session_id text;
    update audit_records
      set action = ${field('action')}, resource_id = ${field('credential_id')}, session_id = ${field('session_id')};
    create index audit_records_by_actor on audit_records (workspace_id, actor_id, created_at, id);
    create index audit_records_by_action on audit_records (workspace_id, action, created_at, id);
    create index audit_records_by_resource on audit_records (workspace_id, resource_id, created_at, id);
    create index audit_records_by_session on audit_records (workspace_id, session_id, created_at, id);

    create table authorships (
      ${OWNED},
      resource_id text not null,
      created_by text,
      updated_by text,
      primary key (workspace_id, resource_id)
    );
  `;
}
