import type { StoresOf } from '../hands/memory/hand-stores.js';
import type { ThreadRef } from '../hands/memory/readings.js';
import type { LinkToServer } from '../hands/workers/protocol.js';
import { UNEXPECTED_REQUEST } from '../net/link.js';
import { messageOf } from '../wire/errors.js';
import type { AttachedStore } from '../wire/memory.js';

/** The memory stores of a worker's hands, which are on the server. */
export interface ServersMemory {
  attachedTo(handId: string): Promise<AttachedStore[]>;
  storesOf: StoresOf;
}

/** If the link is lost, a call fails with its changes still in the runner. The server asks for it again, which saves them. */
export function memoryFrom(link: () => LinkToServer): ServersMemory {
  return {
    async attachedTo(handId) {
      try {
        return await link().ask('memoryStores', { handId });
      } catch (error) {
        // The server is too old to give a worker any.
        if (messageOf(error) === UNEXPECTED_REQUEST) return [];
        throw error;
      }
    },

    storesOf({ id: handId, generation }) {
      const within = (store: AttachedStore) => ({ handId, storeId: store.memory_store_id });
      return {
        list: (store, since) => link().ask('memoryList', { ...within(store), since }),
        texts: async (store, versionIds) =>
          new Map(await link().ask('memoryTexts', { ...within(store), versionIds })),
        save(store, batch, { id, open, edited, isGuess, ...thread }) {
          const saver = { ...threadOf(thread), id, open, edited, isGuess };
          return link().ask('memorySave', { ...within(store), generation, batch, saver });
        },
        notesOn: (callId) => link().ask('memoryNotes', { handId, callId }),
        knownTo: (thread) => link().ask('memoryKnown', { handId, thread: threadOf(thread) }),
        async recordRead(store, versionIds, thread) {
          await link().ask('memoryRead', { ...within(store), versionIds, thread: threadOf(thread) });
        },
      };
    },
  };
}

function threadOf({ sessionId, threadId }: ThreadRef): ThreadRef {
  return { sessionId, threadId };
}
