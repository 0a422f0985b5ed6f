import { OWNED, RESOURCE } from '../001/columns.js';

const OF_EVAL = `${OWNED}, eval_id text not null references evals (id) on delete cascade`;

/** A run outlasts its session, so it does not refer to it. */
export const EVALS = `
  create table evals (${RESOURCE}, live integer not null, body text not null);
  create index evals_by_time on evals (workspace_id, created_at, id);
  create index live_evals on evals (live);

  create table eval_parts (
    ${OF_EVAL},
    kind text not null,
    position integer not null,
    name text not null,
    body text not null,
    primary key (eval_id, kind, name)
  );

  create table eval_runs (
    ${RESOURCE},
    eval_id text not null references evals (id) on delete cascade,
    case_name text not null,
    variant_name text not null,
    status text not null,
    version integer not null,
    body text not null
  );
  create index eval_runs_by_time on eval_runs (eval_id, created_at, id);
  create index eval_runs_by_case on eval_runs (eval_id, case_name, variant_name, status);
  create index eval_runs_by_status on eval_runs (status, eval_id, created_at);

  create table eval_sessions (
    session_id text primary key,
    ${OWNED},
    owner_id text not null,
    role text not null
  );
  create index eval_sessions_by_owner on eval_sessions (owner_id, role);
  create index eval_sessions_by_role on eval_sessions (role, session_id);

  create table eval_cases (${RESOURCE}, body text not null);
  create index eval_cases_by_time on eval_cases (workspace_id, created_at, id);
`;
