import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { DATA } from '../../src/store/data-dir.js';
import type { TestServer } from '../../test/support/server.js';

const numbered = (column: string) => `${column} || printf('%07d', n)`;
const created_at = "strftime('%Y-%m-%dT%H:%M:%f', created_at, (n - @count - 1) || ' seconds') || '000Z'";

const CHANGED = {
  sessions: { id: numbered('id'), created_at, index_due: 'null' },
  hands: { id: numbered('id'), made_for: numbered('made_for'), created_at },
  session_hands: { session_id: numbered('session_id'), hand_id: numbered('hand_id') },
};

/** Stops a server that has one session, and stores older copies of that session and its hand. They have no events. */
export async function storeCopies(server: TestServer, count: number): Promise<void> {
  await server.stop();
  const database = new Sqlite(join(server.dataDir, DATA.database));
  // With a journal, every page would be written twice.
  database.pragma('journal_mode = off');
  for (const [table, changed] of Object.entries(CHANGED)) {
    const columns = database.prepare('select name from pragma_table_info(?)').pluck().all(table);
    database
      .prepare(
        `with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < @count),
           original as materialized (select * from ${table})
         insert into ${table} select ${columns.map((name) => changed[name] ?? name)} from original, numbers`,
      )
      .run({ count });
  }
  database.close();
}
