import type { Metrics } from '../base/metrics.js';
import type { Config } from '../config/config.js';
import { serveSkills } from '../hands/skills/for-workers.js';
import { LINK_PATH } from '../hands/workers/protocol.js';
import { REVOCATIONS } from '../session/log/feed.js';
import type { Database } from '../store/database.js';
import type { Receipts } from '../store/receipts.js';
import { acceptBytes } from './bodies.js';
import { addRoutes, type HttpServer } from './http-server.js';
import { openApiRoute } from './openapi.js';
import { apiRoutes, type Services } from './routes/index.js';
import { EventStreams } from './sse.js';
import { WorkerLinks } from './worker-links.js';

export interface ApiParts extends Services {
  database: Database;
  receipts: Receipts;
  metrics: Metrics;
  config: Pick<Config, 'streams' | 'sandboxes'>;
}

/** Adds the API to a server: its routes, and the streams and links that stay open. */
export function serveApi({ http, upgrades, operations }: HttpServer, parts: ApiParts): void {
  const { config, feed, receipts } = parts;
  const links = new WorkerLinks(
    parts.keys,
    (link, owner) => {
      parts.workers.accept(link, owner);
      serveSkills(link, owner, parts);
    },
    config.sandboxes.unresponsive_seconds * 1000,
  );
  upgrades.set(LINK_PATH, (request, socket, head) => links.upgrade(request, socket, head));
  const streams = new EventStreams(config.streams.stall_seconds * 1000);
  parts.metrics.gauge('streams_open', 'Event streams that are open', () => streams.count);

  feed.subscribe(REVOCATIONS, (notice) => {
    if (notice.type !== 'revoked') return;
    for (const open of [streams, links])
      open.end(({ id, workspace_id }) => [id, workspace_id].includes(notice.id));
  });
  http.addHook('preClose', async () => {
    links.close();
    streams.end(() => true);
  });

  const routes = apiRoutes(parts, streams);
  addRoutes(http, [openApiRoute([...operations, ...routes])]);
  addRoutes(
    http,
    routes.filter(({ isUpload }) => !isUpload),
    receipts,
  );
  http.register(async (uploads) => {
    acceptBytes(uploads);
    addRoutes(
      uploads,
      routes.filter(({ isUpload }) => isUpload),
      receipts,
    );
  });
}
