// How a `cuttle worker` reaches the memory stores of its hands, and no others.

import type { Database } from '../../store/database.js';
import type { AttachedStore } from '../../wire/memory.js';
import type { HandRecord } from '../hand.js';
import { findHand, holdersOf } from '../hand-rows.js';
import { storesIn } from '../memory/hand-stores.js';
import type { ThreadRef } from '../memory/readings.js';
import type { LinkToWorker } from './protocol.js';
import { placeOf, raiseGeneration, type WorkerRef } from './worker-rows.js';

const NOT_ITS = "That hand is not this worker's.";

export function serveMemory(link: LinkToWorker, worker: WorkerRef, database: Database): void {
  const { read } = database;

  async function inEnvironment(handId: string): Promise<HandRecord> {
    const hand = await findHand(read, worker.workspaceId, handId);
    if (hand.recipe.environmentId !== worker.environmentId) throw new Error(NOT_ITS);
    return hand;
  }

  /** A sandbox is given its stores before its first call ties the hand to the worker. */
  async function readable(handId: string): Promise<HandRecord> {
    const hand = await inEnvironment(handId);
    const holder = (await placeOf(read, handId))?.worker_id;
    const mayRead = holder
      ? holder === worker.id
      : (await holdersOf(read, handId)).some(({ status }) => status !== 'terminated');
    if (!mayRead) throw new Error(NOT_ITS);
    return hand;
  }

  /** A version names its author, which can only be a session that holds the hand. */
  async function checked<Thread extends ThreadRef>(hand: HandRecord, thread: Thread): Promise<Thread> {
    const holds = (await holdersOf(read, hand.id)).some(({ id }) => id === thread.sessionId);
    return holds ? thread : { ...thread, sessionId: hand.madeFor };
  }

  /** The hand at one of this worker's generations. Those of a worker that takes it over later are all higher. */
  async function heldAt(handId: string, count: number): Promise<HandRecord> {
    const hand = await inEnvironment(handId);
    const place = await placeOf(read, handId);
    if (place?.worker_id !== worker.id) throw new Error(NOT_ITS);
    const generation = place.base + count;
    // A sandbox that a visitor woke has had no call to tell of it.
    if (
      generation > place.generation &&
      !(await database.write((sql) => raiseGeneration(sql, place, generation)))
    )
      throw new Error(NOT_ITS);
    return { ...hand, generation };
  }

  link.handle('memoryStores', async ({ handId }) => (await inEnvironment(handId)).recipe.memoryStores ?? []);
  link.handle('memoryList', async ({ handId, storeId, since }) => {
    const hand = await readable(handId);
    return storesIn(database, hand).list(storeOf(hand, storeId), since);
  });
  link.handle('memoryTexts', async ({ handId, storeId, versionIds }) => {
    const hand = await readable(handId);
    return [...(await storesIn(database, hand).texts(storeOf(hand, storeId), versionIds))];
  });
  link.handle('memorySave', async ({ handId, storeId, generation, batch, saver }) => {
    const hand = await heldAt(handId, generation);
    const store = storeOf(hand, storeId);
    if (store.access !== 'read_write') throw new Error('That memory store is read-only.');
    return storesIn(database, hand).save(store, batch, await checked(hand, saver));
  });
  link.handle('memoryNotes', async ({ handId, callId }) =>
    storesIn(database, await readable(handId)).notesOn(callId),
  );
  link.handle('memoryKnown', async ({ handId, thread }) => {
    const hand = await readable(handId);
    return storesIn(database, hand).knownTo(await checked(hand, thread));
  });
  link.handle('memoryRead', async ({ handId, storeId, versionIds, thread }) => {
    const hand = await readable(handId);
    await storesIn(database, hand).recordRead(
      storeOf(hand, storeId),
      versionIds,
      await checked(hand, thread),
    );
    return {};
  });
}

function storeOf({ recipe }: HandRecord, id: string): AttachedStore {
  const store = recipe.memoryStores?.find(({ memory_store_id }) => memory_store_id === id);
  if (!store) throw new Error('That hand has no such memory store.');
  return store;
}
