// SQLite would sync its log within a commit, and the server's one thread would wait for the disk. So it is told not to,
// and the sync is made here, from the thread pool.

import { type FileHandle, open } from 'node:fs/promises';
import type Sqlite from 'better-sqlite3';
import { messageOf } from '../wire/errors.js';

/** When the log holds this many pages, they are copied to the database's own file. It is SQLite's usual number. */
const FULL_PAGES = 1000;

/** Makes a writer's commits durable, and keeps each from the reader until it is. */
export class WriteAheadLog {
  /** Set once a sync has failed. The system may have dropped what it could not write, so no later sync can be trusted. */
  private failure: Error | undefined;
  private readonly statements;

  private constructor(
    writer: Sqlite.Database,
    reader: Sqlite.Database,
    private readonly file: FileHandle,
  ) {
    this.statements = {
      commit: writer.prepare('COMMIT'),
      size: writer.prepare<[], { log: number }>('PRAGMA wal_checkpoint(NOOP)'),
      copyBack: writer.prepare('PRAGMA wal_checkpoint(PASSIVE)'),
      // A transaction sees the database as it stood at its first read.
      freezeReader: [reader.prepare('BEGIN'), reader.prepare('PRAGMA schema_version')],
      thawReader: reader.prepare('COMMIT'),
    };
  }

  /** The database must be in WAL mode. */
  static async open(writer: Sqlite.Database, reader: Sqlite.Database): Promise<WriteAheadLog> {
    // SQLite still syncs when it copies the log back, and when it starts the log again.
    writer.pragma('synchronous = NORMAL');
    writer.pragma('wal_autocheckpoint = 0');
    const path = writer.prepare('select file from pragma_database_list').pluck().get();
    const log = new WriteAheadLog(writer, reader, await open(`${path}-wal`, 'r+'));
    // The last process may have ended between a commit and its sync.
    log.copyBack();
    return log;
  }

  /**
   * Commits the writer's transaction, or throws. What it returns resolves when that is on disk.
   * Until then the writer may begin another, but not commit it.
   */
  commit(): Promise<void> {
    const { freezeReader, commit, thawReader } = this.statements;
    if (this.failure) throw this.failure;
    try {
      for (const statement of freezeReader) statement.run();
      commit.run();
    } catch (error) {
      if (thawReader.database.inTransaction) thawReader.run();
      throw error;
    }
    return this.file.datasync().then(
      () => void thawReader.run(),
      (cause: unknown) => {
        const reason = `The database could not be synced to disk (${messageOf(cause)}), so it takes no more writes.`;
        this.failure = new Error(`${reason} Check the disk, and start Cuttle again.`, { cause });
        throw this.failure;
      },
    );
  }

  get isFull(): boolean {
    return (this.statements.size.get()?.log ?? 0) >= FULL_PAGES;
  }

  /** Lets the log start again. No transaction may be open, and no sync under way. */
  copyBack(): void {
    try {
      this.statements.copyBack.get();
    } catch {
      // As on a full disk. The pages are safe in the log, which stays full, so the next commit tries again.
    }
  }

  close(): Promise<void> {
    return this.file.close();
  }
}
