import { OWNED } from '../001/columns.js';

/** Sums of what was spent, which outlast their sessions and keys; and limits on that. Amounts are whole, so sums are exact. */
export const USAGE = `
  create table usage (
    ${OWNED},
    day text not null,
    bucket text not null,
    slot text not null,
    model text not null,
    agent_id text,
    agent_name text not null,
    actor_id text,
    actor_name text not null,
    key_ids text not null,
    deployment_id text,
    input_tokens double precision not null,
    output_tokens double precision not null,
    cache_read_input_tokens double precision not null,
    cache_creation_input_tokens double precision not null,
    web_search_requests double precision not null,
    unpriced_tokens double precision not null,
    microcents double precision not null,
    primary key (workspace_id, day, bucket, slot)
  );

  create table spend_limits (id text primary key, ${OWNED}, name text not null, cents integer not null);
  create index spend_limits_by_workspace on spend_limits (workspace_id);

  create table limit_spend (
    ${OWNED},
    limit_id text not null,
    month text not null,
    slot text not null,
    microcents double precision not null,
    primary key (limit_id, month, slot)
  );

  alter table sessions add column spend_limit text;
  alter table sessions add column limit_due text;
  create index sessions_by_limit_due on sessions (limit_due, workspace_id) where limit_due is not null;
`;
