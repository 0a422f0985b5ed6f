import { sql as raw } from 'kysely';
import type { Sql } from '../../database.js';
import { isSqlite } from '../../word-index.js';
import { OWNED } from '../001/columns.js';

/** What sessions are found by. No row is rewritten here: those of format 1 are marked `old`, and indexed once the server is up. */
export function listings(sql: Sql): string {
  return `
    alter table sessions add column attention text;
    create index sessions_by_attention on sessions (workspace_id, created_at, id, attention)
      where attention is not null;

    alter table sessions add column index_due text default 'old';
    create index sessions_to_index on sessions (index_due, created_at, workspace_id, id)
      where index_due is not null;

    create table session_listings (
      number integer ${isSqlite(sql) ? 'primary key' : ''},
      ${OWNED},
      session_id text not null unique,
      agent_id text not null,
      created_at text not null,
      updated_at text not null,
      indexed_length integer not null,
      active_at text not null,
      log_bytes double precision not null,
      bytes double precision not null
    );
    create index listings_by_activity on session_listings (workspace_id, active_at, session_id, bytes);
    create index listings_by_size on session_listings (workspace_id, bytes);
    create index listings_by_time on session_listings (workspace_id, created_at, session_id, agent_id, updated_at);
    create index listings_by_update on session_listings (workspace_id, updated_at, session_id, agent_id, created_at);

    create table session_words (
      ${OWNED},
      session_id text not null references session_listings (session_id),
      part integer not null,
      words text not null,
      primary key (session_id, part)
    );
  `;
}

const rowIdOf = (row: string): string =>
  `(select number << 24 from session_listings where session_id = ${row}.session_id) + ${row}.part`;

const ON_SQLITE = [
  "create virtual table word_index using fts5 (words, content = '', columnsize = 0, detail = none, tokenize = ascii)",
  // Otherwise a deleted word stays in the file until its part of the index is next merged.
  "insert into word_index (word_index, rank) values ('secure-delete', 1)",
  `create trigger words_added after insert on session_words begin
     insert into word_index (rowid, words) values (${rowIdOf('new')}, new.words);
   end`,
  `create trigger words_deleted after delete on session_words begin
     insert into word_index (word_index, rowid, words) values ('delete', ${rowIdOf('old')}, old.words);
   end`,
];

const ON_POSTGRES = [
  `alter table session_words add column lexemes tsvector
     generated always as (array_to_tsvector(string_to_array(words, ' '))) stored`,
  'create index word_index on session_words using gin (lexemes)',
];

/** Each database's own full-text index, which it keeps in step with `session_words`. It only splits at spaces. */
export async function createWordIndex(sql: Sql): Promise<void> {
  for (const statement of isSqlite(sql) ? ON_SQLITE : ON_POSTGRES) await raw.raw(statement).execute(sql);
}
