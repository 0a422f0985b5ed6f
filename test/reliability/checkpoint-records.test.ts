// What the server makes of a scan, which a sandbox may have written to deceive it.

import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { Checkpoints } from '../../src/hands/checkpoint/checkpoints.js';
import { applyRecords } from '../../src/hands/checkpoint/from-records.js';
import { insertObjects, ObjectWriter } from '../../src/hands/checkpoint/objects.js';
import { encodeRecords } from '../../src/runner/records.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { openSqlite } from '../../src/store/sqlite.js';

const folder = mkdtempSync(join(tmpdir(), 'cuttle-records-'));
const file = (path, content = 'text') => [
  { type: 'file', path, size: content.length, mode: 0o644, mtime: 0 },
  Buffer.from(content),
];
const END = [{ type: 'end' }];
let database;

beforeAll(async () => {
  database = await openSqlite(join(folder, 'db'));
  const rows = ['one', 'other', 'refused'].map((id) => ({ id, name: id, created_at: '' }));
  await database.write((sql) => sql.insertInto('workspaces').values(rows).execute());
});
afterAll(async () => {
  await database.close();
  rmSync(folder, { recursive: true });
});

/** Gives the number of objects that had to be stored. */
async function save(stream, workspaceId = 'one') {
  const store = { database, blobs: new FolderBlobs(join(folder, 'blobs')), workspaceId };
  const writer = new ObjectWriter(store);
  await applyRecords({ store, writer, base: null, maxBytes: 10_000 }, stream);
  const rows = await writer.pack();
  await database.write((sql) => insertObjects(sql, rows));
  return rows.length;
}

test('content is shared within a workspace, and never between two', async () => {
  const scan = () =>
    encodeRecords([[{ type: 'folder', path: 'home', mode: 0o755, mtime: 0 }], file('home/a'), END]);
  expect([await save(scan()), await save(scan()), await save(scan(), 'other')]).toEqual([3, 0, 3]);
});

test.each([
  '../etc/passwd',
  '/etc/passwd',
  'workspace/../../x',
  'workspace//x',
  'workspace/a\0b',
  'usr/bin/x',
  'constructor/x',
  'workspace',
])('a file at %j is refused', (path) =>
  expect(save(encodeRecords([file(path), END]))).rejects.toThrow('describes no file'),
);

test('a stream that is too long, cut short or falsely framed is refused', async () => {
  await expect(save(encodeRecords([file('home/a', 'x'.repeat(20_001)), END]))).rejects.toThrow('disk limit');
  await expect(save(encodeRecords([file('home/a')]))).rejects.toThrow('cut short');
  await expect(save([Buffer.alloc(8, 0xff)])).rejects.toThrow('malformed');
});

test('a piece can be kept only from the same place in the base checkpoint', async () => {
  const store = { database, blobs: new FolderBlobs(join(folder, 'blobs')), workspaceId: 'one' };
  const apply = async (base, ...records) => {
    const writer = new ObjectWriter(store);
    const { root } = await applyRecords(
      { store, writer, base, maxBytes: 1e7 },
      encodeRecords([...records, END]),
    );
    await writer.commit(async () => {});
    return root;
  };
  const kept = (path) => [{ ...file(path)[0], kept: true }];
  const base = await apply(null, file('home/a'));
  expect(await apply(base, kept('home/a'))).toBe(base);
  for (const [from, ...records] of [
    [null, kept('home/a')],
    [base, kept('home/b')],
    [base, kept('home/a/b')],
    [base, kept('home/a'), [{ type: 'more', kept: true }]],
  ])
    await expect(apply(from, ...records)).rejects.toThrow('last checkpoint does not have');
});

test('what a refused checkpoint stored goes with the next collection', async () => {
  const blobs = join(folder, 'refused');
  const checkpoints = new Checkpoints(database, new FolderBlobs(blobs), configFrom({}));
  const home = [{ type: 'folder', path: 'home', mode: 0o755, mtime: 0 }];
  const runner = { scan: (_, take) => take(encodeRecords([home, file('home/a'), END])) };
  const deletedHand = { id: 'gone', workspaceId: 'refused', generation: 1 };
  await expect(checkpoints.save(deletedHand, runner, [])).rejects.toThrow("no longer its hand's");
  expect(readdirSync(blobs)).toHaveLength(1);
  await checkpoints.collect();
  expect(readdirSync(blobs)).toEqual([]);
});
