import * as z from 'zod';
import type { EventFiles } from '../../services/inspection/files.js';
import type { EventRequests } from '../../services/inspection/requests.js';
import type { Timelines } from '../../services/timeline/timelines.js';
import { eventFileQuery, eventFolderQuery } from '../../wire/inspection.js';
import { integer } from '../../wire/paging.js';
import { download } from '../bodies.js';
import { type ApiRoute, route } from '../route.js';

const EVENT = '/v1/sessions/:id/events/:innerId';

interface Parts {
  eventRequests: EventRequests;
  eventFiles: EventFiles;
}

export function inspectionRoutes({ eventRequests, eventFiles }: Parts): ApiRoute[] {
  return [
    route(`GET ${EVENT}/request`, {}, (call) => eventRequests.get(call.workspaceId, call.id, call.innerId)),
    route(`GET ${EVENT}/files`, { query: eventFolderQuery }, (call) =>
      eventFiles.list(call.workspaceId, call.id, call.innerId, call.query),
    ),
    route(`GET ${EVENT}/files/content`, { query: eventFileQuery }, async (call) => {
      const { bytes, ...file } = await eventFiles.open(call.workspaceId, call.id, call.innerId, call.query);
      return download(call.reply, { ...file, mime_type: 'application/octet-stream' }, bytes);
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
