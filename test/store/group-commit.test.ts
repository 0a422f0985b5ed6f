import { mkdtempSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openSqlite } from '../../src/store/sqlite.js';
import { gate } from '../support/conversation.js';

async function setUp() {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-commits-'));
  const path = join(folder, 'db');
  const database = await openSqlite(path);
  await database.write((db) => sql`create table rows (value)`.execute(db));
  const file = await open(folder);
  const sync = vi.spyOn(Object.getPrototypeOf(file), 'datasync');
  await file.close();
  onTestFinished(async () => {
    sync.mockRestore();
    await database.close();
    rmSync(folder, { recursive: true });
  });
  const insert = (value, options?) =>
    database.write((db) => sql`insert into rows values (${value})`.execute(db), options);
  const count = async () => (await sql`select 1 from rows`.execute(database.read)).rows.length;

  /** Makes the next sync last until it is ended, and then do as `outcome` does. */
  function holdSync(outcome = () => {}) {
    const [begun, ended] = [gate(), gate()];
    sync.mockImplementationOnce(() => {
      begun.open();
      return ended.opened.then(outcome);
    });
    return { begun: begun.opened, end: ended.open };
  }
  return { path, database, sync, holdSync, insert, count };
}

test('writes that arrive together share one sync, and none is acknowledged before it', async () => {
  const { sync, insert, count } = await setUp();
  const syncsEnded = () => sync.mock.settledResults.filter(({ type }) => type === 'fulfilled').length;
  const atAcknowledgement = await Promise.all(
    Array.from({ length: 50 }, (_, index) => insert(index).then(syncsEnded)),
  );
  expect(new Set(atAcknowledgement)).toEqual(new Set([1]));
  expect(await count()).toBe(50);
});

test('during a sync, reads are answered without its commit, and later writes gather for the next', async () => {
  const { sync, holdSync, insert, count } = await setUp();
  const [first, second] = [holdSync(), holdSync()];
  const acknowledged = [];
  const writes = [insert('a').then(() => acknowledged.push('a'))];
  await first.begun;
  for (const value of ['b', 'c']) {
    const applied = gate();
    writes.push(insert(value, { applied: applied.open }).then(() => acknowledged.push(value)));
    await applied.opened;
    await setImmediate();
  }
  expect([await count(), acknowledged]).toEqual([0, []]);

  first.end();
  await second.begun;
  await writes[0];
  expect([await count(), acknowledged]).toEqual([1, ['a']]);

  second.end();
  await Promise.all(writes);
  expect([await count(), acknowledged]).toEqual([3, ['a', 'b', 'c']]);
  expect(sync).toHaveBeenCalledTimes(2);
});

const failSync = () => Promise.reject(new Error('EIO'));
const refused = (write) => expect(write).rejects.toThrow('could not be synced to disk: EIO');

test('while syncs fail nothing is shown or acknowledged, and afterwards the log is written again', async () => {
  const { path, sync, holdSync, insert, count } = await setUp();
  await insert('safe');
  const failing = holdSync(failSync);
  const unsure = refused(insert('unsure'));
  await failing.begun;
  const builtOnIt = refused(insert(Buffer.alloc(3_000_000)));
  failing.end();
  await Promise.all([unsure, builtOnIt]);
  sync.mockImplementationOnce(failSync);
  await refused(insert('too soon'));
  expect(await count()).toBe(1);

  utimesSync(`${path}-wal`, 0, 0);
  const mending = holdSync();
  const later = insert('later');
  await mending.begun;
  expect(statSync(`${path}-wal`).mtimeMs).toBeGreaterThan(0);
  expect(await count()).toBe(1);
  mending.end();
  await later;
  expect(await count()).toBe(3);
});

test('if the system discards what it could not sync, the next start finds all that was acknowledged', async () => {
  const { path, database, sync, insert } = await setUp();
  await insert('safe');
  const synced = readFileSync(`${path}-wal`);
  sync.mockImplementationOnce(failSync);
  await refused(insert('lost'));
  writeFileSync(`${path}-wal`, Buffer.concat([synced], statSync(`${path}-wal`).size), { flag: 'r+' });
  await expect(insert('later')).rejects.toThrow('start Cuttle again');
  await database.close();

  const reopened = await openSqlite(path);
  const { rows } = await sql`select value from rows`.execute(reopened.read);
  await reopened.close();
  expect(rows).toEqual([{ value: 'safe' }]);
});

test('the log starts again, even if writes never pause', async () => {
  const { path, insert, count } = await setUp();
  const writes = [];
  for (let index = 0; index < 40; index++) {
    const applied = gate();
    writes.push(insert(Buffer.alloc(500_000), { applied: applied.open }));
    await Promise.all([applied.opened, writes.at(-2)]);
    await setImmediate();
  }
  await Promise.all(writes);
  expect(await count()).toBe(40);
  expect(statSync(`${path}-wal`).size).toBeLessThan(7_000_000);
});

test('when the database is full, exactly the writes that are stored are acknowledged', async () => {
  const { database, insert, count } = await setUp();
  await database.write(async (db) => {
    const [{ page_count }] = (await sql`pragma page_count`.execute(db)).rows;
    await sql.raw(`pragma max_page_count = ${page_count + 10}`).execute(db);
  });
  const outcomes = await Promise.allSettled([
    insert('small'),
    insert(Buffer.alloc(1_000_000)),
    insert('small'),
  ]);
  expect(outcomes[1].reason.code).toBe('SQLITE_FULL');
  expect(await count()).toBe(outcomes.filter(({ status }) => status === 'fulfilled').length);
  await expect(insert('later')).resolves.toMatchObject({ numAffectedRows: 1n });
});
