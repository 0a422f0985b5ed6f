import type { FastifyRequest, onRequestAsyncHookHandler } from 'fastify';
import type { Keys, Principal } from '../catalog/keys.js';
import type { Config } from '../config/config.js';
import { ApiError } from '../wire/errors.js';
import { ANTHROPIC_SKILLS } from '../wire/skills.js';
import type { Authenticator } from './authenticator.js';
import { isInnerConnection } from './inner-connection.js';
import { type FailedSignIns, RateLimits, refuseFor } from './rate-limits.js';

/**
 * Who may use a route. By default any API key may read, and all but read-only keys may change. `also_pollers`
 * adds an environment's keys, and `also_workers` those and the tokens of work items, each for what is its own.
 * `also_readers` lets read-only keys in, and `link_holders` takes a sign-in link's token in place of a key.
 * `writers` keeps read-only keys from a GET that can change something. `newcomers` are anyone who is signing in with
 * the provider, and `people_and_admins` adds those who have, whatever their role.
 */
export type Audience =
  | 'anyone'
  | 'newcomers'
  | 'link_holders'
  | 'workspace'
  | 'writers'
  | 'also_readers'
  | 'also_pollers'
  | 'also_workers'
  | 'people_and_admins'
  | 'admins'
  | 'server_admins';

const FOR_READERS: Audience[] = ['also_readers', 'link_holders'];

declare module 'fastify' {
  interface FastifyRequest {
    principal: Principal | null;
  }
  interface FastifyContextConfig {
    audience?: Audience;
  }
}

/** Runs before the body is read, so a stranger cannot make the server parse anything. */
export function authHook(
  keys: Keys,
  authenticator: Authenticator,
  failures: FailedSignIns,
  limits: Config['rate_limits'],
): onRequestAsyncHookHandler {
  const requests = new RateLimits();

  return async (request, reply) => {
    reply.header('request-id', request.id);
    const audience = audienceOf(request);
    if (audience === 'anyone') return;
    if (audience === 'newcomers') return failures.watch(reply);

    const presented = authenticator.presentedBy(request, audience === 'link_holders');
    const principal = failures.admit(reply, await presented.holder(), presented.refusal);
    reply.header('anthropic-workspace-id', principal.workspace_id);

    const perMinute = principal.requests_per_minute ?? limits.requests_per_minute;
    // The steps of a call to /mcp count as that one request, so a limit never stops it halfway.
    if (perMinute !== null && !isInnerConnection(request.socket)) {
      refuseFor(
        requests.wait(principal.id, perMinute),
        reply,
        `requests with this key, which may make ${perMinute} a minute`,
      );
      requests.spend(principal.id, perMinute);
    }
    // Set before the checks, so that the audit log can say who was refused.
    request.principal = principal;
    const wanted = request.headers['anthropic-workspace-id'];
    if (wanted !== undefined && wanted !== principal.workspace_id) {
      throw new ApiError(
        403,
        `anthropic-workspace-id: This key belongs to the workspace ${principal.workspace_id}.`,
      );
    }
    if (principal.role === 'worker' && !(await isWorkers(keys, principal, request)))
      throw new ApiError(403, "A worker's key opens only its own environment's work and sessions.");
    const isChange = request.method !== 'GET' || audience === 'writers';
    const isForSelf = audience === 'people_and_admins' && principal.sign_in !== undefined;
    if (principal.role === 'read_only' && isChange && !isForSelf && !FOR_READERS.includes(audience))
      throw new ApiError(403, 'This key is read-only.');
    if (audience.endsWith('admins') && principal.role !== 'admin' && !isForSelf)
      throw new ApiError(403, 'This needs an admin key.');
    if (audience === 'server_admins' && principal.workspace_id !== keys.admin.workspace_id) {
      throw new ApiError(403, 'This needs an admin key of the default workspace.');
    }
  };
}

/** Every workspace reads the skills under Anthropic's ids, so only the operator may change them. */
function audienceOf({ method, params, routeOptions: { config, url } }: FastifyRequest): Audience {
  const isShared = url?.startsWith('/v1/skills/') && ANTHROPIC_SKILLS.includes(Object(params).id);
  return isShared && method !== 'GET' ? 'server_admins' : (config.audience ?? 'workspace');
}

async function isWorkers(keys: Keys, principal: Principal, request: FastifyRequest): Promise<boolean> {
  const { config, url = '' } = request.routeOptions;
  const { id, innerId }: Record<string, string> = Object(request.params);
  const { work, environment_id } = principal;
  if (config.audience !== 'also_workers' && (config.audience !== 'also_pollers' || work)) return false;
  // These routes look only among the skills of the worker's own sessions.
  if (url.startsWith('/v1/skills/')) return true;
  if (url.startsWith('/v1/sessions/')) return keys.serves(principal, id ?? '');
  if (url.startsWith('/v1/memory_stores/'))
    return keys.opensStore(principal, id ?? '', request.method !== 'GET');
  return id === environment_id && (!work || work.id === innerId);
}
