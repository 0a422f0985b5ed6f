import type { Agents } from '../../catalog/agents.js';
import { agentCreate, agentListQuery, agentQuery, agentUpdate, versionListQuery } from '../../wire/agents.js';
import { type ApiRoute, rehearsable, route } from '../route.js';

export function agentRoutes(agents: Agents): ApiRoute[] {
  return [
    rehearsable('POST /v1/agents', agentCreate, (call) => agents.create(call, call.body)),
    route('GET /v1/agents', { query: agentListQuery }, (call) => agents.list(call.workspaceId, call.query)),
    route('GET /v1/agents/:id', { query: agentQuery }, (call) =>
      agents.get(call.workspaceId, call.id, call.query.version),
    ),
    rehearsable('POST /v1/agents/:id', agentUpdate, (call) => agents.update(call, call.id, call.body)),
    route('POST /v1/agents/:id/archive', {}, (call) => agents.archive(call, call.id)),
    route('GET /v1/agents/:id/versions', { query: versionListQuery }, (call) =>
      agents.listVersions(call.workspaceId, call.id, call.query),
    ),
    route('GET /v1/harnesses', {}, async () => ({ data: agents.listHarnesses() })),
  ];
}
