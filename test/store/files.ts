// Saves and restores files through Checkpoints, playing the runner's part.

import { configFrom } from '../../src/config/config.js';
import { Checkpoints } from '../../src/hands/checkpoint/checkpoints.js';
import { insertHand, releaseHands } from '../../src/hands/hand-rows.js';
import { decodeRecords, encodeRecords } from '../../src/runner/records.js';
import { definition } from '../support/store.js';

/** What one node can do with the files of hands. `hooks` run before a blob operation, and may hold it up. */
export function filesOn({ database, log, workspaceId }, plain, hooks = {}) {
  const hooked =
    (name) =>
    async (...args) => {
      await hooks[name]?.(...args);
      return plain[name](...args);
    };
  const blobs = {
    put: hooked('put'),
    read: hooked('read'),
    delete: hooked('delete'),
    list: () => (hooks.list ?? plain.list).call(plain),
  };
  const checkpoints = new Checkpoints(database, blobs, configFrom({ checkpoints: { expire_days: 0 } }));
  return {
    checkpoints,
    collect: () => checkpoints.collect(),
    async newHand(add = insertHand, session = definition()) {
      const [hand] = session.hands;
      const { head } = await log.create(
        { workspaceId, definition: session },
        () => {},
        (sql, { head }) => add(sql, head, hand),
      );
      // Only a hand that has a sandbox is saved.
      await database.write((sql) =>
        sql
          .updateTable('hands')
          .set({ sandbox_id: `sbx_${hand.id}` })
          .where('id', '=', hand.id)
          .execute(),
      );
      return { id: hand.id, workspaceId, generation: 0, sessionId: head.id };
    },
    drop: (hand) => database.write((sql) => releaseHands(sql, hand.sessionId)),
    /** `files` is called for each scan, and gives pairs of a name and its text, which is null for a removal. */
    save(hand, files) {
      async function* records() {
        for await (const [name, text] of typeof files === 'function' ? files() : Object.entries(files))
          yield text === null
            ? [{ type: 'removed', path: `home/${name}` }]
            : [
                { type: 'file', path: `home/${name}`, size: text.length, mode: 0o644, mtime: 0 },
                Buffer.from(text),
              ];
        yield [{ type: 'end' }];
      }
      return checkpoints.save(
        hand,
        { scan: (_, take) => take(encodeRecords(records())), ask: async () => {} },
        [],
      );
    },
    /** What could not be restored is added to `problems`. */
    async restore(hand, problems = []) {
      const files = {};
      const restore = async (_, stream) => {
        for await (const [{ type, path }, body] of decodeRecords(stream, JSON.parse))
          if (type === 'file') files[path.slice('home/'.length)] = body.toString();
      };
      problems.push(...(await checkpoints.restore(hand, { restore, ask: async () => {} })));
      return files;
    },
  };
}

export async function namesIn(blobs) {
  const names = [];
  for await (const { name } of blobs.list()) names.push(name);
  return names.sort();
}

/** Lists blobs as if they had been written long ago. */
export async function* aged() {
  for await (const blob of this.list()) yield { ...blob, modifiedMs: 0 };
}
