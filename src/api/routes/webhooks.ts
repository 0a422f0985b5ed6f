import type { WebhookEndpoints } from '../../catalog/webhooks/endpoints.js';
import { deliveryListQuery, endpointCreate, endpointListQuery, endpointUpdate } from '../../wire/webhooks.js';
import { type ApiRoute, route } from '../route.js';

const ALL = '/v1/webhook_endpoints';

export function webhookRoutes(endpoints: WebhookEndpoints): ApiRoute[] {
  return [
    route(`POST ${ALL}`, { body: endpointCreate }, (call) => endpoints.create(call, call.body)),
    route(`GET ${ALL}`, { query: endpointListQuery }, (call) => endpoints.list(call.workspaceId, call.query)),
    route(`GET ${ALL}/:id`, {}, (call) => endpoints.get(call.workspaceId, call.id)),
    route(`POST ${ALL}/:id`, { body: endpointUpdate }, (call) => endpoints.update(call, call.id, call.body)),
    route(`DELETE ${ALL}/:id`, {}, (call) => endpoints.delete(call.workspaceId, call.id)),
    route(`POST ${ALL}/:id/rotate_secret`, {}, (call) => endpoints.rotateSecret(call, call.id)),
    route(`GET ${ALL}/:id/deliveries`, { query: deliveryListQuery }, (call) =>
      endpoints.deliveries(call.workspaceId, call.id, call.query),
    ),
    route(`POST ${ALL}/:id/deliveries/:innerId/redeliver`, {}, (call) =>
      endpoints.redeliver(call, call.id, call.innerId),
    ),
  ];
}
