import type { McpConnector } from '../../proxies/mcp/connector.js';
import { connectionCreate, connectionFinish } from '../../wire/vault-connections.js';
import { type ApiRoute, route } from '../route.js';

export function connectionRoutes(connector: McpConnector): ApiRoute[] {
  return [
    route('POST /v1/vault_connections', { body: connectionCreate }, (call) => {
      const scheme = call.header('x-forwarded-proto') === 'https' ? 'https' : 'http';
      return connector.begin(call, call.body, `${scheme}://${call.reply.request.host}`);
    }),
    route('POST /v1/vault_connections/finish', { body: connectionFinish }, (call) =>
      connector.finish(call, call.body.callback_url),
    ),
  ];
}
