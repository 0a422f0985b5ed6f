import type { FolderUploads } from '../../services/sessions/folder-uploads.js';
import type { SessionHands } from '../../services/sessions/hands.js';
import type { SessionResources } from '../../services/sessions/resources.js';
import type { Sessions } from '../../services/sessions/sessions.js';
import { resourceAdd } from '../../wire/file-resources.js';
import { folderUploadQuery, handAdd } from '../../wire/hands.js';
import { resourceListQuery, resourceUpdate } from '../../wire/resources.js';
import { sessionCreate, sessionFork, sessionListQuery, sessionUpdate } from '../../wire/sessions.js';
import { type ApiRoute, route, upload } from '../route.js';

const RESOURCE = '/v1/sessions/:id/resources/:innerId';

interface Parts {
  sessions: Sessions;
  resources: SessionResources;
}

export function sessionRoutes({ sessions, resources }: Parts): ApiRoute[] {
  return [
    route('POST /v1/sessions', { body: sessionCreate }, (call) => sessions.create(call, call.body)),
    route('GET /v1/sessions', { query: sessionListQuery }, (call) =>
      sessions.list(call.workspaceId, call.query),
    ),
    route('GET /v1/sessions/attention', {}, (call) => sessions.countAttention(call.workspaceId)),
    route('GET /v1/sessions/:id', { audience: 'also_workers' }, (call) =>
      sessions.get(call.workspaceId, call.id),
    ),
    route('POST /v1/sessions/:id', { body: sessionUpdate }, (call) =>
      sessions.update(call, call.id, call.body),
    ),
    route('DELETE /v1/sessions/:id', {}, (call) => sessions.delete(call.workspaceId, call.id)),
    route('POST /v1/sessions/:id/archive', {}, (call) => sessions.archive(call, call.id)),
    route('POST /v1/sessions/:id/fork', { body: sessionFork }, (call) =>
      sessions.fork(call, call.id, call.body),
    ),
    route('GET /v1/sessions/:id/diagnosis', {}, (call) => sessions.diagnose(call.workspaceId, call.id)),
    route('POST /v1/sessions/:id/wake', {}, (call) => sessions.wake(call, call.id)),

    route('GET /v1/sessions/:id/resources', { query: resourceListQuery }, (call) =>
      resources.list(call.workspaceId, call.id, call.query),
    ),
    route('POST /v1/sessions/:id/resources', { body: resourceAdd }, (call) =>
      resources.add(call, call.id, call.body),
    ),
    route(`GET ${RESOURCE}`, {}, (call) => resources.get(call.workspaceId, call.id, call.innerId)),
    route(`POST ${RESOURCE}`, { body: resourceUpdate }, (call) =>
      resources.rotateToken(call, call.id, call.innerId, call.body.authorization_token),
    ),
    route(`DELETE ${RESOURCE}`, {}, (call) => resources.remove(call.workspaceId, call.id, call.innerId)),
  ];
}

export function handRoutes(hands: SessionHands, folders: FolderUploads): ApiRoute[] {
  return [
    upload('/v1/sessions/:id/workspace', folderUploadQuery, ({ workspaceId, id, query, body, once }) =>
      folders.receive({ workspaceId, sessionId: id, hand: query.hand }, body, once),
    ),
    route('GET /v1/sessions/:id/hands', {}, (call) => hands.list(call.workspaceId, call.id)),
    route('POST /v1/sessions/:id/hands', { body: handAdd }, (call) => hands.add(call, call.id, call.body)),
    route('DELETE /v1/sessions/:id/hands/:innerId', {}, (call) =>
      hands.remove(call.workspaceId, call.id, call.innerId),
    ),
  ];
}
