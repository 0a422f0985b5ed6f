import * as z from 'zod';
import type { EventChanges } from '../../services/inspection/changes/changes.js';
import type { EventFiles } from '../../services/inspection/files.js';
import type { EventRequests } from '../../services/inspection/requests.js';
import type { Timelines } from '../../services/timeline/timelines.js';
import { changesQuery, diffQuery } from '../../wire/changes.js';
import { eventFileQuery, eventFolderQuery } from '../../wire/inspection.js';
import { integer } from '../../wire/paging.js';
import { download } from '../bodies.js';
import { type ApiRoute, route } from '../route.js';

const EVENT = '/v1/sessions/:id/events/:innerId';

interface Parts {
  eventRequests: EventRequests;
  eventFiles: EventFiles;
  eventChanges: EventChanges;
}

export function inspectionRoutes({ eventRequests, eventFiles, eventChanges }: Parts): ApiRoute[] {
  return [
    route(`GET ${EVENT}/request`, {}, (call) => eventRequests.get(call.workspaceId, call.id, call.innerId)),
    route(`GET ${EVENT}/call_start`, {}, (call) =>
      eventFiles.callStart(call.workspaceId, call.id, call.innerId),
    ),
    route(`GET ${EVENT}/files`, { query: eventFolderQuery }, (call) =>
      eventFiles.list(call.workspaceId, call.id, call.innerId, call.query),
    ),
    route(`GET ${EVENT}/files/content`, { query: eventFileQuery }, async (call) => {
      const { bytes, ...file } = await eventFiles.open(call.workspaceId, call.id, call.innerId, call.query);
      return download(call.reply, { ...file, mime_type: 'application/octet-stream' }, bytes);
    }),
    route('GET /v1/sessions/:id/changes', { query: changesQuery }, (call) =>
      eventChanges.list(call.workspaceId, call.id, call.query),
    ),
    route('GET /v1/sessions/:id/diff', { query: diffQuery }, async (call) => {
      const patch = await eventChanges.patch(call.workspaceId, call.id, call.query);
      return download(call.reply, { filename: `${call.id}.patch`, mime_type: 'text/x-diff' }, patch);
    }),
  ];
}

const timelineQuery = z.strictObject({ from: integer.pipe(z.number().min(0)).default(0) });

export function timelineRoutes(timelines: Timelines): ApiRoute[] {
  return [
    route('GET /v1/sessions/:id/timeline', { query: timelineQuery }, (call) =>
      timelines.read(call.workspaceId, call.id, call.query.from),
    ),
  ];
}
