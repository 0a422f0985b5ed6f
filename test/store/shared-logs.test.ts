// Logs that begin with part of another, and what deleting one erases.

import { expect, test } from 'vitest';
import { eraseReleased } from '../../src/session/log/erasures.js';
import { SessionLog } from '../../src/session/log/log.js';
import { stateAt } from '../../src/session/log/snapshots.js';
import { fold, initialState } from '../../src/session/state/state.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { forEachDatabase } from '../support/databases.js';
import { dataOf, note, upTo, withNotes } from './notes.js';

forEachDatabase((store) => {
  test('a log can begin with part of another, copying nothing, and deleting erases what no log reads', async () => {
    const parent = await withNotes(store, 6);
    const child = await store.create({ prefix: { sessionId: parent, length: 4 } });
    await store.log.emitEvent(child, note('child'), AS_SYSTEM);
    const grandchild = await store.create({ prefix: { sessionId: child, length: 2 } });
    const stored = async () => {
      const query = store.database.read.selectFrom('events').select('id');
      return (await query.where('segment_id', 'in', [parent, child, grandchild]).execute()).length;
    };
    expect(await stored()).toBe(7);

    await store.log.delete(parent, AS_SYSTEM);
    expect(dataOf(await store.log.getEvents(child, { from: 2 }, AS_SYSTEM))).toEqual([2, 3, 'child']);
    expect(await stored()).toBe(5);
    await store.log.delete(child, AS_SYSTEM);
    expect(dataOf(await store.log.getEvents(grandchild, {}, AS_SYSTEM))).toEqual([0, 1]);
    expect(await stored()).toBe(2);
    await store.log.delete(grandchild, AS_SYSTEM);
    expect(await stored()).toBe(0);
  });

  test('a deleted session is gone before its events are, and an erasure that was cut short is finished', async () => {
    const { database, feed } = store;
    const id = await store.create();
    await store.log.commit(
      id,
      (draft) => upTo(6).map(() => draft.append(note('x'.repeat(1_100_000)))),
      AS_SYSTEM,
    );
    const fork = await store.create({ prefix: { sessionId: id, length: 1 } });
    const stored = async () =>
      (await database.read.selectFrom('events').select('id').where('segment_id', '=', id).execute()).length;
    let writes = 0;
    const write = (work) => (++writes > 2 ? Promise.reject(new Error('Crashed.')) : database.write(work));

    await expect(new SessionLog({ ...database, write }, feed).delete(id, AS_SYSTEM)).rejects.toThrow(
      'Crashed.',
    );
    await expect(store.log.getHead(id, AS_SYSTEM)).rejects.toThrow('No session');
    expect(await stored()).toBe(4);
    await eraseReleased(database);
    expect(await stored()).toBe(1);
    expect(await store.log.getEvents(fork, {}, AS_SYSTEM)).toHaveLength(1);
    expect(await database.read.selectFrom('erasures').selectAll().execute()).toEqual([]);
  });

  test('the state at any point is the fold up to it, with snapshots or without, and they go with their events', async () => {
    const { database, log } = store;
    const usage = {
      input_tokens: 1,
      output_tokens: 2,
      cache_read_input_tokens: 0,
      cache_creation_input_tokens: 0,
    };
    const grow = (id) =>
      log.commit(
        id,
        (draft) => upTo(1100).map(() => draft.append({ type: 'model.usage', model: 'scripted', usage })),
        AS_SYSTEM,
      );
    const parent = await store.create();
    await grow(parent);
    const child = await store.create({ prefix: { sessionId: parent, length: 700 } });
    await grow(child);
    const snapshots = async () => {
      const query = database.read.selectFrom('snapshots').select('position').orderBy('position');
      return (await query.where('segment_id', 'in', [parent, child]).execute()).map(
        ({ position }) => position,
      );
    };
    const session = await log.getSession(child, AS_SYSTEM);
    const compare = async () => {
      for (const length of [1, 499, 500, 501, 700, 701, 999, 1000, 1799, 1800]) {
        const { statusSince, ...folded } = session.events.slice(0, length).reduce(fold, initialState(''));
        expect(await stateAt(database.read, session, length)).toMatchObject(folded);
      }
    };
    expect(await snapshots()).toEqual([499, 999, 999, 1499]);
    await log.delete(parent, AS_SYSTEM);
    expect(await snapshots()).toEqual([499, 999, 1499]);
    await compare();
    await database.write((transaction) =>
      transaction.deleteFrom('snapshots').where('position', '<', 1000).execute(),
    );
    await compare();
    await log.delete(child, AS_SYSTEM);
    expect(await snapshots()).toEqual([]);
  });
});
