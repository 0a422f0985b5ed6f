// Parts are constructed and joined in this folder, and nowhere else. Each is handed what it needs by name.

import type { Logger } from 'pino';
import { settledBy } from '../base/deadline.js';
import { readConfig } from '../config/config.js';
import { clusterOf, type Settings } from '../config/settings.js';
import { OwnHands } from '../hands/own-hands.js';
import type { Harness } from '../harness/harness.js';
import type { Serving, Startup } from './core.js';
import { startEmbedded } from './embedded.js';
import { checkExtensions, type Extensions, loadHarnesses, openJails } from './extensions.js';

const HARNESS_CLOSES_MS = 5000;

export interface Server extends Serving {
  close(): Promise<void>;
}

export async function startServer(
  settings: Settings,
  logger: Logger,
  extensions: Extensions & Partial<Pick<Startup, 'config' | 'isTemporary'>> = {},
): Promise<Server> {
  const { harnesses, hands, models, sandboxProvider } = checkExtensions(extensions);
  const ownHands = new OwnHands(hands);
  // This is the last to close, when no result can be logged any more.
  const closers: (() => unknown)[] = [() => ownHands.close()];
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const config = extensions.config ?? (await readConfig(settings.config));
    const jails = openJails(settings, config);
    closers.push(() => jails.close());
    const loaded = await loadHarnesses(settings, config, jails, harnesses);
    closers.push(() => Promise.all(loaded.map((harness) => closeHarness(harness, logger))));
    const startup: Startup = {
      settings,
      logger,
      config,
      harnesses: loaded,
      isTemporary: extensions.isTemporary ?? false,
      ownHands,
      models,
      sandboxProvider,
      onClose: (closer) => closers.push(closer),
    };
    const cluster = clusterOf(settings);
    const serving = await (cluster
      ? (await import('./node/node.js')).startNode(startup, cluster)
      : startEmbedded(startup));
    return { ...serving, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** One that fails or hangs does not keep the server from stopping. */
function closeHarness(harness: Harness, logger: Logger): Promise<void> {
  const closing = Promise.resolve()
    .then(() => harness.close?.())
    .catch((err: unknown) => logger.error({ err, harness: harness.name }, 'a harness failed to close'));
  return settledBy(AbortSignal.timeout(HARNESS_CLOSES_MS), [closing]);
}
