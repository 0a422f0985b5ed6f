// The one query that SQLite and PostgreSQL do not share: asking the full-text index of `session_words`.

import { type Expression, sql as raw, SqliteAdapter } from 'kysely';
import type { Sql } from './database.js';

/** A word of `session_words`, or the beginning of one. It holds no space and no ASCII punctuation. */
export interface Term {
  word: string;
  isPrefix: boolean;
}

export function isSqlite(sql: Sql): boolean {
  return sql.getExecutor().adapter instanceof SqliteAdapter;
}

/** Whether the session of a row of `session_listings` has such a word. */
export function hasTerm(sql: Sql, { word, isPrefix }: Term): Expression<boolean> {
  // Given the bare number, SQLite would fetch and sort every match, rather than walk the list until a page is full.
  if (isSqlite(sql))
    return raw`session_listings.number + 0 in (select rowid >> 24 from word_index(${`"${word}"${isPrefix ? '*' : ''}`}))`;
  // As a literal, so that a rare word and a common one never share a plan.
  const query = raw.lit(`'${word}'${isPrefix ? ':*' : ''}`);
  return raw`session_listings.session_id in (select session_id from session_words where lexemes @@ ${query}::tsquery)`;
}
