import type { Audit } from '../../catalog/audit.js';
import type { Environments } from '../../catalog/environments.js';
import type { Keys } from '../../catalog/keys.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import type { ArchivedWorkspaces } from '../../services/sessions/archived-workspaces.js';
import { type Feed, REVOCATIONS } from '../../session/log/feed.js';
import type { Caller } from '../../store/caller.js';
import {
  auditListQuery,
  environmentKeyCreate,
  keyCreate,
  keyListQuery,
  workspaceCreate,
  workspaceListQuery,
} from '../../wire/access.js';
import { invalid } from '../../wire/errors.js';
import { type ApiRoute, route } from '../route.js';

interface Parts {
  workspaces: Workspaces;
  keys: Keys;
  audit: Audit;
  environments: Environments;
  feed: Feed;
  archivedWorkspaces: ArchivedWorkspaces;
}

export function accessRoutes({
  workspaces,
  keys,
  audit,
  environments,
  feed,
  archivedWorkspaces,
}: Parts): ApiRoute[] {
  const audience = 'admins';
  const revoke = async (caller: Caller, keyId: string, environmentId?: string): Promise<object> => {
    await keys.revoke(caller, keyId, environmentId);
    feed.publish(REVOCATIONS, { type: 'revoked', id: keyId });
    return { type: 'api_key_deleted', id: keyId };
  };
  return [
    route('POST /v1/workspaces', { audience: 'server_admins', body: workspaceCreate }, (call) =>
      workspaces.create(call, call.body.name),
    ),
    route('GET /v1/workspaces', { audience, query: workspaceListQuery }, (call) =>
      workspaces.list(call.workspaceId, call.query),
    ),
    route('POST /v1/workspaces/:id/archive', { audience }, async (call) => {
      const workspace = await workspaces.archive(call.workspaceId, call.id);
      feed.publish(REVOCATIONS, { type: 'revoked', id: workspace.id });
      await archivedWorkspaces.interrupt();
      return workspace;
    }),

    route('POST /v1/api_keys', { audience, body: keyCreate }, (call) =>
      keys.create(call, call.reply.request.principal, call.body),
    ),
    route('GET /v1/api_keys', { audience, query: keyListQuery }, (call) =>
      keys.list(call.workspaceId, call.query),
    ),
    route('DELETE /v1/api_keys/:id', { audience }, (call) => revoke(call, call.id)),

    route('POST /v1/environments/:id/keys', { audience, body: environmentKeyCreate }, async (call) => {
      const { id: environment_id, config } = await environments.snapshot(call.workspaceId, call.id);
      if (config.type !== 'self_hosted')
        throw invalid('Only a self_hosted environment has workers, and so keys.');
      return keys.create(call, call.reply.request.principal, {
        ...call.body,
        role: 'worker',
        environment_id,
      });
    }),
    route('GET /v1/environments/:id/keys', { audience, query: workspaceListQuery }, async (call) =>
      keys.listFor(call.workspaceId, (await environments.get(call.workspaceId, call.id)).id, call.query),
    ),
    route('DELETE /v1/environments/:id/keys/:innerId', { audience }, async (call) =>
      revoke(call, call.innerId, (await environments.get(call.workspaceId, call.id)).id),
    ),

    route('GET /v1/audit_records', { audience, query: auditListQuery }, async ({ workspaceId, query }) =>
      audit.list((await workspaces.managed(workspaceId, query.workspace_id)).id, query),
    ),
  ];
}
