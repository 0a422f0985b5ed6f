import { OWNED } from '../001/columns.js';

/** A person belongs to the server, and has a role in each of some workspaces. */
export const PEOPLE = `
  create table people (
    id text primary key,
    created_at text not null,
    archived_at text,
    account text not null unique,
    body text not null
  );
  create table memberships (
    person_id text not null references people (id),
    ${OWNED},
    role text not null,
    primary key (person_id, workspace_id)
  );

  alter table api_keys add column owner_id text;
  alter table api_keys add column last_used_at text;
  create index api_keys_by_owner on api_keys (owner_id, archived_at);
`;
