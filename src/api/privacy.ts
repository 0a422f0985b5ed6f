// Keeps what is private to its owner. It goes by a route's path and method, so a new route is covered as soon as it exists.

import type { FastifyRequest, preHandlerAsyncHookHandler } from 'fastify';
import * as z from 'zod';
import { actorOf } from '../catalog/keys.js';
import { ifFound } from '../wire/errors.js';
import { type Privacy, privacyOf, requireOwner } from '../wire/privacy.js';
import type { Services } from './routes/index.js';

interface Ownable {
  path: string;
  /** What only its owner can do. */
  deed: string;
  find(workspaceId: string, id: string): Promise<Privacy | undefined>;
}

/** An admin can put an end to what is another's, and nothing more. */
const ENDINGS = new Set([
  'POST /v1/sessions/:id/archive',
  'DELETE /v1/sessions/:id',
  'POST /v1/deployments/:id/pause',
  'POST /v1/deployments/:id/archive',
  'POST /v1/evals/:id/cancel',
  'DELETE /v1/evals/:id',
  'DELETE /v1/eval_cases/:id',
  'POST /v1/vaults/:id/archive',
  'DELETE /v1/vaults/:id',
  'POST /v1/vaults/:id/credentials/:innerId/archive',
  'DELETE /v1/vaults/:id/credentials/:innerId',
]);

const onlyInterrupts = z.object({ events: z.array(z.object({ type: z.literal('user.interrupt') })) });
const withId = z.object({ id: z.string() });

export function privacyHook(services: Services): preHandlerAsyncHookHandler {
  const ownables = ownablesOf(services);
  return async (request) => {
    const { principal, method, routeOptions } = request;
    const isRead = ['GET', 'HEAD'].includes(method) && routeOptions.config.audience !== 'writers';
    const ownable = isRead ? undefined : ownables.find(({ path }) => routeOptions.url?.startsWith(path));
    if (!ownable || !principal) return;
    const { id } = withId.parse(request.params);
    const privacy = await ifFound(ownable.find(principal.workspace_id, id));
    if (privacy && !(principal.role === 'admin' && isEnding(request)))
      requireOwner(actorOf(principal), privacy, ownable.deed);
  };
}

function ownablesOf({ sessions, deployments, evals, savedCases, vaults, files }: Services): Ownable[] {
  return [
    {
      path: '/v1/sessions/:id',
      deed: 'steer, change or fork a session that holds it',
      find: (workspaceId, id) => sessions.privacyOf(workspaceId, id),
    },
    {
      path: '/v1/deployments/:id',
      deed: 'run or change a deployment that holds it',
      find: async (workspaceId, id) => (await deployments.get(workspaceId, id)).privacy,
    },
    {
      path: '/v1/evals/:id',
      deed: 'cancel or delete an eval that holds it',
      find: async (workspaceId, id) => (await evals.find(workspaceId, id)).privacy,
    },
    {
      path: '/v1/eval_cases/:id',
      deed: 'delete a saved case that holds it',
      find: (workspaceId, id) => savedCases.privacyOf(workspaceId, id),
    },
    {
      path: '/v1/vaults/:id',
      deed: 'change it or use its credentials',
      find: async (workspaceId, id) => privacyOf(await vaults.get(workspaceId, id)),
    },
    {
      path: '/v1/files/:id',
      deed: 'delete a file of a session that holds it',
      async find(workspaceId, id) {
        const { scope } = await files.get(workspaceId, id);
        return scope ? sessions.privacyOf(workspaceId, scope.id) : undefined;
      },
    },
  ];
}

function isEnding({ method, routeOptions, body }: FastifyRequest): boolean {
  const name = `${method} ${routeOptions.url}`;
  return name === 'POST /v1/sessions/:id/events' ? onlyInterrupts.safeParse(body).success : ENDINGS.has(name);
}
