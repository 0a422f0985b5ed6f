import { RESOURCE } from '../001/columns.js';

/** A dream outlasts its stores and its session, so it refers to none of them. */
export const DREAMS = `
  create table dreams (
    ${RESOURCE},
    store_id text not null,
    status text not null,
    live integer not null,
    body text not null
  );
  create index dreams_by_time on dreams (workspace_id, created_at, id);
  create index dreams_by_store on dreams (workspace_id, store_id, created_at, id);
  create index live_dreams on dreams (live, store_id);
`;
