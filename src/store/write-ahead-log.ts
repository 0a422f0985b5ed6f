// SQLite would sync its log within a commit, and the server's one thread would wait for the disk. So it is told not to,
// and the sync is made here, from the thread pool.

import { type FileHandle, open, readFile, writeFile } from 'node:fs/promises';
import type Sqlite from 'better-sqlite3';
import { messageOf } from '../wire/errors.js';
import { intactFrames } from './log-frames.js';

/** When the log holds this many pages, they are copied to the database's own file. It is SQLite's usual number. */
const FULL_PAGES = 1000;

/** Makes a writer's commits durable, and keeps each from the reader until it is. */
export class WriteAheadLog {
  onMended = (): void => {};
  /** Set from a failed sync until `mend` succeeds. The system gives up on what it could not write, so another sync proves nothing. */
  private failure: Error | undefined;
  private readonly statements;

  private constructor(
    writer: Sqlite.Database,
    reader: Sqlite.Database,
    private readonly path: string,
    private readonly file: FileHandle,
  ) {
    this.statements = {
      commit: writer.prepare('COMMIT'),
      size: writer.prepare<[], { log: number; checkpointed: number }>('PRAGMA wal_checkpoint(NOOP)'),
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
    const path = `${writer.prepare('select file from pragma_database_list').pluck().get()}-wal`;
    const log = new WriteAheadLog(writer, reader, path, await open(path, 'r+'));
    // The last process may have ended between a commit and its sync, or after a sync that failed.
    log.copyBack();
    const size = log.statements.size.get();
    if (size && size.checkpointed < size.log) await log.rewrite();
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
      (cause: unknown) => this.fail(cause),
    );
  }

  get needsMending(): boolean {
    return this.failure !== undefined;
  }

  /** Puts the commit whose sync failed on disk after all, or throws. No transaction may be open. */
  async mend(): Promise<void> {
    await this.rewrite().catch((cause: unknown) => this.fail(cause));
    this.failure = undefined;
    this.statements.thawReader.run();
    this.onMended();
  }

  get isFull(): boolean {
    return this.frames >= FULL_PAGES;
  }

  /** Lets the log start again. No transaction may be open, and no sync under way. */
  copyBack(): void {
    if (this.failure) return;
    try {
      this.statements.copyBack.get();
    } catch {
      // As on a full disk. The pages are safe in the log, which stays full, so the next commit tries again.
    }
  }

  close(): Promise<void> {
    return this.file.close();
  }

  private get frames(): number {
    return this.statements.size.get()?.log ?? 0;
  }

  private async rewrite(): Promise<void> {
    const frames = intactFrames(await readFile(this.path), this.frames);
    if (!frames)
      throw new Error('The system has lost the last write. Check the disk, and start Cuttle again.');
    await writeFile(this.path, frames, { flag: 'r+' });
    await this.file.datasync();
  }

  private fail(cause: unknown): never {
    this.failure = new Error(`The database could not be synced to disk: ${messageOf(cause)}`, { cause });
    throw this.failure;
  }
}
