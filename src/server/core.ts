// What the parts of every server stand on. The settings hold keys, so they stay in `Startup`, which no part is handed.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Services } from '../api/routes/index.js';
import { Metrics } from '../base/metrics.js';
import { Audit } from '../catalog/audit.js';
import { type Unlocked, unlock } from '../catalog/vaults/master-key.js';
import { defaultWorkspace } from '../catalog/workspaces.js';
import type { Config } from '../config/config.js';
import type { NodeRole, Settings } from '../config/settings.js';
import { Checkpoints } from '../hands/checkpoint/checkpoints.js';
import type { OwnHands } from '../hands/own-hands.js';
import type { Harness } from '../harness/harness.js';
import { Outbound } from '../net/outbound.js';
import { type Feed, WEBHOOKS } from '../session/log/feed.js';
import { SessionLog } from '../session/log/log.js';
import type { Blobs } from '../store/blobs.js';
import { Contents } from '../store/contents.js';
import type { Database } from '../store/database.js';
import { withOutbox } from '../store/outbox.js';
import type { Extensions } from './extensions.js';

/** How long a shutdown waits for each thing that is on its way out, such as traces. */
export const FLUSH_MS = 1000;

/** What a server is started with. */
export interface Startup extends Pick<Extensions, 'models' | 'sandboxProvider'> {
  settings: Settings;
  config: Config;
  logger: Logger;
  /** The first is the default. */
  harnesses: Harness[];
  ownHands: OwnHands;
  /** Whether it serves one command, so that no other server can be expected to follow it. */
  isTemporary: boolean;
  /** What is registered last is closed first. */
  onClose(closer: () => unknown): void;
}

/** What a server of any role has. */
export interface Core extends Pick<Startup, 'config' | 'logger' | 'harnesses' | 'ownHands' | 'onClose'> {
  database: Database;
  feed: Feed;
  log: SessionLog;
  metrics: Metrics;
  defaultWorkspaceId: string;
  previewDomain: string | undefined;
  trustedProxies: string[] | undefined;
}

/** What only the roles that may see a secret or a file have. A node that only runs harnesses has none of it. */
export interface Trusted extends Unlocked {
  outbound: Outbound;
  audit: Audit;
  checkpoints: Checkpoints;
  contents: Contents;
}

/** What a server that has started tells of itself. */
export interface Serving {
  url: string;
  /** Set in a cluster. */
  roles?: NodeRole[];
  /** Where the admin key is saved, unless it was given as a setting. */
  keyFile?: string;
  /** What its sandboxes lack, if anything, and how to mend that. */
  shortfall?: string;
  /** Set if it serves the API. */
  api?: { key: string; services: Services; log: SessionLog; workspaceId: string };
}

export async function openCore(startup: Startup, store: Database, feed: Feed): Promise<Core> {
  const { settings, config, logger, harnesses, ownHands, onClose } = startup;
  const database = withOutbox(store, () => feed.publish(WEBHOOKS, { type: 'committed', events: [] }));
  const traces = settings.tracing ? new (await import('../runtime/traces.js')).Traces() : undefined;
  onClose(() => Promise.race([traces?.close(), sleep(FLUSH_MS)]));
  const metrics = new Metrics();
  return {
    config,
    logger,
    harnesses,
    ownHands,
    onClose,
    database,
    feed,
    log: new SessionLog(database, feed, traces?.record.bind(traces), metrics.usage),
    metrics,
    defaultWorkspaceId: await defaultWorkspace(database),
    previewDomain: settings.previewDomain,
    trustedProxies: settings.trustedProxies,
  };
}

export async function openTrusted(
  { config, database, defaultWorkspaceId }: Core,
  { masterKey, dataDir, allowPrivateHosts }: Settings,
  blobs: Blobs,
): Promise<Trusted> {
  const { secrets, cipher } = await unlock({ masterKey, dataDir, database, workspaceId: defaultWorkspaceId });
  return {
    secrets,
    cipher,
    outbound: new Outbound(allowPrivateHosts),
    audit: new Audit(database),
    checkpoints: new Checkpoints(database, blobs, config),
    contents: new Contents(database, blobs),
  };
}
