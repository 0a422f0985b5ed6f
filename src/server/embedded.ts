// Every part in one process, on SQLite and a folder.

import { join } from 'node:path';
import { listen } from '../api/http-server.js';
import { startChores } from '../base/chores.js';
import { newKey } from '../catalog/keys.js';
import { Workers } from '../hands/workers/workers.js';
import { SessionTokens } from '../proxies/session-tokens.js';
import { Scheduler } from '../services/deployments/scheduler.js';
import { traitsOf } from '../session/held-hand.js';
import { Feed } from '../session/log/feed.js';
import { hasWork } from '../session/state/state.js';
import { FolderBlobs } from '../store/blobs.js';
import { DATA, lockDataDir, savedSecret } from '../store/data-dir.js';
import { writeProbe } from '../store/readiness.js';
import { openSqlite } from '../store/sqlite.js';
import { openApi, SWEEP_MS } from './api.js';
import { openCore, openTrusted, type Serving, type Startup } from './core.js';
import { openHttp } from './http.js';
import { openProxies } from './proxies.js';
import { openOrchestrator } from './runtime.js';
import { openSandboxPool, openSandboxProvider } from './sandboxes.js';
import type { RuntimeControl } from './services.js';

export async function startEmbedded(startup: Startup): Promise<Serving> {
  const { settings, config, logger, onClose } = startup;
  const { dataDir, host, port } = settings;
  onClose(lockDataDir(dataDir));
  // The sandboxes are checked while the rest opens. A failure is thrown below, before anything is served.
  const checking = openSandboxProvider(startup, dataDir);
  checking.catch(() => {});
  const store = await openSqlite(join(dataDir, DATA.database));
  onClose(() => store.close());
  const core = await openCore(startup, store, new Feed());
  const { database, feed, log } = core;
  const trusted = await openTrusted(core, settings, new FolderBlobs(join(dataDir, DATA.blobs)));
  const tokens = new SessionTokens(trusted.cipher, log);
  const proxies = openProxies(startup, core, trusted, tokens);

  const sandboxProvider = await checking;
  const pool = openSandboxPool(core, trusted, sandboxProvider);
  if (startup.isTemporary) {
    const endIfIdle = (id: string): Promise<void> =>
      pool.reap(id, 'its temporary server stopped', async (session) => !hasWork(session));
    onClose(() => Promise.all(pool.inUse.map(endIfIdle)));
  }
  const workers = new Workers(store, logger);
  const handOf: RuntimeControl['handOf'] = (hand) =>
    (traitsOf(hand.recipe).runsOn === 'sandbox' ? pool : workers).of(hand);
  const orchestrator = openOrchestrator(core, {
    provider: proxies.provider,
    proxy: proxies.proxy,
    tokens,
    workers,
    handOf,
    destroy: (ids) => pool.destroy(ids),
  });
  const control: RuntimeControl = {
    wake: (id, claimed) => orchestrator.wake(id, claimed),
    handOf,
    async observe({ id, definition }) {
      const { held, failure } = orchestrator.holding(id);
      return { held, failure, waitsForRoom: pool.waitingForRoom(definition.hands) };
    },
    refusalOf: async (wanted) => sandboxProvider.refusalOf(wanted),
    systemFor: async (wanted) => sandboxProvider.systemFor?.(wanted),
    reach: (hand, visit, signal) =>
      traitsOf(hand.recipe).runsOn === 'sandbox'
        ? pool.visit(hand.id, visit, signal)
        : workers.of(hand).visit(visit, signal),
    sandboxDiskUse: async () => sandboxProvider.diskUse?.(),
    rest: (held) => pool.rest(held),
    destroy(ids) {
      workers.erase(ids);
      return pool.destroy(ids);
    },
  };

  const keyFile = join(dataDir, DATA.apiKey);
  const adminKey = settings.apiKey ?? savedSecret(keyFile, newKey);
  const http = openHttp(core, {
    adminKey,
    oidcClientSecret: settings.oidcClientSecret,
    servesConsole: true,
    probe: writeProbe(store),
  });
  const { services, chores } = openApi(core, {
    trusted,
    proxies,
    http,
    control,
    workers,
    uploadFolder: dataDir,
  });
  onClose(() => http.server.fastify.close());
  onClose(startChores(config.checkpoints.collect_every_seconds * 1000, logger, chores));

  // Whatever the last server left unfinished is taken up.
  await pool.recover();
  const url = await listen(http.server.fastify, { host, port });
  await services.archivedWorkspaces.interrupt();
  await orchestrator.recover();
  store.onMended(() => {
    logger.info('the database can be synced to disk again');
    void feed.recheck(database.read);
    orchestrator.recover().catch((error: unknown) => logger.error({ err: error }, 'could not wake sessions'));
  });
  onClose(startChores(SWEEP_MS, logger, services.sweeps));
  onClose(new Scheduler({ database, feed, logger, runs: services.runs }).start());
  onClose(services.dreamDriver.start());
  onClose(services.driveEvals());
  return {
    url,
    keyFile: settings.apiKey ? undefined : keyFile,
    shortfall: await sandboxProvider.shortfall?.(),
    api: { key: adminKey, services, log, workspaceId: core.defaultWorkspaceId },
  };
}
