import type { Environments } from '../../catalog/environments.js';
import { LINK_PATH } from '../../hands/workers/protocol.js';
import type { Workers } from '../../hands/workers/workers.js';
import type { ItemRef } from '../../services/sdk-workers/leases.js';
import type { WorkQueue } from '../../services/sdk-workers/queue.js';
import { ApiError } from '../../wire/errors.js';
import { heartbeatQuery, pollQuery, workListQuery, workStop, workUpdate } from '../../wire/work.js';
import { type ApiCall, type ApiRoute, route } from '../route.js';
import { sendNothing } from '../sent.js';
import type { WorkerLinks } from '../worker-links.js';

export function workerRoutes(
  {
    workers,
    environments,
  }: {
    workers: Workers;
    environments: Environments;
  },
  links: WorkerLinks,
): ApiRoute[] {
  return [
    route('GET /v1/environments/:id/workers', {}, async (call) =>
      workers.list((await environments.get(call.workspaceId, call.id)).id),
    ),
    route('DELETE /v1/environments/:id/workers/:innerId', { audience: 'admins' }, async (call) =>
      workers.remove((await environments.get(call.workspaceId, call.id)).id, call.innerId),
    ),
    route(`GET ${LINK_PATH}`, { audience: 'anyone' }, ({ reply }) => links.serve(reply)),
  ];
}

const WORK = '/v1/environments/:id/work';

export function workRoutes({
  work,
  environments,
}: {
  work: WorkQueue;
  environments: Environments;
}): ApiRoute[] {
  const item = ({ workspaceId, id, innerId }: ApiCall<unknown, unknown>): ItemRef => ({
    workspaceId,
    environmentId: id,
    workId: innerId,
  });
  /** A poll gives out a token that can write, so no other key may make one. */
  const workerKeyOf = async ({ workspaceId, id, reply }: ApiCall<unknown, unknown>): Promise<string> => {
    const { principal } = reply.request;
    if (principal?.role === 'worker') return principal.id;
    await environments.get(workspaceId, id);
    throw new ApiError(403, `This needs a key of the environment, from POST /v1/environments/${id}/keys.`);
  };
  return [
    route(`GET ${WORK}/poll`, { audience: 'also_pollers', query: pollQuery }, async (call) => {
      const { workspaceId, id: environmentId } = call;
      const poller = {
        workspaceId,
        environmentId,
        keyId: await workerKeyOf(call),
        workerId: call.header('anthropic-worker-id'),
      };
      return (await work.poll(poller, call.query)) ?? sendNothing(call.reply);
    }),
    route(`GET ${WORK}`, { audience: 'also_pollers', query: workListQuery }, (call) =>
      work.list(call.workspaceId, call.id, call.query),
    ),
    route(`GET ${WORK}/stats`, {}, (call) => work.stats(call.workspaceId, call.id)),
    route(`GET ${WORK}/:innerId`, {}, (call) => work.leases.get(item(call))),
    route(`POST ${WORK}/:innerId`, { body: workUpdate }, (call) => work.leases.update(item(call), call.body)),
    route(`POST ${WORK}/:innerId/ack`, { audience: 'also_workers' }, (call) =>
      work.leases.acknowledge(item(call)),
    ),
    route(`POST ${WORK}/:innerId/heartbeat`, { audience: 'also_workers', query: heartbeatQuery }, (call) =>
      work.leases.heartbeat(item(call), call.query),
    ),
    route(`POST ${WORK}/:innerId/stop`, { audience: 'also_workers', body: workStop }, (call) =>
      work.leases.stop(item(call), call.body.force ?? false),
    ),
  ];
}
