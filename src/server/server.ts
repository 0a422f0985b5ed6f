// Parts are constructed and joined in this folder, and nowhere else. Each is handed what it needs by name.

import type { Logger } from 'pino';
import { readConfig } from '../config/config.js';
import { clusterOf, type Settings } from '../config/settings.js';
import { OwnHands } from '../hands/own-hands.js';
import type { Serving, Startup } from './core.js';
import { startEmbedded } from './embedded.js';
import { checkExtensions, type Extensions, loadHarnesses } from './extensions.js';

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
    const startup: Startup = {
      settings,
      logger,
      config: extensions.config ?? (await readConfig(settings.config)),
      harnesses: await loadHarnesses(settings.harnesses, harnesses),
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
