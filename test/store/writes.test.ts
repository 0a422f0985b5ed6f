// Transactions: what they see, share and undo.

import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { SendAttempts } from '../../src/services/sessions/send-attempts.js';
import { insertEvents } from '../../src/session/log/event-rows.js';
import { updateRow } from '../../src/session/log/session-rows.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { gate } from '../support/conversation.js';
import { forEachDatabase } from '../support/databases.js';
import { dataOf, note, upTo, withNotes } from './notes.js';

forEachDatabase((store, server, name) => {
  test('blind writes are seen by the next query, in order, and one that fails undoes the rest', async () => {
    const id = await withNotes(store, 1);
    const sessions = (sql) => sql.selectFrom('sessions').select('answered_send').where('id', '=', id);
    const seen = await store.database.write(async (sql) => {
      for (const answered_send of ['first', 'second']) await updateRow(sql, { id, answered_send });
      return sessions(sql).execute();
    });
    expect(seen).toEqual([{ answered_send: 'second' }]);

    const { events, ...head } = await store.log.getSession(id, AS_SYSTEM);
    const repeatEvents = store.database.write(async (sql) => {
      await updateRow(sql, { id, answered_send: 'undone' });
      await insertEvents(sql, head, events);
    });
    await expect(repeatEvents).rejects.toThrow(/unique/i);
    const thenRefuse = store.database.write(async (sql) => {
      await updateRow(sql, { id, answered_send: 'undone' });
      throw new Error('Refused.');
    });
    await expect(thenRefuse).rejects.toThrow('Refused.');
    await store.log.emitEvent(id, note(1), AS_SYSTEM);
    expect(await sessions(store.database.read).execute()).toEqual(seen);
  });

  test.runIf(name === 'postgres')('a change that follows another at once shares its commit', async () => {
    const id = await withNotes(store, 0);
    const { workspaceId, epoch } = await store.log.getHead(id, AS_SYSTEM);
    const stage = (decide, alongside?) => store.log.stage(id, decide, { workspaceId, epoch }, alongside);
    const add = (data) => (draft) => draft.append(note(data));
    const refuse = () => {
      throw new Error('Refused.');
    };
    await stage(add('first'));
    await (await stage(add('second'))).durable;
    const writers = sql`select distinct xmin::text from events where segment_id = ${id} and type = 'harness.state'`;
    expect((await writers.execute(store.database.read)).rows).toHaveLength(1);

    const kept = await stage(add('kept'));
    await expect(stage(refuse)).rejects.toThrow('Refused.');
    await kept.durable;
    const lost = await stage(add('lost'));
    await expect(stage(add('half done'), refuse)).rejects.toThrow('Refused.');
    await expect(lost.durable).rejects.toThrow('Refused.');
    expect(dataOf(await store.log.getEvents(id, {}, AS_SYSTEM))).toEqual(['first', 'second', 'kept']);
  });

  test('a change that follows another at once sees all that the other did to the row', async () => {
    const id = await withNotes(store, 0);
    const { workspaceId, epoch } = await store.log.getHead(id, AS_SYSTEM);
    const stage = (epoch, decide, alongside?) =>
      store.log.stage(id, decide, { workspaceId, epoch }, alongside);
    await stage(epoch, (draft) => draft.takeOver());
    await expect(stage(epoch, () => {})).rejects.toThrow(`Epoch ${epoch} of ${id} is over`);
    await stage(
      epoch + 1,
      () => {},
      (db) => updateRow(db, { id, holder: 'node_1' }),
    );
    const { head, durable } = await stage(epoch + 1, () => {});
    await durable;
    expect(head.holder).toBe('node_1');
  });

  test('the answers to sends are saved together, and one whose session is locked after the rest', async () => {
    const ids = [await store.create(), await store.create(), await store.create()];
    const rows = store.database.read.selectFrom('sessions').select(['id', 'answered_send']);
    const saved = async () =>
      (await rows.where('id', 'in', ids).execute()).filter((row) => row.answered_send === `to ${row.id}`);
    const [locked, unlocked] = [gate(), gate()];
    const lock = async () => {
      locked.open();
      if (name === 'postgres') await unlocked.opened;
    };
    const change = store.log.commit(ids[0], () => {}, AS_SYSTEM, lock);
    await locked.opened;
    const attempts = new SendAttempts(store.database);
    for (const id of ids) attempts.answered(id, `to ${id}`);
    const flushed = attempts.flush();
    await expect.poll(async () => (await saved()).length).toBeGreaterThanOrEqual(2);
    unlocked.open();
    await Promise.all([change, flushed]);
    expect(await saved()).toHaveLength(3);
  });

  test('writes that wait for one row take one connection between them', async () => {
    const id = await store.create();
    const open = new Set();
    const write = async (sql, index) => {
      const others = open.add(index).size - 1;
      await sql.updateTable('sessions').set({ epoch: index }).where('id', '=', id).execute();
      open.delete(index);
      return others;
    };
    const writes = upTo(50).map((index) => store.database.write((sql) => write(sql, index), { locks: id }));
    expect(new Set(await Promise.all(writes))).toEqual(new Set([0]));
  });

  test('a write that fails takes nothing with it, and leaves nothing behind', async () => {
    const id = await store.create();
    const failing = store.database.write(async (transaction) => {
      await transaction
        .insertInto('workspaces')
        .values({ id: 'wrkspc_gone', name: '', created_at: '9' })
        .execute();
      throw new Error('No.');
    });
    const outcomes = await Promise.allSettled([
      store.log.emitEvent(id, note(1), AS_SYSTEM),
      failing,
      store.log.emitEvent(id, note(2), AS_SYSTEM),
    ]);
    expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
    expect(dataOf(await store.log.getEvents(id, {}, AS_SYSTEM)).sort()).toEqual([1, 2]);
    expect(await store.database.read.selectFrom('workspaces').select('id').execute()).toHaveLength(1);
  });

  test('a read never sees what is not committed', async () => {
    const id = await store.create();
    const seen = await store.database.write(async (transaction) => {
      await transaction.updateTable('sessions').set({ epoch: 9 }).where('id', '=', id).execute();
      return store.log.getHead(id, AS_SYSTEM);
    });
    expect([seen.epoch, (await store.log.getHead(id, AS_SYSTEM)).epoch]).toEqual([0, 9]);
  });

  test.runIf(name === 'postgres')('a node that freezes inside a transaction loses its lock', async () => {
    const id = await store.create();
    const frozen = await server.open();
    let thaw;
    await new Promise((locked) => {
      thaw = frozen.write(async (transaction) => {
        await transaction.updateTable('sessions').set({ epoch: 99 }).where('id', '=', id).execute();
        locked();
        await store.log.emitEvent(id, note('went on'), AS_SYSTEM);
      });
    });
    await expect(thaw).rejects.toThrow();
    expect(await store.log.getSession(id, AS_SYSTEM)).toMatchObject({
      epoch: 0,
      events: [note('went on')],
    });
    await frozen.close();
  });

  test('data in a newer format is refused', async () => {
    await store.database.write((transaction) =>
      sql`insert into format_versions values (99)`.execute(transaction),
    );
    await expect(server.open()).rejects.toThrow('Upgrade Cuttle');
  });
});
