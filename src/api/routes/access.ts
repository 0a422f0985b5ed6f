import type { Keys } from '../../catalog/keys.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import type { Administration } from '../../services/administration.js';
import {
  environmentKeyCreate,
  keyCreate,
  keyListQuery,
  workspaceCreate,
  workspaceListQuery,
} from '../../wire/access.js';
import { type ApiRoute, route } from '../route.js';
import { principalOf } from './sign-in.js';

interface Parts {
  workspaces: Workspaces;
  keys: Keys;
  administration: Administration;
}

export function accessRoutes({ workspaces, keys, administration }: Parts): ApiRoute[] {
  const audience = 'admins';
  return [
    route('POST /v1/workspaces', { audience: 'server_admins', body: workspaceCreate }, (call) =>
      workspaces.create(call, call.body.name),
    ),
    route('GET /v1/workspaces', { audience, query: workspaceListQuery }, (call) =>
      workspaces.list(call.workspaceId, call.query),
    ),
    route('POST /v1/workspaces/:id/archive', { audience }, (call) =>
      administration.archiveWorkspace(call.workspaceId, call.id),
    ),

    route('POST /v1/api_keys', { audience: 'people_and_admins', body: keyCreate }, (call) =>
      keys.create(call, principalOf(call.reply.request), call.body),
    ),
    route('GET /v1/api_keys', { audience: 'people_and_admins', query: keyListQuery }, (call) =>
      keys.list(principalOf(call.reply.request), call.query),
    ),
    route('DELETE /v1/api_keys/:id', { audience: 'people_and_admins' }, (call) =>
      administration.revokeKey(call, principalOf(call.reply.request), call.id),
    ),

    route('POST /v1/environments/:id/keys', { audience, body: environmentKeyCreate }, (call) =>
      administration.createWorkerKey(call, principalOf(call.reply.request), call.id, call.body),
    ),
    route('GET /v1/environments/:id/keys', { audience, query: workspaceListQuery }, (call) =>
      administration.listWorkerKeys(call.workspaceId, call.id, call.query),
    ),
    route('DELETE /v1/environments/:id/keys/:innerId', { audience }, (call) =>
      administration.revokeWorkerKey(call, principalOf(call.reply.request), call.id, call.innerId),
    ),
  ];
}
