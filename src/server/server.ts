// Parts are constructed and joined here and in server/, and nowhere else.

import type { Logger } from 'pino';
import { type Config, readConfig } from '../config/config.js';
import { clusterOf, type Settings } from '../config/settings.js';
import { OwnHands } from '../hands/own-hands.js';
import type { Serving, Start } from './base.js';
import { startEmbedded } from './embedded.js';
import type { Extensions } from './extensions.js';
import { loadHarnesses } from './harnesses.js';
import { checkedParts } from './own-parts.js';

export interface Server extends Serving {
  close(): Promise<void>;
}

export async function startServer(
  settings: Settings,
  logger: Logger,
  given: Extensions & { config?: Config } = {},
): Promise<Server> {
  const { harnesses, hands, ...extensions } = checkedParts(given);
  const ownHands = new OwnHands(hands);
  // This is the last to close, when no result can be logged any more.
  const closers: (() => unknown)[] = [() => ownHands.close()];
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const start: Start = {
      ...extensions,
      settings,
      logger,
      config: extensions.config ?? (await readConfig(settings.config)),
      harnesses: await loadHarnesses(settings.harnesses, harnesses),
      ownHands,
      onClose: (closer) => closers.push(closer),
    };
    const cluster = clusterOf(settings);
    const serving = cluster ? (await import('./node.js')).startNode(start, cluster) : startEmbedded(start);
    return { ...(await serving), close };
  } catch (error) {
    await close();
    throw error;
  }
}
