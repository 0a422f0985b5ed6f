import Sqlite from 'better-sqlite3';
import { Kysely, type SqliteDatabase, SqliteDialect } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Database, Sql } from './database.js';
import { GroupCommit } from './group-commit.js';
import { migrate } from './migrate.js';
import { runPreparedDirectly } from './prepared.js';
import type { Schema } from './schema.js';

/** 2 MB for each connection, and not 16. The system keeps the file's pages too. */
const CACHE = 'cache_size = -2000';

export async function openSqlite(path: string): Promise<Database> {
  const writer = new Sqlite(path);
  const sql = queriesOn(writer);
  try {
    writer.pragma('journal_mode = WAL');
    // In WAL mode the default skips the sync, and an acknowledged event could be lost with the power.
    writer.pragma('synchronous = FULL');
    writer.pragma('foreign_keys = ON');
    writer.pragma('secure_delete = ON');
    // Otherwise a savepoint's undo data goes to a file, outside the data folder.
    writer.pragma('temp_store = MEMORY');
    writer.pragma(CACHE);
    const commits = new GroupCommit(writer);
    const write: Database['write'] = (work, options) => commits.add(() => work(sql), options?.applied);
    await write(migrate);

    // Reads have a connection of their own, so they never see a group that is still open.
    const reader = new Sqlite(path, { readonly: true });
    reader.pragma(CACHE);
    return {
      read: queriesOn(reader),
      write,
      locking: (query) => query,
      async close() {
        await commits.drain();
        reader.close();
        writer.close();
      },
    };
  } catch (error) {
    writer.close();
    throw error;
  }
}

export function queriesOn(connection: Sqlite.Database): Sql {
  const statements = new LRUCache<string, Sqlite.Statement>({
    max: 500,
    memoMethod: (text) => connection.prepare(text),
  });
  const database: SqliteDatabase = {
    prepare: (text) => statements.memo(text),
    close: () => connection.close(),
  };
  const sql = new Kysely<Schema>({ dialect: new SqliteDialect({ database }) });
  runPreparedDirectly(sql, (text, parameters) => {
    const statement = statements.memo(text);
    if (statement.reader) return Object(statement.all(parameters));
    statement.run(parameters);
    return [];
  });
  return sql;
}
