import type { Environments } from '../../catalog/environments.js';
import { environmentCreate, environmentListQuery, environmentUpdate } from '../../wire/environments.js';
import { type ApiRoute, rehearsable, route } from '../route.js';

export function environmentRoutes(environments: Environments): ApiRoute[] {
  return [
    rehearsable('POST /v1/environments', environmentCreate, (call) => environments.create(call, call.body)),
    route('GET /v1/environments', { query: environmentListQuery }, (call) =>
      environments.list(call.workspaceId, call.query),
    ),
    route('GET /v1/environments/:id', {}, (call) => environments.get(call.workspaceId, call.id)),
    rehearsable('POST /v1/environments/:id', environmentUpdate, (call) =>
      environments.update(call, call.id, call.body),
    ),
    route('DELETE /v1/environments/:id', {}, (call) => environments.delete(call.workspaceId, call.id)),
    route('POST /v1/environments/:id/archive', {}, (call) => environments.archive(call, call.id)),
  ];
}
