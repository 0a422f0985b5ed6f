import Sqlite from 'better-sqlite3';
import { Kysely, type SqliteDatabase, SqliteDialect } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Database, Sql } from './database.js';
import { GroupCommit } from './group-commit.js';
import { migrate } from './migrate.js';
import { runPreparedDirectly } from './prepared.js';
import type { Schema } from './schema.js';
import { WriteAheadLog } from './write-ahead-log.js';

/** 2 MB for each connection, and not 16. The system keeps the file's pages too. */
const CACHE = 'cache_size = -2000';

interface SqliteStore extends Database {
  /** Tells when syncs work again. Writes that were refused for a failed sync have then taken effect, unannounced. */
  onMended(listener: () => void): void;
}

export async function openSqlite(path: string): Promise<SqliteStore> {
  const writer = new Sqlite(path);
  const opened: { close(): unknown }[] = [writer];
  const close = async (): Promise<void> => {
    for (const each of opened.toReversed()) await each.close();
  };
  try {
    writer.pragma('journal_mode = WAL');
    writer.pragma('foreign_keys = ON');
    writer.pragma('secure_delete = ON');
    // Otherwise a savepoint's undo data goes to a file, outside the data folder.
    writer.pragma('temp_store = MEMORY');
    writer.pragma(CACHE);

    // Reads have a connection of their own, so they never see a group that is not on disk.
    const reader = new Sqlite(path, { readonly: true });
    opened.push(reader);
    reader.pragma(CACHE);
    const log = await WriteAheadLog.open(writer, reader);
    opened.push(log);

    const sql = queriesOn(writer);
    const commits = new GroupCommit(writer, log);
    const write: Database['write'] = (work, options) => commits.add(() => work(sql), options?.applied);
    await write(migrate);
    return {
      read: queriesOn(reader),
      write,
      locking: (query) => query,
      onMended(listener) {
        log.onMended = listener;
      },
      async close() {
        await commits.drain();
        // A writer that closes last copies the log back unchecked. The next one to open checks it first.
        if (log.needsMending) writer.close();
        await close();
      },
    };
  } catch (error) {
    await close();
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
