import type { Dreams } from '../../services/dreams/dreams.js';
import { dreamCreate, dreamListQuery } from '../../wire/dreams.js';
import { type ApiRoute, route } from '../route.js';

export function dreamRoutes(dreams: Dreams): ApiRoute[] {
  return [
    route('POST /v1/dreams', { body: dreamCreate }, (call) =>
      dreams.create(call, call.reply.request.principal?.id ?? '', call.body),
    ),
    route('GET /v1/dreams', { query: dreamListQuery }, (call) => dreams.list(call.workspaceId, call.query)),
    route('GET /v1/dreams/:id', {}, (call) => dreams.get(call.workspaceId, call.id)),
    route('POST /v1/dreams/:id/cancel', {}, (call) => dreams.cancel(call, call.id)),
    route('POST /v1/dreams/:id/archive', {}, (call) => dreams.archive(call, call.id)),
  ];
}
