import type { SessionHands } from '../../services/sessions/hands.js';
import { handAdd } from '../../wire/hands.js';
import { type Route, route } from '../route.js';

export function handRoutes(hands: SessionHands): Route[] {
  return [
    route('GET /v1/sessions/:id/hands', {}, (call) => hands.list(call.workspaceId, call.id)),
    route('POST /v1/sessions/:id/hands', { body: handAdd }, (call) => hands.add(call, call.id, call.body)),
    route('DELETE /v1/sessions/:id/hands/:innerId', {}, (call) =>
      hands.remove(call.workspaceId, call.id, call.innerId),
    ),
  ];
}
