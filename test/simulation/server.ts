import { pino } from 'pino';
import { Cipher, newCipherKey } from '../../src/base/cipher.js';
import { Metrics } from '../../src/base/metrics.js';
import { configFrom } from '../../src/config/config.js';
import type { Hand } from '../../src/hands/hand.js';
import { nativeHarness } from '../../src/harness/native/index.js';
import type { Provider } from '../../src/model/model.js';
import { Orchestrator } from '../../src/runtime/orchestrator.js';
import { PausedScripts } from '../../src/runtime/scripts/paused-scripts.js';
import { Conversations, withContent } from '../../src/services/sessions/conversations.js';
import { Feed } from '../../src/session/log/feed.js';
import { SessionLog } from '../../src/session/log/log.js';
import type { Database } from '../../src/store/database.js';
import { Receipts } from '../../src/store/receipts.js';
import type { InputEvent } from '../../src/wire/events.js';
import { connect } from './disk.js';
import type { Life } from './life.js';
import { simulatedModel } from './model.js';
import { simulatedScripts } from './scripts.js';
import type { World } from './world.js';

/** Ways to swap a part for a worse one. */
export interface Sabotage {
  database?(real: Database): Database;
  Log?: typeof SessionLog;
  hand?(real: Hand, world: World): Hand;
  provider?(real: Provider): Provider;
}

export type Server = Awaited<ReturnType<typeof startServer>>;

const config = configFrom({});
const cipher = new Cipher(newCipherKey());
const logger = pino({ level: 'silent' });

/** The real runtime, as one process. It shares nothing with the one before but the world. */
export async function startServer(world: World, life: Life, number: number, sabotage: Sabotage) {
  const { disk, history, sessionId } = world;
  const { workspaceId } = disk;
  const sabotaged = (part: string, real) => sabotage[part]?.(real, world) ?? real;

  const noteCommit = ({ head, events }) =>
    history.commits.push({
      server: number,
      epoch: head.epoch,
      events,
      waiting: head.inbox.map(({ event }) => event.id),
    });
  const database = sabotaged('database', connect(disk.database, life, noteCommit));
  const hand = sabotaged('hand', world.hand.connect(life));
  const provider = sabotaged('provider', simulatedModel(world.scenario.model, history, life));

  const feed = new Feed();
  feed.subscribe(sessionId, (notice) => {
    for (const event of notice.events ?? [])
      history.published.push({ event, onDisk: disk.holds(sessionId, event.id) });
  });
  const log = new (sabotage.Log ?? SessionLog)(database, feed);
  const orchestrator = new Orchestrator(log, {
    harnesses: [nativeHarness],
    handOf: ({ id, copyOf }) => (copyOf ? world.copies.handOf(id, life) : hand),
    copies: world.copies.connect(life),
    proxy: { canSearch: () => false },
    ...simulatedScripts(life),
    pausedScripts: new PausedScripts(),
    metrics: new Metrics(),
    provider,
    config,
    feed,
    logger,
  });
  const conversations = new Conversations({
    database,
    log,
    feed,
    wake: orchestrator.wake.bind(orchestrator),
  });
  const receipts = new Receipts(database, cipher);
  await orchestrator.recover();

  return {
    life,
    send(events: InputEvent[], key: string | undefined, isRetry: boolean) {
      const send = (caller) => conversations.send(caller, sessionId, events, { isRetry, bytes: 0 });
      const restore = (kept) => withContent(kept, { events });
      return key
        ? receipts.once({ workspaceId }, key, JSON.stringify(events), send, restore)
        : send({ workspaceId });
    },
  };
}
