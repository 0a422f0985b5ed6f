import type { Retention } from '../../services/storage/retention.js';
import type { Storage } from '../../services/storage/storage.js';
import { retentionQuery } from '../../wire/storage.js';
import { type ApiRoute, route } from '../route.js';

export interface StorageServices {
  storage: Storage;
  retention: Retention;
}

export function storageRoutes({ storage, retention }: StorageServices): ApiRoute[] {
  const audience = 'admins';
  return [
    route('GET /v1/storage', { audience }, ({ workspaceId }) => storage.report(workspaceId)),
    route('GET /v1/retention', { audience, query: retentionQuery }, ({ workspaceId, query }) =>
      retention.dryRun(workspaceId, query),
    ),
  ];
}
