import { maxHeaderSize } from 'node:http';
import Fastify, { type FastifyBaseLogger, type FastifyInstance, LogController } from 'fastify';
import type { Keys } from '../catalog/keys.js';
import type { Config } from '../config/config.js';
import type { Receipts } from '../store/receipts.js';
import { ApiError } from '../wire/errors.js';
import { newId } from '../wire/ids.js';
import { authenticated } from './auth.js';
import { acceptJson, MAX_BODY_BYTES, streamedIfLarge } from './body.js';
import { serveConsole } from './console.js';
import type { Doorkeeper } from './doorkeeper.js';
import { refuseUnreadable, sendError, unknownRoute } from './failures.js';
import { parseQuery } from './query.js';
import { type Route, throttledOf } from './route.js';
import { type Operations, operationRoutes } from './routes/operations.js';
import { ApiRequest, type Upgrade } from './upgrades.js';

interface AppParts extends Operations {
  keys: Keys;
  doorkeeper: Doorkeeper;
  config: Pick<Config, 'rate_limits'>;
  logger: FastifyBaseLogger;
  servesConsole: boolean;
}

export interface App {
  http: FastifyInstance;
  /** By path. */
  upgrades: Map<string | undefined, Upgrade>;
  /** The routes that every role serves. */
  operations: Route[];
}

const unused = (): never => {
  throw new Error('Routes are checked with zod, so Fastify compiles no schema.');
};

/** The HTTP server of any role: authentication, errors, health and metrics. */
export function createApp(parts: AppParts): App {
  const app = Fastify({
    http: { IncomingMessage: ApiRequest },
    loggerInstance: parts.logger,
    logController: new LogController({ disableRequestLogging: true }),
    genReqId: () => newId('req'),
    bodyLimit: MAX_BODY_BYTES,
    exposeHeadRoutes: false,
    // A request that comes during a shutdown is served, rather than refused outside the API's envelope.
    return503OnClosing: false,
    clientErrorHandler: refuseUnreadable,
    routerOptions: { querystringParser: parseQuery, maxParamLength: maxHeaderSize },
    frameworkErrors: (error, request, reply) => sendError(new ApiError(400, error.message), request, reply),
    // Without these, Fastify loads two schema compilers that nothing here uses.
    schemaController: { compilersFactory: { buildValidator: unused, buildSerializer: unused } },
  });
  const upgrades: App['upgrades'] = new Map();
  app.server.on('upgrade', (request, socket, head) => {
    const upgrade = upgrades.get(request.url);
    if (upgrade) upgrade(request, socket, head);
    else socket.destroy();
  });

  acceptJson(app);
  app.decorateRequest('principal', null);
  app.setErrorHandler(sendError);
  app.setNotFoundHandler((request, reply) => sendError(unknownRoute(request), request, reply));
  if (parts.servesConsole) app.addHook('onRequest', serveConsole);
  app.addHook('onRequest', authenticated(parts.keys, parts.doorkeeper, parts.config.rate_limits));
  app.addHook('onResponse', (request, reply, done) => {
    const { method, routeOptions } = request;
    request.log.debug(
      { method, route: routeOptions.url, status: reply.statusCode, ms: reply.elapsedTime },
      'request',
    );
    done();
  });
  const operations = operationRoutes(parts);
  addRoutes(app, operations);
  return { http: app, upgrades, operations };
}

export function addRoutes(scope: FastifyInstance, routes: Route[], receipts?: Receipts): void {
  for (const { method, url, audience, handle, onThrottled } of routes)
    scope.route({
      method,
      url,
      config: { audience },
      handler: async (request, reply) => streamedIfLarge(await handle(request, reply, receipts), reply),
      ...(onThrottled && {
        async onError(request, reply, error) {
          if (error instanceof ApiError && error.status === 429)
            await onThrottled(throttledOf(request, reply));
        },
      }),
    });
}
