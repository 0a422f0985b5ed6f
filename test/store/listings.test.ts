// Long listings, which are stored in pages.

import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readingBackwards } from '../../src/hands/checkpoint/objects.js';
import { findEntry, listingOf } from '../../src/hands/checkpoint/trees.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { forEachDatabase } from '../support/databases.js';
import { filesOn } from './files.js';

test('reads that run backwards through a pack share a read, and each gets its own bytes', async () => {
  const packs = { a: randomBytes(200_000), b: randomBytes(200_000) };
  const read = vi.fn(async (pack, offset, length) => packs[pack].subarray(offset, offset + length));
  const { blobs } = readingBackwards({ blobs: { read } });
  const readsAfter = async (pack, offset) => {
    expect(await blobs.read(pack, offset, 100)).toEqual(packs[pack].subarray(offset, offset + 100));
    return read.mock.calls.length;
  };
  expect([await readsAfter('a', 150_000), await readsAfter('a', 100_000)]).toEqual([1, 1]);
  expect([await readsAfter('a', 150_001), await readsAfter('b', 150_000)]).toEqual([2, 3]);
  expect([await readsAfter('b', 50), await readsAfter('b', 0)]).toEqual([4, 4]);
  // A read that is repeated, as after bytes that failed their hash, asks the store again.
  expect(await readsAfter('b', 0)).toBe(5);
});

forEachDatabase((store) => {
  async function open() {
    const folder = mkdtempSync(join(tmpdir(), 'cuttle-listings-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const written = [];
    const files = filesOn(store, new FolderBlobs(folder), { put: (_, bytes) => written.push(bytes.length) });
    return { ...files, written, hand: await files.newHand() };
  }

  test('a long listing holds what a map would, through any changes, and one change stores a few pages', async () => {
    const { hand, save, restore, collect, written } = await open();
    let seed = 1;
    const random = (below) => {
      seed = (seed * 48_271) % 0x7fff_ffff;
      return seed % below;
    };
    // Names this long make an index over indexes.
    const nameOf = (number) => String(number).padStart(250, '0');
    const model = new Map();
    const change = async (pairs) => {
      for (const [name, text] of pairs) text === null ? model.delete(name) : model.set(name, text);
      await save(hand, () => pairs);
    };
    await change(Array.from({ length: 3000 }, (_, index) => [nameOf(500 + index * 2), 'first']));
    await change([[nameOf(3001), 'one more']]);
    expect(written.at(-1)).toBeLessThan(48_000);
    for (let round = 0; round < 5; round++) {
      const from = random(7000);
      await change([
        ...Array.from({ length: random(900) }, (_, index) => [nameOf(from + index), null]),
        ...Array.from({ length: random(200) }, () => [nameOf(random(7000)), `round ${round}`]),
      ]);
    }
    await collect();
    expect(await restore(hand)).toEqual(Object.fromEntries(model));
    await change([...model.keys()].slice(1).map((name) => [name, null]));
    expect(await restore(hand)).toEqual(Object.fromEntries(model));
  });

  test('a listing in one long page, as format 1 has it, is read and changed', async () => {
    const { hand, checkpoints, save } = await open();
    const link = { type: 'symlink', target: '}],[', mode: 0o777, mtime: 0 };
    const tree = Array.from({ length: 9000 }, (_, index) => [`${10_000 + index}"}],[`, link]);
    await checkpoints.storing(store.workspaceId, async (writer, commit) => {
      const add = (value) => writer.add(Buffer.from(JSON.stringify(value)));
      const root = await add([['home', { type: 'folder', mode: 0o755, mtime: 0, tree: await add(tree) }]]);
      const row = {
        id: `ckpt_${hand.id}`,
        hand_id: hand.id,
        created_at: '',
        kilobytes: 0,
        calls: '[]',
        root,
      };
      await commit((sql) =>
        sql
          .insertInto('checkpoints')
          .values({ ...row, workspace_id: store.workspaceId })
          .execute(),
      );
    });
    await save(hand, { last: 'added' });
    const source = checkpoints.storeOf(hand);
    const home = await findEntry(source, (await checkpoints.latest(hand.id)).root, 'home');
    expect(await Readable.from(listingOf(source, home.tree)).toArray()).toEqual([
      ...tree,
      ['last', expect.anything()],
    ]);
    for (const [name] of [tree[0], tree[4321]])
      expect(await findEntry(source, home.tree, name)).toEqual(link);
  });
});
