import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Services } from '../api/routes/index.js';
import { Metrics } from '../base/metrics.js';
import { defaultWorkspace } from '../catalog/workspaces.js';
import type { Config } from '../config/config.js';
import type { NodeRole, Settings } from '../config/settings.js';
import type { OwnHands } from '../hands/own-hands.js';
import type { Harness } from '../harness/harness.js';
import { Accounts } from '../model/accounts.js';
import { type Feed, WEBHOOKS } from '../session/log/feed.js';
import { SessionLog } from '../session/log/log.js';
import type { Database } from '../store/database.js';
import { withOutbox } from '../store/outbox.js';
import type { Extensions } from './extensions.js';

/** How long a shutdown waits for each thing that is on its way out, such as traces. */
export const FLUSH_MS = 1000;

export interface Start extends Pick<Extensions, 'models' | 'sandboxProvider'> {
  /** The first is the default. */
  harnesses: Harness[];
  ownHands: OwnHands;
  settings: Settings;
  config: Config;
  logger: Logger;
  /** What is registered last is closed first. */
  onClose(closer: () => unknown): void;
}

/** What every other part stands on. */
export interface Base extends Start {
  database: Database;
  feed: Feed;
  log: SessionLog;
  metrics: Metrics;
  workspaceId: string;
}

export interface Serving {
  url: string;
  /** Set in a cluster. */
  roles?: NodeRole[];
  /** Where the admin key is saved, unless it was given as a setting. */
  keyFile?: string;
  /** Set if it serves the API. */
  api?: { key: string; services: Services; log: SessionLog; workspaceId: string };
}

export async function openBase(start: Start, store: Database, feed: Feed): Promise<Base> {
  const database = withOutbox(store, () => feed.publish(WEBHOOKS, { type: 'committed', events: [] }));
  const traces = start.settings.tracing ? new (await import('../runtime/traces.js')).Traces() : undefined;
  start.onClose(() => Promise.race([traces?.close(), sleep(FLUSH_MS)]));
  return {
    ...start,
    database,
    feed,
    log: new SessionLog(database, feed, traces?.record.bind(traces)),
    metrics: new Metrics(),
    workspaceId: await defaultWorkspace(database),
  };
}

export function hasModelKey({ settings, config }: Start): boolean {
  const { sources } = new Accounts({ settings, config: { providers: {}, models: {} } });
  return Object.keys(config.providers).length > 0 || sources.some(({ status }) => status === 'ready');
}
