/** What it takes to keep damage from spreading, and to mend it. */
export const CONTENTS = `
  alter table objects add column first_round integer not null default 0;

  alter table contents add column checked_at text not null default '';
  create index contents_by_hash on contents (workspace_id, sha256, checked_at);
`;
