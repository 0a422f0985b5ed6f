// One suite, for a folder and for S3.

import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { findDamage } from '../../src/cli/doctor/verify.js';
import { Contents } from '../../src/store/contents.js';
import { openBlobs } from '../../src/store/open-blobs.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { newId } from '../../src/wire/ids.js';
import { skipS3, startS3 } from '../support/s3.js';
import { logOn } from '../support/store.js';
import { aged, filesOn, namesIn } from './files.js';

const root = mkdtempSync(join(tmpdir(), 'cuttle-blobs-'));
afterAll(() => rmSync(root, { recursive: true }));

function startFolder() {
  const put = (name, text) => {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  };
  return { url: `file://${root}`, env: {}, put, stop() {} };
}

async function installation(blobs) {
  const store = await logOn(await openSqlite(join(root, `${randomUUID()}.db`)));
  onTestFinished(() => store.database.close());
  return { ...store, ...filesOn(store, blobs, { list: aged }) };
}

for (const [kind, start] of Object.entries({ folder: startFolder, s3: startS3 })) {
  describe.skipIf(kind === 's3' && skipS3)(kind, () => {
    let place;
    beforeAll(async () => {
      place = await start();
    });
    afterAll(() => place?.stop());
    const open = (prefix = randomUUID()) => openBlobs(`${place.url}/${prefix}`, place.env);

    test('a blob is read in any range, listed and deleted', async () => {
      const blobs = await open();
      const bytes = randomBytes(9 * 2 ** 20);
      await blobs.put('a', bytes);
      for (const [offset, length] of [
        [0, bytes.length],
        [5, 10],
        [7, 0],
        [bytes.length - 3, 10],
        [bytes.length + 1, 4],
      ])
        expect((await blobs.read('a', offset, length)).equals(bytes.subarray(offset, offset + length))).toBe(
          true,
        );
      for await (const blob of blobs.list())
        expect(blob).toEqual({ name: 'a', size: bytes.length, modifiedMs: expect.closeTo(Date.now(), -6) });
      expect(await namesIn(blobs)).toEqual(['a']);

      await blobs.delete('a');
      await blobs.delete('a');
      await expect(blobs.read('a', 0, 1)).rejects.toThrow('is missing');
      expect(await namesIn(blobs)).toEqual([]);
    });

    describe.each([
      [
        'a flipped bit',
        (blobs, name, bytes, at) => blobs.put(name, Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1)),
      ],
      ['a blob cut short', (blobs, name, bytes, at) => blobs.put(name, bytes.subarray(0, at))],
      ['a missing blob', (blobs, name) => blobs.delete(name)],
    ])('with %s', (_, spoil) => {
      /** Spoils the place where some text is stored. Gives a way to put the blob back. */
      async function damage(blobs, text) {
        for await (const { name, size } of blobs.list()) {
          const bytes = await blobs.read(name, 0, size);
          if (!bytes.includes(text)) continue;
          await spoil(blobs, name, bytes, bytes.indexOf(text));
          return () => blobs.put(name, bytes);
        }
        throw new Error(`No blob holds ${text}`);
      }

      test('one file is lost and named, a collection keeps the rest, and the same bytes mend it for all', async () => {
        const blobs = await open();
        const store = await installation(blobs);
        const [first, hurt, later] = [await store.newHand(), await store.newHand(), await store.newHand()];
        await store.save(first, { garbage: 'unwanted', a: 'precious' });
        await store.save(hurt, { a: 'precious', b: 'sound' });
        await store.drop(first);
        await damage(blobs, 'precious');
        await store.collect();

        const problems = [];
        expect(await store.restore(hurt, problems)).toEqual({ b: 'sound' });
        expect(problems).toMatchObject([{ message: expect.stringMatching(/damaged: "[^"]*\/a"\.$/) }]);
        expect(await findDamage(store.database.read, blobs)).toEqual([
          expect.stringContaining(hurt.sessionId),
        ]);

        await store.save(later, { other: 'precious' });
        await store.collect();
        expect(await store.restore(hurt)).toEqual({ a: 'precious', b: 'sound' });
        expect(await findDamage(store.database.read, blobs)).toEqual([]);
      });

      test('what a damaged listing holds outlives a collection, and later garbage does not', async () => {
        const blobs = await open();
        const store = await installation(blobs);
        const [hurt, early, late] = [await store.newHand(), await store.newHand(), await store.newHand()];
        await store.save(hurt, { 'folder/a': 'old' });
        await store.save(hurt, { 'folder/listed': 'new' });
        const putBack = await damage(blobs, '"listed"');
        for (const hand of [early, late]) {
          await store.save(hand, { name: hand.id });
          await store.drop(hand);
          await store.collect();
        }
        const problems = [];
        expect([await store.restore(hurt, problems), problems.length]).toEqual([{}, 1]);
        await expect(damage(blobs, late.id)).rejects.toThrow('No blob');

        await putBack();
        expect(await store.restore(hurt)).toEqual({ 'folder/a': 'old', 'folder/listed': 'new' });
      });

      test('an upload is mended by the next with the same bytes', async () => {
        const blobs = await open();
        const { database, workspaceId } = await installation(blobs);
        const contents = new Contents(database, blobs);
        const write = () => contents.write(workspaceId, [Buffer.alloc(4 * 2 ** 20), Buffer.from('precious')]);
        const { id } = await write();
        await damage(blobs, 'precious');
        await expect(buffer(contents.read(id))).rejects.toThrow('is damaged');
        await write();
        expect((await buffer(contents.read(id))).subarray(-8).toString()).toBe('precious');
      });
    });

    test('a pack is not given up for a copy that was stored wrongly', async () => {
      const blobs = await open();
      const store = await installation(blobs);
      const [first, kept] = [await store.newHand(), await store.newHand()];
      await store.save(first, { garbage: 'unwanted', a: 'precious' });
      await store.save(kept, { a: 'precious' });
      await store.drop(first);
      const faulty = Object.create(blobs, {
        put: { value: (name, bytes) => blobs.put(name, bytes.subarray(1)) },
      });
      await filesOn(store, faulty).collect();
      expect(await store.restore(kept)).toEqual({ a: 'precious' });
    });

    test('a list is whole past one page, and has nothing from other prefixes', async () => {
      const names = Array.from({ length: 1010 }, (_, index) => `blob-${index}`).sort();
      for (let from = 0; from < names.length; from += 10)
        await Promise.all(names.slice(from, from + 10).map((name) => place.put(`my files/${name}`, 'x')));
      await place.put('my files/deeper/blob', 'x');
      await place.put('my files-too/blob', 'x');
      expect(await namesIn(await open('my%20files/'))).toEqual(names);
    });

    test("a collection erases its own strays, and nothing of another program's or installation's", async () => {
      const blobs = await open();
      const [ours, theirs] = [await installation(blobs), await installation(blobs)];
      const hand = await theirs.newHand();
      await theirs.save(hand, { a: 'theirs' });
      for (const name of ['notes.txt', newId('pack')]) await blobs.put(name, Buffer.from('x'));
      const before = await namesIn(blobs);
      await blobs.put(`${newId('pack')}.${ours.workspaceId}`, Buffer.from('stray'));

      await ours.collect();
      expect(await namesIn(blobs)).toEqual(before);
      expect(await theirs.restore(hand)).toEqual({ a: 'theirs' });
    });

    test('a place that cannot be used is refused at the start, with the cause', async () => {
      await place.put('plain', 'x');
      const cases = {
        folder: [
          [`${place.url}/plain/blobs`, {}, 'not a directory'],
          ['file://relative/path', {}, 'file:///folder'],
        ],
        s3: [
          ['s3://misspelt/blobs', {}, 'Create the bucket'],
          [place.url, { AWS_SECRET_ACCESS_KEY: 'wrong' }, 'Check AWS_ACCESS_KEY_ID'],
          [place.url, { AWS_ENDPOINT_URL: 'http://127.0.0.1:1' }, 'Check AWS_ENDPOINT_URL'],
          ['s3://key:secret@cuttle', {}, 'and no more'],
        ],
      };
      for (const [url, env, cause] of cases[kind])
        await expect(openBlobs(url, { ...place.env, ...env })).rejects.toThrow(cause);
    });
  });
}
