import type { EventFiles } from '../../services/inspection/files.js';
import type { EventRequests } from '../../services/inspection/requests.js';
import { eventFileQuery, eventFolderQuery } from '../../wire/inspection.js';
import { download } from '../download.js';
import { type Route, route } from '../route.js';

const EVENT = '/v1/sessions/:id/events/:innerId';

interface Parts {
  eventRequests: EventRequests;
  eventFiles: EventFiles;
}

export function inspectionRoutes({ eventRequests, eventFiles }: Parts): Route[] {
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
