// The store of checkpoints alone, on SQLite and a folder. This process plays the runner, so the stalls are its own too.

import { hash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { noteGarbage } from '../../src/hands/checkpoint/collection-rounds.js';
import { ReachableObjects } from '../../src/hands/checkpoint/reachable-objects.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { filesOn } from '../../test/store/files.js';
import { logOn } from '../../test/support/store.js';
import { type Figure, median, peakMegabytes } from '../support/measure.js';

const FILES = 100_000;

/** How long this thread has run, which other work on the machine does not add to. */
const threadMillis = (): number =>
  Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0]) / 1e6;

async function stalling(work: () => Promise<unknown>): Promise<string> {
  const began = threadMillis();
  let [last, longest] = [began, 0];
  const note = (): void => {
    const now = threadMillis();
    [last, longest] = [now, Math.max(longest, now - last)];
  };
  const timer = setInterval(note, 1);
  await work().finally(() => clearInterval(timer));
  note();
  return `${(last - began).toFixed(0)} ms of the thread, at most ${longest.toFixed(0)} ms at once`;
}

/** Gives a hand a history in which each checkpoint has a whole listing, as format 1 stored them. */
async function addWholeListings({ checkpoints }, hand): Promise<void> {
  const entries = Array.from({ length: 50_000 }, (_, n) => {
    const chunks = [hash('sha256', String(n), 'base64url')];
    return JSON.stringify([`file-${100_000 + n}`, { type: 'file', size: 1, mode: 0o644, mtime: 0, chunks }]);
  });
  for (let n = 0; n < 100; n++) {
    await checkpoints.storing(hand.workspaceId, async (writer, commit) => {
      const root = await writer.add(Buffer.from(`[${entries.slice(n)}]`));
      const times = { created_at: String(n), replaced_at: '9999' };
      const row = { id: `ckpt_${n}`, hand_id: hand.id, workspace_id: hand.workspaceId, root, ...times };
      await commit((sql) =>
        sql
          .insertInto('checkpoints')
          .values({ ...row, kilobytes: 0, calls: '[]' })
          .execute(),
      );
    });
  }
}

export async function listings(): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-listings-'));
  const store = await logOn(await openSqlite(join(folder, 'db')));
  const written: number[] = [];
  const files = filesOn(store, new FolderBlobs(join(folder, 'blobs')), {
    put: (_, bytes) => written.push(bytes.length),
  });
  try {
    const hand = await files.newHand();
    const first = await stalling(() =>
      files.save(hand, function* () {
        for (let n = 0; n < FILES; n++) yield [`many/file-${n}.txt`, `text ${n}`];
      }),
    );
    written.length = 0;
    const calls = await stalling(async () => {
      for (let n = 0; n < 100; n++) await files.save(hand, { [`many/file-${n * 997}.new`]: `new ${n}` });
    });
    const stored = `${(median(written) / 1000).toFixed(0)} kB, at most ${(Math.max(...written) / 1000).toFixed(0)} kB`;
    const history = await store.database.read.selectFrom('checkpoints').select('root').execute();
    const verify = await stalling(async () =>
      (await ReachableObjects.of(files.checkpoints.storeOf(hand), history)).verify(),
    );
    const collect = async (): Promise<string> => {
      await store.database.write((sql) => noteGarbage(sql, store.workspaceId));
      return stalling(() => files.collect());
    };
    const [collection, restore] = [await collect(), await stalling(() => files.restore(hand))];
    await addWholeListings(files, await files.newHand());
    return [
      ['First checkpoint of 100,000 files in one folder', first],
      ['100 checkpoints that each add a file', calls],
      ['Stored for each', stored],
      ['Verifying all 101', verify],
      ['A collection that expires 100', collection],
      ['A restore', restore],
      ['A collection over 100 listings of 50,000 files in format 1', await collect()],
      ['Peak memory', `${peakMegabytes(process.pid).toFixed(0)} MB`],
    ];
  } finally {
    await store.database.close();
    rmSync(folder, { recursive: true });
  }
}
