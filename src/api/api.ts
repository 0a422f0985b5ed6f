import type { Metrics } from '../base/metrics.js';
import type { Config } from '../config/config.js';
import { type Feed, REVOCATIONS } from '../session/log/feed.js';
import type { Receipts } from '../store/receipts.js';
import { AccessWatch } from './access-watch.js';
import { acceptBytes } from './bodies.js';
import { addRoutes, type HttpServer } from './http-server.js';
import { openApiRoute } from './openapi.js';
import { PreviewGateway } from './previews/gateway.js';
import { privacyHook } from './privacy.js';
import { apiRoutes, type Services } from './routes/index.js';
import { EventStreams } from './sse.js';
import { WebSockets } from './web-sockets.js';
import { type AcceptWorker, WorkerLinks } from './worker-links.js';

interface Parts {
  services: Services;
  receipts: Receipts;
  feed: Feed;
  metrics: Metrics;
  config: Pick<Config, 'streams' | 'sandboxes'>;
  /** Takes over the link of a worker whose key has been checked. */
  acceptWorker: AcceptWorker;
}

/** Adds the API to a server: its routes, and the streams and links that stay open. */
export function serveApi(
  { fastify, failedSignIns, previews, operations }: HttpServer,
  { services, receipts, feed, metrics, config, acceptWorker }: Parts,
): void {
  const access = new AccessWatch((principal) => services.signIns.admits(principal));
  const links = new WorkerLinks(
    services.keys,
    failedSignIns,
    access,
    acceptWorker,
    config.sandboxes.unresponsive_seconds * 1000,
  );
  const streams = new EventStreams(config.streams.stall_seconds * 1000, access);
  const sockets = new WebSockets(access);
  const gateway = new PreviewGateway(services.previews, services.ports, fastify.log);
  previews.serve = (request, response, ip) => gateway.serve(request, response, ip);
  metrics.gauge('streams_open', 'Event streams that are open', () => streams.count);

  feed.subscribe(REVOCATIONS, (notice) => {
    if (notice.type !== 'revoked') return void access.recheck();
    access.revoked(notice.id);
    gateway.recheck();
  });
  fastify.addHook('preClose', async () => {
    streams.close();
    gateway.close();
    await sockets.close();
    links.close();
  });

  fastify.addHook('preHandler', privacyHook(services));
  const routes = apiRoutes(services, streams, sockets, links);
  addRoutes(fastify, [openApiRoute([...operations, ...routes])]);
  addRoutes(
    fastify,
    routes.filter(({ isUpload }) => !isUpload),
    receipts,
  );
  fastify.register(async (uploads) => {
    acceptBytes(uploads);
    addRoutes(
      uploads,
      routes.filter(({ isUpload }) => isUpload),
      receipts,
    );
  });
}
