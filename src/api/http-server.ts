import { type IncomingMessage, maxHeaderSize, type ServerResponse } from 'node:http';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import Fastify, { type FastifyBaseLogger, LogController } from 'fastify';
import { shortenNextSlice } from '../base/time-slices.js';
import type { Keys } from '../catalog/keys.js';
import type { Config } from '../config/config.js';
import { labelIn } from '../services/previews/origins.js';
import type { Database } from '../store/database.js';
import type { Receipts } from '../store/receipts.js';
import { ApiError, messageOf } from '../wire/errors.js';
import { newId } from '../wire/ids.js';
import { keepAuditTrail } from './audit-trail.js';
import { authHook } from './auth.js';
import type { Authenticator } from './authenticator.js';
import { acceptJson, MAX_BODY_BYTES, streamedIfLarge } from './bodies.js';
import { serveConsole } from './console.js';
import { refuseUnreadable, sendError, unknownRoute } from './errors.js';
import { hangUpOnClose } from './hang-up.js';
import { FailedSignIns } from './rate-limits.js';
import { type ApiRoute, throttledOf } from './route.js';
import { type OperationParts, operationRoutes } from './routes/operations.js';
import { ApiRequest, offersWebSocket, type Upgrade } from './upgrades.js';
import { routeHandshake } from './web-sockets.js';

interface Parts extends OperationParts {
  database: Database;
  keys: Keys;
  authenticator: Authenticator;
  config: Pick<Config, 'rate_limits'>;
  logger: FastifyBaseLogger;
  servesConsole: boolean;
  /** Addresses and ranges. For a request from one, `request.ip` is that of its client. */
  trustedProxies: string[] | undefined;
}

export interface HttpServer {
  fastify: FastifyInstance;
  failedSignIns: FailedSignIns;
  /** By path. */
  upgrades: Map<string | undefined, Upgrade>;
  /** Takes every request for a preview's host. Until it is given a way to serve them, it hangs up. */
  previews: { serve(request: IncomingMessage, response: ServerResponse, ip: string): void };
  /** The routes that every role serves. */
  operations: ApiRoute[];
}

const unused = (): never => {
  throw new Error('Routes are checked with zod, so Fastify compiles no schema.');
};

/** The HTTP server of any role: authentication, errors, health and metrics. */
export function createHttpServer(parts: Parts): HttpServer {
  const previews: HttpServer['previews'] = { serve: (_, response) => response.destroy() };
  /** Says whether it was for a preview, in which case no route or other hook sees it. */
  const divert = (request: FastifyRequest, reply: FastifyReply): boolean => {
    const { raw } = request;
    if (isForPreview(raw)) previews.serve(raw, reply.hijack().raw, request.ip);
    return isForPreview(raw);
  };
  const app = Fastify({
    http: { IncomingMessage: ApiRequest },
    trustProxy: parts.trustedProxies,
    loggerInstance: parts.logger,
    logController: new LogController({ disableRequestLogging: true }),
    genReqId: () => newId('req'),
    bodyLimit: MAX_BODY_BYTES,
    exposeHeadRoutes: false,
    // A request that comes during a shutdown is served, rather than refused outside the API's envelope.
    return503OnClosing: false,
    clientErrorHandler: refuseUnreadable,
    routerOptions: { querystringParser: parseQuery, maxParamLength: maxHeaderSize },
    frameworkErrors: (error, request, reply) =>
      divert(request, reply) || sendError(new ApiError(400, error.message), request, reply),
    // Without these, Fastify loads two schema compilers that nothing here uses.
    schemaController: { compilersFactory: { buildValidator: unused, buildSerializer: unused } },
  });
  const upgrades: HttpServer['upgrades'] = new Map();
  app.server.on('upgrade', (request, socket, head) => {
    const upgrade = isForPreview(request) ? undefined : upgrades.get(request.url);
    if (upgrade) upgrade(request, socket, head);
    else if (offersWebSocket(request)) routeHandshake(app, request, head);
    else socket.destroy();
  });

  app.server.on('connection', shortenNextSlice);
  hangUpOnClose(app);
  acceptJson(app);
  app.decorateRequest('principal', null);
  app.setErrorHandler(sendError);
  app.setNotFoundHandler((request, reply) => sendError(unknownRoute(request), request, reply));
  app.addHook('onRequest', (request, reply, next) => {
    if (!divert(request, reply)) next();
  });
  if (parts.servesConsole) app.addHook('onRequest', serveConsole);
  const limits = parts.config.rate_limits;
  const failedSignIns = new FailedSignIns(limits.failed_sign_ins_per_minute);
  app.addHook('onRequest', authHook(parts.keys, parts.authenticator, failedSignIns, limits));
  keepAuditTrail(app, parts.database);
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
  return { fastify: app, failedSignIns, upgrades, previews, operations };
}

function isForPreview({ headers }: IncomingMessage): boolean {
  return labelIn(headers.host) !== undefined;
}

export function addRoutes(scope: FastifyInstance, routes: ApiRoute[], receipts?: Receipts): void {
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

/**
 * Reads a query as the SDKs write it. `types[]=a&types[]=b` is `types`; an empty value is a null,
 * and so absent; `beta=true`, which older SDKs append, means nothing.
 */
function parseQuery(text: string): Record<string, string | string[]> {
  const query = new Map<string, string[]>();
  for (const [written, value] of new URLSearchParams(text)) {
    const name = written.replace(/\[\]$/, '');
    if (value !== '' && name !== 'beta') query.set(name, [...(query.get(name) ?? []), value]);
  }
  return Object.fromEntries(
    [...query].map(([name, values]) => [name, values.length === 1 ? values.join() : values]),
  );
}

/** Gives the URL. */
export async function listen(
  api: FastifyInstance,
  { host, port }: { host: string; port: number },
): Promise<string> {
  const { level } = api.log;
  // Fastify would announce the address before the banner does.
  api.log.level = 'silent';
  try {
    return await api.listen({ host, port });
  } catch (error) {
    throw new Error(
      `Cannot listen on ${host}:${port} (${messageOf(error)}). Set CUTTLE_HOST or CUTTLE_PORT.`,
    );
  } finally {
    api.log.level = level;
  }
}
