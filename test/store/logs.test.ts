// A session's log and inbox.

import { expect, test } from 'vitest';
import { Claim } from '../../src/runtime/claim.js';
import { listEvents } from '../../src/services/sessions/event-list.js';
import { Feed } from '../../src/session/log/feed.js';
import { Follower } from '../../src/session/log/follower.js';
import { StaleEpochError } from '../../src/session/log/log.js';
import { finishTurn } from '../../src/session/rules/endings.js';
import { receive } from '../../src/session/rules/input.js';
import { fold, initialState } from '../../src/session/state/state.js';
import { viewOf } from '../../src/session/state/views.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { newId } from '../../src/wire/ids.js';
import { message, text } from '../support/conversation.js';
import { forEachDatabase } from '../support/databases.js';
import { image, png } from '../support/media.js';
import { logOn } from '../support/store.js';
import { dataOf, note, upTo, withNotes } from './notes.js';

forEachDatabase((store, server) => {
  test('getEvents slices by position, and negative positions count from the end', async () => {
    const id = await withNotes(store, 5);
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

  test('what reaches a follower together is one batch, which stops at a gap and at the end', async () => {
    const id = await store.create();
    const feed = new Feed();
    const head = await store.log.getHead(id, AS_SYSTEM);
    const batches = new Follower(store.database.read, feed, id, []).follow(
      head,
      { ...viewOf(head), isWhole: true },
      0,
    );
    const events = [];
    for (const index of upTo(6)) events.push(await store.log.emitEvent(id, note(index), AS_SYSTEM));
    const committed = (index) => ({ type: 'committed', events: [events[index]] });
    for (const notice of [...[0, 1, 1, 3, 2, 4].map(committed), { type: 'deleted' }, committed(5)])
      feed.publish(id, notice);

    const followed = [];
    for await (const batch of batches) followed.push(batch.map(({ position, type }) => position ?? type));
    expect(followed).toEqual([
      [0, 1],
      [2, 3],
      [4, 'session.deleted'],
    ]);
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
});
