import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { searchSessions } from '../../src/services/sessions/session-list.js';
import { indexSession } from '../../src/session/listing/index-session.js';
import { Indexer } from '../../src/session/listing/indexer.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { sessionListQuery } from '../../src/wire/sessions.js';
import { message } from '../support/conversation.js';
import { forEachDatabase } from '../support/databases.js';
import { logOn } from '../support/store.js';

const index = (database, id) => indexSession(database, id, new AbortController().signal);
const partsOf = async ({ read }, id) =>
  (
    await read
      .selectFrom('session_words')
      .select('words')
      .where('session_id', '=', id)
      .orderBy('part')
      .execute()
  ).map(({ words }) => words);
const MANY = Array.from({ length: 5000 }, (_, n) => `word${n}x`).join(' ');

forEachDatabase((store) => {
  const found = async (query) =>
    (
      await searchSessions(store.database.read, store.workspaceId, sessionListQuery.parse({ query }))
    ).data.map(({ id }) => id);
  const saying = async (text) => {
    const id = await store.create();
    await store.log.emitEvent(id, message(text), AS_SYSTEM);
    return id;
  };

  test('a commit stores no word, and the indexer only those that are new', async () => {
    const id = await saying('one two two');
    expect(await partsOf(store.database, id)).toEqual([]);
    await index(store.database, id);
    await store.log.emitEvent(id, message('two three'), AS_SYSTEM);
    await index(store.database, id);
    expect(await partsOf(store.database, id)).toEqual(['one two', 'three']);
  });

  test('a huge message is stored in small writes, and no word is lost between them', async () => {
    const id = await saying(`${MANY} ${'漢'.repeat(3998)}始終点字 ${'z'.repeat(50_000)}`);
    await index(store.database, id);
    const parts = await partsOf(store.database, id);
    expect(Math.max(...parts.map(({ length }) => length))).toBeLessThan(8000);
    const words = new Set(parts.join(' ').split(' '));
    expect(MANY.split(' ').filter((word) => !words.has(word))).toEqual([]);
    expect(await found(`word0x word4999x 漢始終点字 ${'z'.repeat(100)}`)).toEqual([id]);
  });

  test('a session that is deleted while it is indexed leaves no word', async () => {
    const id = await saying(MANY);
    let writes = 0;
    const write = async (work, options) => {
      if (++writes === 3) await store.log.delete(id, AS_SYSTEM);
      return store.database.write(work, options);
    };
    await index({ ...store.database, write }, id);
    expect(writes).toBe(3);
    expect(await partsOf(store.database, id)).toEqual([]);
    expect(
      await store.database.read
        .selectFrom('session_listings')
        .selectAll()
        .where('session_id', '=', id)
        .execute(),
    ).toEqual([]);
  });

  test('a failure that only the log of an old session tells of is found, and a search says that it is behind', async () => {
    const { database, log, workspaceId } = store;
    const id = await saying('antique');
    const stop_reason = { type: 'retries_exhausted' };
    const { head } = await log.commit(
      id,
      (draft) => draft.thread().append({ type: 'session.thread_status_idle', stop_reason }),
      AS_SYSTEM,
    );
    const state = JSON.stringify(head.state, (key, value) => (key === 'failed' ? undefined : value));
    await database.write((sql) =>
      sql
        .updateTable('sessions')
        .set({ state, attention: null, index_due: 'old' })
        .where('id', '=', id)
        .execute(),
    );
    const indexer = new Indexer(database, pino({ enabled: false }));
    onTestFinished(() => indexer.close());
    expect(await indexer.catchUp(workspaceId)).toBe(false);
    indexer.start();
    await expect.poll(() => indexer.catchUp(workspaceId)).toBe(true);
    expect(await found('antique')).toEqual([id]);
    const row = database.read.selectFrom('sessions').select('attention').where('id', '=', id);
    expect(await row.execute()).toEqual([{ attention: 'failed' }]);
    expect((await log.getHead(id, AS_SYSTEM)).state).toEqual(head.state);
  });
});

test("a deleted session's words are not left in SQLite's file", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-store-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { database, log, create } = await logOn(await openSqlite(join(folder, 'db')));
  const [kept, deleted] = [await create(), await create()];
  await log.emitEvent(kept, message('KEPTWORD'), AS_SYSTEM);
  await log.emitEvent(deleted, message('SECRETWORD'), AS_SYSTEM);
  for (const id of [kept, deleted]) await index(database, id);
  await log.delete(deleted, AS_SYSTEM);
  await database.close();
  const bytes = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1'));
  expect(bytes.join()).toContain('keptword');
  expect(bytes.join()).not.toMatch(/secretword/i);
});
