// Every part in one process, on SQLite and a folder.

import { join } from 'node:path';
import { drain, listen } from '../api/http-server.js';
import { startChores } from '../base/chores.js';
import { newKey } from '../catalog/keys.js';
import { Checkpoints } from '../hands/checkpoint/checkpoints.js';
import { Workers } from '../hands/workers/workers.js';
import { SessionTokens } from '../proxies/session-tokens.js';
import { Scheduler } from '../services/deployments/scheduler.js';
import { traitsOf } from '../session/held-hand.js';
import { Feed } from '../session/log/feed.js';
import { FolderBlobs } from '../store/blobs.js';
import { Contents } from '../store/contents.js';
import { DATA, lockDataDir, savedSecret } from '../store/data-dir.js';
import { writeProbe } from '../store/readiness.js';
import { openSqlite } from '../store/sqlite.js';
import { openApi, openDoor, SWEEP_MS } from './api.js';
import { openBase, type Serving, type Start } from './base.js';
import { openHands, openOrchestrator, openSandboxes } from './runtime.js';
import { openProxies, openVault } from './vault.js';

export async function startEmbedded(start: Start): Promise<Serving> {
  const { settings, config, logger, onClose } = start;
  const { dataDir } = settings;
  onClose(lockDataDir(dataDir));
  // The sandboxes are checked while the rest opens. A failure is thrown below, before anything is served.
  const checking = openSandboxes(start, dataDir);
  checking.catch(() => {});
  const database = await openSqlite(join(dataDir, DATA.database));
  onClose(() => database.close());
  const base = await openBase(start, database, new Feed());
  const vault = await openVault(base);
  const tokens = new SessionTokens(vault.cipher, base.log);
  const proxies = openProxies(base, vault, tokens);

  const provider = await checking;
  const blobs = new FolderBlobs(join(dataDir, DATA.blobs));
  const checkpoints = new Checkpoints(database, blobs, config);
  const contents = new Contents(database, blobs);
  const hands = openHands(base, vault, { provider, checkpoints, contents });
  const workers = new Workers(database, logger);
  const orchestrator = openOrchestrator(base, {
    ...proxies,
    tokens,
    workers,
    handOf: (hand) => (traitsOf(hand.recipe).runsOn === 'sandbox' ? hands : workers).of(hand),
    hasTimers: false,
    destroy: (ids) => hands.destroy(ids),
  });

  const keyFile = join(dataDir, DATA.apiKey);
  const key = settings.apiKey ?? savedSecret(keyFile, newKey);
  const door = openDoor(base, key, writeProbe(database));
  const { services, chores } = openApi(base, vault, door, {
    wake: (id, claimed) => orchestrator.wake(id, claimed),
    observe: async ({ id, definition }) => ({
      ...orchestrator.holding(id),
      waitsForRoom: hands.waitingForRoom(definition.hands),
    }),
    refusalOf: async (wanted) => provider.refusalOf(wanted),
    rest: (held) => hands.rest(held),
    destroy(ids) {
      workers.erase(ids);
      return hands.destroy(ids);
    },
    checkpoints,
    contents,
    workers,
    mcp: proxies.mcp,
    provider: proxies.provider,
    folder: dataDir,
  });
  onClose(() => drain(door.app.http));
  onClose(startChores(config.checkpoints.collect_every_seconds * 1000, logger, chores));

  // Whatever the last server left unfinished is taken up.
  await hands.recover();
  const url = await listen(door.app.http, settings);
  await services.archivedWorkspaces.interrupt();
  await orchestrator.recover();
  onClose(startChores(SWEEP_MS, logger, { workspaces: () => services.archivedWorkspaces.sweep() }));
  onClose(new Scheduler({ ...base, runs: services.runs }).start());
  return {
    url,
    keyFile: settings.apiKey ? undefined : keyFile,
    api: { ...base, key, services },
  };
}
