import type { Kysely, SelectQueryBuilder } from 'kysely';
import type { Schema } from './schema.js';

export type Sql = Kysely<Schema>;

export interface WriteOptions<Result> {
  /** May be called before the write is on disk, if from then on no later write can outlast it. */
  applied?(result: Result): void;
  /** The id of a row that it locks. Writes that wait for one row then hold no connection that others need. */
  locks?: string;
  /** It may share the transaction of the last write of that row. If it fails after changing anything, both then fail. */
  follows?: boolean;
}

/** One set of queries runs on SQLite and PostgreSQL. This, the index in `word-index.ts` and the database's own size are all that differs between them. */
export interface Database {
  /** Sees only what is committed. */
  read: Sql;
  /** Runs `work` atomically, and resolves once it is on disk. `work` may wait for nothing but `sql`. */
  write<Result>(work: (sql: Sql) => Promise<Result>, options?: WriteOptions<Result>): Promise<Result>;
  /** Makes a select inside `write` keep other writers off its rows until the commit. */
  locking<Table extends keyof Schema, Row>(
    query: SelectQueryBuilder<Schema, Table, Row>,
  ): SelectQueryBuilder<Schema, Table, Row>;
  close(): Promise<void>;
}
