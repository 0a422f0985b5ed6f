import { AS_SYSTEM } from '../../src/store/caller.js';
import { heldHand, logOn } from '../support/store.js';
// One suite, for both databases.

import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { Agents } from '../../src/catalog/agents.js';
import { Environments } from '../../src/catalog/environments.js';
import {
  copyHand,
  holdHand,
  insertHand,
  latestCheckpoints,
  readHand,
  recordSandbox,
  releaseHands,
} from '../../src/hands/hand-rows.js';
import { Claim } from '../../src/runtime/claim.js';
import { listEvents } from '../../src/services/sessions/event-list.js';
import { SendAttempts } from '../../src/services/sessions/send-attempts.js';
import { eraseReleased } from '../../src/session/log/erasures.js';
import { insertEvents } from '../../src/session/log/event-rows.js';
import { Follower } from '../../src/session/log/follower.js';
import { SessionLog, StaleEpochError } from '../../src/session/log/log.js';
import { updateRow } from '../../src/session/log/session-rows.js';
import { stateAt } from '../../src/session/log/snapshots.js';
import { finishTurn } from '../../src/session/rules/endings.js';
import { receive } from '../../src/session/rules/input.js';
import { fold, initialState } from '../../src/session/state/state.js';
import { viewOf } from '../../src/session/state/views.js';
import { newId } from '../../src/wire/ids.js';
import { gate, message, text } from '../support/conversation.js';
import { forEachDatabase } from '../support/databases.js';
import { image, png } from '../support/media.js';

const note = (data) => ({ type: 'harness.state', data });
const dataOf = (events) => events.map(({ data }) => data);
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

forEachDatabase((store, server, name) => {
  async function withNotes(count) {
    const id = await store.create();
    await store.log.commit(id, (draft) => upTo(count).map((index) => draft.append(note(index))), AS_SYSTEM);
    return id;
  }

  test('blind writes are seen by the next query, in order, and one that fails undoes the rest', async () => {
    const id = await withNotes(1);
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
    const id = await withNotes(0);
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
    const id = await withNotes(0);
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

  test('getEvents slices by position, and negative positions count from the end', async () => {
    const id = await withNotes(5);
    const slice = async (range) => dataOf(await store.log.getEvents(id, range, AS_SYSTEM));
    expect(await slice()).toEqual([0, 1, 2, 3, 4]);
    expect(await slice({ from: 1, to: 3 })).toEqual([1, 2]);
    expect(await slice({ from: -2 })).toEqual([3, 4]);
    expect(await slice({ from: -99, to: -3 })).toEqual([0, 1]);
    expect(await slice({ from: 4, to: 99 })).toEqual([4]);
    expect(await slice({ from: 3, to: 2 })).toEqual([]);
  });

  test('any text comes back as it went in, through another connection too', async () => {
    const id = await store.create();
    const emitted = await store.log.emitEvent(
      id,
      note("nul \0, half \ud83d, 🦑, '); drop table events; --"),
      AS_SYSTEM,
    );
    const other = await logOn(await server.open());
    expect((await other.log.getSession(id, AS_SYSTEM)).events).toEqual([emitted]);
    await other.database.close();
  });

  test('appends that race get dense positions, and followers get each once and in order', async () => {
    const id = await store.create();
    const follower = new Follower(store.database.read, store.feed, id, []);
    const head = await store.log.getHead(id, AS_SYSTEM);
    const batches = follower.follow(head, viewOf(head), 0);
    // More than a follower keeps in memory, so that it must also catch up from the log.
    const count = 1200;
    const emit = (index) =>
      store.log.emitEvent(id, { type: 'agent.message', content: text(`${index}`) }, AS_SYSTEM);
    await Promise.all(upTo(count).map(emit));

    const events = await store.log.getEvents(id, {}, AS_SYSTEM);
    expect(events.map(({ position }) => position)).toEqual(upTo(count));
    const followed = [];
    while (followed.length < count) followed.push(...(await batches.next()).value);
    follower.stop();
    expect(followed.map(({ id }) => id)).toEqual(events.map(({ id }) => id));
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

  test("an older epoch is refused, and the API's appends need none", async () => {
    const id = await store.create();
    const takeOver = async () =>
      (await store.log.commit(id, (draft) => draft.takeOver(), AS_SYSTEM)).head.epoch;
    const [older, newer] = [await takeOver(), await takeOver()];
    await expect(
      store.log.emitEvent(id, note('old'), { workspaceId: store.workspaceId, epoch: older }),
    ).rejects.toBeInstanceOf(StaleEpochError);
    await store.log.emitEvent(id, note('new'), { workspaceId: store.workspaceId, epoch: newer });
    await store.log.emitEvent(id, note('api'), AS_SYSTEM);
    expect(dataOf(await store.log.getEvents(id, {}, AS_SYSTEM))).toEqual(['new', 'api']);
  });

  test('input waits in the inbox until it is taken up, and the stored state is the fold of the log', async () => {
    const id = await store.create();
    await store.log.commit(id, (draft) => receive(draft, [message('first')]), AS_SYSTEM);
    await store.log.commit(id, (draft) => receive(draft, [message('second'), message('third')]), AS_SYSTEM);
    const busy = await store.log.getSession(id, AS_SYSTEM);
    expect(busy.inbox.map(({ event }) => event.content)).toEqual([text('second'), text('third')]);
    expect(await store.log.withWork()).toEqual([id]);
    const page = await listEvents(store.database.read, busy, viewOf(busy), {
      limit: 9,
      order: 'desc',
      types: ['user.message'],
    });
    expect(page.data.map(({ content }) => content[0].text)).toEqual(['third', 'second', 'first']);

    for (let turns = 0; turns < 2; turns++)
      await store.log.commit(id, (draft) => finishTurn(draft.thread()), AS_SYSTEM);
    const { inbox, events, state, createdAt } = await store.log.getSession(id, AS_SYSTEM);
    expect(inbox).toEqual([]);
    expect(await store.log.withWork()).toEqual([]);
    expect(events.filter(({ type }) => type === 'user.message')).toHaveLength(3);
    expect(state).toEqual(events.reduce(fold, initialState(createdAt)));
  });

  test('a log can begin with part of another, copying nothing, and deleting erases what no log reads', async () => {
    const parent = await withNotes(6);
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

  test.for(['with its light copy', 'as in format 1'])(
    'a claim keeps the bytes of an image only if it is asked to, from an event stored %s',
    async (how) => {
      const content = [image(png(1, 1, 100_000))];
      const id = await store.create();
      await store.log.commit(
        id,
        (draft) => receive(draft, [{ type: 'user.message', content }], []),
        AS_SYSTEM,
      );
      if (how === 'as in format 1')
        await store.database.write((sql) =>
          sql.updateTable('events').set({ light: null }).where('segment_id', '=', id).execute(),
        );
      const contentIn = (events) => events.find(({ type }) => type === 'user.message').content;

      for (const form of ['light', 'whole'] as const) {
        const claim = await Claim.take(store.log, id);
        const thread = claim.head.definition.primaryThreadId;
        await claim.load(thread, form);
        const kept = contentIn(claim.eventsOf(thread));
        if (form === 'whole') expect(kept).toEqual(content);
        else expect(JSON.stringify(kept).length).toBeLessThan(300);
        expect(contentIn(await claim.slice(thread, {}))).toEqual(content);
      }
    },
  );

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

  test('what waits is what was committed, whatever this process last saw', async () => {
    const id = await store.create();
    const enqueue = (content, alongside) =>
      store.log.commit(
        id,
        (draft) => draft.thread().enqueue({ ...message(content), id: newId('sevt') }),
        AS_SYSTEM,
        alongside,
      );
    await enqueue('kept');
    await expect(enqueue('undone', () => Promise.reject(new Error('No.')))).rejects.toThrow('No.');
    // Another node gives the same number to another message.
    await store.database.write(async (sql) => {
      const event = { ...message('other'), id: newId('sevt') };
      const row = { workspace_id: store.workspaceId, session_id: id, number: 1, thread_id: 'sthr_1' };
      await sql
        .insertInto('inbox')
        .values({ ...row, event_id: event.id, body: JSON.stringify(event) })
        .execute();
    });
    const { inbox } = await store.log.getHead(id, AS_SYSTEM);
    expect(inbox.map(({ event }) => event.content[0].text)).toEqual(['kept', 'other']);
  });

  test.each(['asc', 'desc'])(
    'large events, logged or waiting, are paged and searched in %s order',
    async (order) => {
      const id = await store.create();
      const large = (index) => ({ ...message(`${index} ${'x'.repeat(2_200_000)}`), id: newId('sevt') });
      const { head } = await store.log.commit(
        id,
        (draft) => {
          for (const index of upTo(5)) draft.append(large(index));
          for (const index of [5, 6, 7]) draft.thread().enqueue(large(index));
        },
        AS_SYSTEM,
      );
      const indexesOf = (events) => events.map(({ content }) => Number(content[0].text[0]));
      const pages = [];
      for (let page; page !== null; ) {
        const listed = await listEvents(store.database.read, head, viewOf(head), { order, limit: 100, page });
        pages.push(indexesOf(listed.data));
        page = listed.next_page;
      }
      expect(pages.flat()).toEqual(order === 'asc' ? upTo(8) : upTo(8).reverse());
      expect(Math.max(...pages.map(({ length }) => length))).toBe(3);

      const found = await store.log.search(head, { query: 'x', order, limit: 100 });
      expect([indexesOf(found.events), found.more]).toEqual([order === 'asc' ? [0, 1] : [4, 3], true]);
      expect(indexesOf((await store.log.search(head, { query: '2', order, limit: 100 })).events)).toEqual([
        2,
      ]);
    },
  );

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

  test('resources are versioned and paged, and no workspace sees those of another', async () => {
    const { database, workspaceId } = store;
    const [agents, environments] = [new Agents(database, [{ name: 'native' }]), new Environments(database)];
    const { id } = await agents.create({ workspaceId }, { name: 'nul \0', model: { id: 'scripted' } });
    await Promise.all(['a', 'b', 'c'].map((name) => agents.update({ workspaceId }, id, { name })));
    const first = await agents.listVersions(workspaceId, id, { limit: 3 });
    const second = await agents.listVersions(workspaceId, id, { limit: 3, page: first.next_page });
    expect([...first.data, ...second.data].map(({ version }) => version)).toEqual([4, 3, 2, 1]);

    const environment = await environments.create({ workspaceId }, { name: 'e' });
    const session = await store.create();
    const stranger = 'wrkspc_01other';
    expect((await agents.list(stranger, { limit: 9 })).data).toEqual([]);
    for (const attempt of [
      () => agents.get(stranger, id, 1),
      () => environments.delete(stranger, environment.id),
      () => store.log.getSession(session, { workspaceId: stranger }),
      () => store.log.delete(session, { workspaceId: stranger }),
      () =>
        store.log.until(
          session,
          { workspaceId: stranger },
          new AbortController().signal,
          async (head) => head,
        ),
      () => store.log.getHead(session, { workspaceId: undefined }),
    ]) {
      await expect(attempt()).rejects.toMatchObject({ status: 404 });
    }
  });

  if (name === 'postgres') {
    test('a node that freezes inside a transaction loses its lock', async () => {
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
  }

  test('data in a newer format is refused', async () => {
    await store.database.write((transaction) =>
      sql`insert into format_versions values (99)`.execute(transaction),
    );
    await expect(server.open()).rejects.toThrow('Upgrade Cuttle');
  });
});
