import { OWNED } from '../001/columns.js';

/** What each call to the Messages API used. A row outlasts its key. Every number is whole, so sums are exact. */
export const USAGE = `
  create table message_usage (
    id text primary key,
    ${OWNED},
    created_at text not null,
    key_id text not null,
    model text not null,
    input_tokens double precision not null,
    output_tokens double precision not null,
    cache_creation_input_tokens double precision not null,
    cache_read_input_tokens double precision not null,
    list_cost_microcents double precision
  );
  create index message_usage_by_time on message_usage (workspace_id, created_at, id);
`;
