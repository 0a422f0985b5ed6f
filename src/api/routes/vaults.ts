import type { Credentials } from '../../catalog/vaults/credentials.js';
import type { Vaults } from '../../catalog/vaults/vaults.js';
import type { McpProxy } from '../../proxies/mcp/proxy.js';
import {
  credentialCreate,
  credentialUpdate,
  vaultCreate,
  vaultListQuery,
  vaultUpdate,
} from '../../wire/vaults.js';
import { type ApiRoute, rehearsable, route } from '../route.js';

const CREDENTIAL = '/v1/vaults/:id/credentials/:innerId';

export function vaultRoutes({
  vaults,
  credentials,
  mcp,
}: {
  vaults: Vaults;
  credentials: Credentials;
  mcp: Pick<McpProxy, 'validate'>;
}): ApiRoute[] {
  return [
    rehearsable('POST /v1/vaults', vaultCreate, (call) => vaults.create(call, call.body)),
    route('GET /v1/vaults', { query: vaultListQuery }, (call) => vaults.list(call.workspaceId, call.query)),
    route('GET /v1/vaults/:id', {}, (call) => vaults.get(call.workspaceId, call.id)),
    rehearsable('POST /v1/vaults/:id', vaultUpdate, (call) => vaults.update(call, call.id, call.body)),
    route('DELETE /v1/vaults/:id', {}, (call) => vaults.delete(call.workspaceId, call.id)),
    route('POST /v1/vaults/:id/archive', {}, (call) => vaults.archive(call, call.id)),

    route('POST /v1/vaults/:id/credentials', { body: credentialCreate }, (call) =>
      credentials.create(call, call.id, call.body),
    ),
    route('GET /v1/vaults/:id/credentials', { query: vaultListQuery }, (call) =>
      credentials.list(call.workspaceId, call.id, call.query),
    ),
    route(`GET ${CREDENTIAL}`, {}, (call) => credentials.get(call.workspaceId, call.id, call.innerId)),
    route(`POST ${CREDENTIAL}`, { body: credentialUpdate }, (call) =>
      credentials.update(call, call.id, call.innerId, call.body),
    ),
    route(`DELETE ${CREDENTIAL}`, {}, (call) => credentials.delete(call.workspaceId, call.id, call.innerId)),
    route(`POST ${CREDENTIAL}/archive`, {}, (call) => credentials.archive(call, call.id, call.innerId)),
    route(`POST ${CREDENTIAL}/mcp_oauth_validate`, {}, async (call) =>
      mcp.validate(call.workspaceId, await credentials.get(call.workspaceId, call.id, call.innerId)),
    ),
  ];
}
