// A process that uses a cluster's storage as a node does. It says when it is loaded, and begins when told to.

import { deepStrictEqual } from 'node:assert';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { unlock } from '../../src/catalog/vaults/master-key.js';
import { copyHand } from '../../src/hands/hand-rows.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { openPostgres } from '../../src/store/postgres.js';
import { logOn } from '../support/store.js';
import { filesOn } from './files.js';

process.send('loaded');
const [{ job, url, masterKey, folder }] = await once(process, 'message');
const store = await logOn(await openPostgres(url));
const { database, workspaceId } = store;
const node = filesOn(store, new FolderBlobs(folder));

const jobs = {
  async start() {
    const { secrets, cipher } = await unlock({ database, workspaceId, masterKey });
    const adminKey = await secrets.ensure({ workspaceId, id: 'admin_key' }, () => `key of ${process.pid}`);
    return { workspaceId, adminKey, signature: cipher.sign('text', 'test') };
  },
  async collect() {
    for (process.send('collecting'); ; ) await node.collect();
  },
  /** Few texts, so that what one hand drops another is always about to use. */
  async work() {
    let hand = await node.newHand();
    const files = {};
    for (let step = 0; step < 60; step++) {
      const change = { [`file-${randomInt(4)}`]: `text ${randomInt(12)}` };
      const { checkpointId } = await node.save(hand, change);
      Object.assign(files, change);
      if (step % 5 === 0) {
        const from = { handId: hand.id, checkpointId };
        const fork = await node.newHand((sql, head, copy) => copyHand(sql, head, copy, from));
        await node.drop(hand);
        hand = fork;
      }
      deepStrictEqual(await node.restore(hand), files);
    }
    return { hand, files };
  },
};
process.send(await jobs[job]().catch((error) => ({ error: error.stack })));
