// Serves the API, and starts what goes on behind it: sending webhooks, and the chores that keep its data in order.

import { serveApi } from '../api/api.js';
import type { Services } from '../api/routes/index.js';
import type { AcceptWorker } from '../api/worker-links.js';
import { DAY_MS } from '../base/units.js';
import { Credentials } from '../catalog/vaults/credentials.js';
import { Vaults } from '../catalog/vaults/vaults.js';
import { WebhookSender } from '../catalog/webhooks/sender.js';
import { serveSkills } from '../hands/skills/for-workers.js';
import type { Workers } from '../hands/workers/workers.js';
import { McpConnector } from '../proxies/mcp/connector.js';
import { eraseReleased } from '../session/log/erasures.js';
import { WEBHOOKS } from '../session/log/feed.js';
import { Receipts } from '../store/receipts.js';
import type { Core, Trusted } from './core.js';
import type { HttpParts } from './http.js';
import type { Proxies } from './proxies.js';
import { openServices, type RuntimeControl } from './services.js';

/** How often a server looks for work that nothing told it of. */
export const SWEEP_MS = 3000;

export type Chores = Record<string, () => Promise<void>>;

interface Parts {
  trusted: Trusted;
  proxies: Proxies;
  http: HttpParts;
  control: RuntimeControl;
  workers: Workers;
  /** Where an archive waits while it is imported. */
  uploadFolder: string;
}

/** The chores are for the caller to schedule, since a cluster does each on one node. */
export function openApi(
  core: Core,
  { trusted, proxies, http, control, workers, uploadFolder }: Parts,
): { services: Services; chores: Chores } {
  const { config, database, feed, metrics, logger, onClose } = core;
  const { secrets, cipher, outbound, audit, checkpoints, contents } = trusted;

  const vaults = new Vaults(database, secrets.writer);
  const credentials = new Credentials(database, vaults, secrets);
  const { oauth } = proxies;
  const connector = new McpConnector({
    database,
    secrets,
    outbound,
    audit,
    oauth,
    vaults,
    credentials,
    publicUrl: config.sign_in?.public_url,
  });
  const services = openServices(core, {
    secrets: secrets.writer,
    vaults,
    credentials,
    connector,
    outbound,
    audit,
    checkpoints,
    contents,
    http,
    proxies,
    control,
    workers,
    uploadFolder,
    signOrigin: (text) => cipher.sign(text, 'preview origin'),
  });
  const receipts = new Receipts(database, cipher);
  const acceptWorker: AcceptWorker = (link, owner) => {
    workers.accept(link, owner);
    serveSkills(link, owner, { database, contents });
  };
  serveApi(http.server, { config, feed, metrics, services, receipts, acceptWorker });

  const sender = new WebhookSender({ config, database, logger, secrets, outbound });
  feed.subscribe(WEBHOOKS, () => sender.look());
  onClose(() => sender.close());
  sender.look();

  const chores = {
    retention: () => services.retention.sweep(),
    checkpoints: () => checkpoints.collect(),
    erasures: () => eraseReleased(database),
    files: () => services.files.expire(),
    contents: () => contents.collect(),
    imports: () => services.imports.sweep(),
    receipts: () => receipts.expire(),
    connections: () => connector.expire(),
    signIns: () => http.signIns.expire(),
    audit: () => audit.expire(config.audit.keep_days * DAY_MS),
    webhooks: () => services.webhooks.expire(config.webhooks.keep_days * DAY_MS),
  };
  return { services, chores };
}
