import type { Memories } from '../../catalog/memory/memories.js';
import type { MemoryStores } from '../../catalog/memory/stores.js';
import type { MemoryVersions } from '../../catalog/memory/versions.js';
import type { MemoryAuthor } from '../../catalog/memory/writer.js';
import type { Caller } from '../../store/caller.js';
import * as wire from '../../wire/memory.js';
import { type ApiCall, type ApiRoute, rehearsable, route } from '../route.js';

const STORE = '/v1/memory_stores/:id';
const MEMORY = `${STORE}/memories/:innerId`;
const VERSION = `${STORE}/memory_versions/:innerId`;
const audience = 'also_workers';

export interface MemoryServices {
  memoryStores: MemoryStores;
  memories: Memories;
  memoryVersions: MemoryVersions;
}

export function memoryRoutes({
  memoryStores: stores,
  memories,
  memoryVersions: versions,
}: MemoryServices): ApiRoute[] {
  return [
    rehearsable('POST /v1/memory_stores', wire.storeCreate, (call) => stores.create(call, call.body)),
    route('GET /v1/memory_stores', { query: wire.storeListQuery }, (call) =>
      stores.list(call.workspaceId, call.query),
    ),
    route(`GET ${STORE}`, {}, (call) => stores.get(call.workspaceId, call.id)),
    rehearsable(`POST ${STORE}`, wire.storeUpdate, (call) => stores.update(call, call.id, call.body)),
    route(`DELETE ${STORE}`, {}, (call) => stores.delete(call.workspaceId, call.id)),
    route(`POST ${STORE}/archive`, {}, (call) => stores.archive(call, call.id)),

    route(`POST ${STORE}/memories`, { audience, query: wire.writeQuery, body: wire.memoryCreate }, (call) =>
      memories.create(authorOf(call), call.id, call.body, call.query.view),
    ),
    route(`GET ${STORE}/memories`, { audience, query: wire.memoryListQuery }, (call) =>
      memories.list(call.workspaceId, call.id, call.query),
    ),
    route(`GET ${MEMORY}`, { audience, query: wire.readQuery }, (call) =>
      memories.get(call.workspaceId, call.id, call.innerId, call.query.view),
    ),
    route(`POST ${MEMORY}`, { audience, query: wire.writeQuery, body: wire.memoryUpdate }, (call) =>
      memories.update(authorOf(call), call.id, call.innerId, call.body, call.query.view),
    ),
    route(`DELETE ${MEMORY}`, { audience, query: wire.deleteQuery }, (call) =>
      memories.delete(authorOf(call), call.id, call.innerId, call.query.expected_content_sha256),
    ),

    route(`GET ${STORE}/memory_versions`, { query: wire.memoryVersionListQuery }, (call) =>
      versions.list(call.workspaceId, call.id, call.query),
    ),
    route(`GET ${VERSION}`, { query: wire.readQuery }, (call) =>
      versions.get(call.workspaceId, call.id, call.innerId, call.query.view),
    ),
    route(`POST ${VERSION}/redact`, {}, (call) => versions.redact(authorOf(call), call.id, call.innerId)),
  ];
}

/** What a worker writes with its item's token is the session's work. */
function authorOf({ workspaceId, receipt, reply }: ApiCall<unknown, unknown>): Caller & MemoryAuthor {
  const { id = '', work } = reply.request.principal ?? {};
  const memoryActor: wire.MemoryActor = work
    ? { type: 'session_actor', session_id: work.sessionId }
    : { type: 'api_actor', api_key_id: id };
  return { workspaceId, receipt, memoryActor };
}
