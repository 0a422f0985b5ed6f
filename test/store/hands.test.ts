// The rows of hands and their checkpoints.

import { expect, test } from 'vitest';
import {
  copyHand,
  holdHand,
  insertHand,
  latestCheckpoints,
  readHand,
  recordSandbox,
  releaseHands,
} from '../../src/hands/hand-rows.js';
import { newId } from '../../src/wire/ids.js';
import { forEachDatabase } from '../support/databases.js';
import { heldHand } from '../support/store.js';
import { upTo } from './notes.js';

forEachDatabase((store) => {
  test('a hand is copied with its checkpoints up to the one that is named', async () => {
    const { database, workspaceId } = store;
    const [parent, child, grandchild] = [await store.create(), await store.create(), await store.create()];
    const ids = upTo(3).map(() => newId('ckpt'));
    const hands = Object.fromEntries([parent, child, grandchild].map((id) => [id, heldHand('second')]));
    await database.write(async (transaction) => {
      await insertHand(transaction, { id: parent, workspaceId }, hands[parent]);
      const common = { workspace_id: workspaceId, hand_id: hands[parent].id, kilobytes: 1, calls: '[]' };
      const rows = ids.map((id, at) => ({
        ...common,
        id,
        created_at: `${at}`,
        replaced_at: at < 2 ? `${at + 1}` : null,
      }));
      await transaction.insertInto('checkpoints').values(rows).execute();
    });
    const copy = (from, id, checkpointId) =>
      database.write((transaction) =>
        copyHand(transaction, { id, workspaceId }, hands[id], { handId: hands[from].id, checkpointId }),
      );
    await copy(parent, child, ids[1]);
    await database.write((transaction) => releaseHands(transaction, parent));
    await expect(copy(child, grandchild, ids[2])).rejects.toThrow('have expired');
    await copy(child, grandchild, ids[0]);

    expect(await latestCheckpoints(database.read, child)).toEqual({
      second: expect.stringContaining(ids[1]),
    });
    expect(await latestCheckpoints(database.read, grandchild)).toEqual({
      second: expect.stringContaining(ids[0]),
    });
    expect(await readHand(database.read, hands[grandchild].id)).toMatchObject({
      generation: 0,
      madeFor: grandchild,
    });
    for (const id of [child, grandchild])
      await database.write((transaction) => releaseHands(transaction, id));
    expect(await database.read.selectFrom('checkpoints').select('id').execute()).toEqual([]);
  });

  test('a hand has one sandbox a generation, and lasts until its last session lets go', async () => {
    const { database, workspaceId } = store;
    const [first, second] = [await store.create(), await store.create()];
    const held = heldHand();
    await database.write((transaction) => insertHand(transaction, { id: first, workspaceId }, held));
    const hand = await readHand(database.read, held.id);
    expect(await recordSandbox(database, hand, 'sbx_1')).toBe(1);
    await expect(recordSandbox(database, hand, 'sbx_2')).rejects.toThrow();

    await database.write((transaction) => holdHand(transaction, { id: second, workspaceId }, held));
    expect(await database.write((transaction) => releaseHands(transaction, first))).toEqual([]);
    expect(await database.write((transaction) => releaseHands(transaction, second))).toEqual([hand.id]);
  });
});
