import type { Sql } from '../../database.js';
import { isSqlite } from '../../word-index.js';

const COLUMNS = `
  alter table sessions add column holder text;
  alter table sessions add column waiting_since text;
  update sessions set waiting_since = created_at where status in ('running', 'rescheduling');
`;

const INDEXES = `
  create index held_sessions on sessions (holder)
    where holder is not null and status in ('running', 'rescheduling');
  create index waiting_sessions on sessions (workspace_id, waiting_since)
    where holder is null and status in ('running', 'rescheduling');
`;

/** Which node of a cluster holds a session. An embedded server never asks, so it keeps no index of that. */
export function holders(sql: Sql): string {
  return isSqlite(sql) ? COLUMNS : COLUMNS + INDEXES;
}
