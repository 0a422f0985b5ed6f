import type { People } from '../../catalog/people.js';
import type { Administration } from '../../services/administration.js';
import { workspaceListQuery } from '../../wire/access.js';
import { type ApiRoute, route } from '../route.js';

interface Parts {
  people: People;
  administration: Administration;
}

export function peopleRoutes({ people, administration }: Parts): ApiRoute[] {
  const audience = 'server_admins';
  return [
    route('GET /v1/people', { audience: 'admins', query: workspaceListQuery }, (call) =>
      people.list(call.workspaceId, call.query),
    ),
    route('DELETE /v1/people/:id', { audience }, (call) => administration.removePerson(call.id)),
    route('POST /v1/people/:id/restore', { audience }, (call) => people.restore(call.id)),
  ];
}
