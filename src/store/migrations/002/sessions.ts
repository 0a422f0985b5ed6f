import { OWNED } from '../001/columns.js';

/** What lets logs, inboxes and receipts be worked on a little at a time. An inbox row of format 1 has no `event_id`. */
export const SESSIONS = `
  alter table sessions add column workflow_deadline text;
  create index sessions_by_workflow_deadline on sessions (workflow_deadline) where workflow_deadline is not null;

  alter table sessions add column trial_of text;
  create index everyday_sessions on sessions (workspace_id, created_at, id) where trial_of is null;
  drop index sessions_by_agent;
  create index sessions_by_agent on sessions (workspace_id, agent_id, created_at, id) where trial_of is null;
  drop index sessions_by_version;
  create index sessions_by_version on sessions (workspace_id, agent_id, agent_version, created_at, id)
    where trial_of is null;

  create table erasures (
    ${OWNED},
    session_id text not null,
    segment_id text not null,
    primary key (session_id, segment_id)
  );

  alter table inbox add column event_id text;

  alter table events add column light text;
  create index inbox_events on inbox (session_id, number, event_id);

  create index receipts_by_time on receipts (created_at);
`;
