import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sql } from 'kysely';
import type { Database } from '../../src/store/database.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { WriteAheadLog } from '../../src/store/write-ahead-log.js';
import { logOn } from '../support/store.js';
import type { Life } from './life.js';

export type Disk = Awaited<ReturnType<typeof openDisk>>;

/** The real store, which outlives every server, and a connection that sees at any instant what it has committed. */
export async function openDisk() {
  // What a crash loses is decided here and not by the device, so memory will do.
  const folder = mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'cuttle-simulation-'));
  // A seed must always play out the same way, so a sync takes no time, and no write waits for the log to be copied back.
  const file = await open(folder);
  Object.getPrototypeOf(file).datasync = async () => {};
  await file.close();
  Object.defineProperty(WriteAheadLog.prototype, 'isFull', { value: false });
  const store = await logOn(await openSqlite(join(folder, 'db')));
  const witness = new Sqlite(join(folder, 'db'));
  const query = (text: string) => witness.prepare(text).pluck();
  const length = query('select count(*) from events where segment_id = ?');
  const state = query('select state from sessions where id = ?');
  const holds = query(`select id from events where segment_id = @session and id = @id
    union select body ->> 'id' from inbox where session_id = @session and body ->> 'id' = @id`);

  return {
    ...store,
    logLength: (session: string) => length.get(session),
    state: (session: string) => JSON.parse(state.get(session)),
    holds: (session: string, id: string) => holds.get({ session, id }) !== undefined,

    /** Keeps the write-ahead log from growing. */
    copyBack: () => witness.pragma('wal_checkpoint(PASSIVE)'),

    /** Undoes every write that is waiting for the next sync, and fails it. */
    loseUnsynced: () => store.database.write((db) => sql`rollback`.execute(db)).catch(() => {}),

    async close() {
      witness.close();
      await store.database.close();
      rmSync(folder, { recursive: true });
    },
  };
}

/** The store as one process reaches it. `onDurable` hears of each commit, even if the process does not. */
export function connect(database: Database, life: Life, onDurable: (result: unknown) => void): Database {
  return {
    ...database,
    async write(work, { applied } = {}) {
      await life.awake;
      try {
        const result = await database.write(work, {
          applied(result) {
            life.mark('a commit is staged');
            life.awake.then(() => applied?.(result));
          },
        });
        onDurable(result);
        await life.pass('a commit is durable');
        return result;
      } finally {
        await life.awake;
      }
    },
  };
}
