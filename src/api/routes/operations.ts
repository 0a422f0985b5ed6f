import type { Metrics } from '../../base/metrics.js';
import { ApiError } from '../../wire/errors.js';
import { type ApiRoute, route } from '../route.js';

export interface OperationParts {
  metrics: Metrics;
  /** Rejects if the database takes no writes, or a node of a cluster is not fit for work. */
  probe(): Promise<unknown>;
}

export function operationRoutes({ metrics, probe }: OperationParts): ApiRoute[] {
  return [
    route('GET /healthz', { audience: 'anyone' }, async () => ({ status: 'ok' })),
    route('GET /readyz', { audience: 'anyone' }, async ({ reply }) => {
      await probe().catch((error: unknown) => {
        reply.log.error({ err: error }, 'not ready');
        throw new ApiError(
          503,
          "The database takes no writes, or this node is draining or has lost its lease. The server's log has the cause.",
        );
      });
      return { status: 'ok' };
    }),
    route('GET /metrics', { audience: 'server_admins' }, async ({ reply }) => {
      const { contentType, text } = await metrics.render();
      reply.type(contentType);
      return text;
    }),
  ];
}
