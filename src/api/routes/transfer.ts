import type { Exports } from '../../services/transfer/exports.js';
import type { Imports } from '../../services/transfer/imports.js';
import { importQuery } from '../../services/transfer/manifest.js';
import { type ApiRoute, route, upload } from '../route.js';
import { sendBytes } from '../sent.js';

export function transferRoutes({ exports, imports }: { exports: Exports; imports: Imports }): ApiRoute[] {
  return [
    route('GET /v1/sessions/:id/export', {}, async ({ workspaceId, id, reply }) => {
      const archive = await exports.open(workspaceId, id);
      reply.header('content-disposition', `attachment; filename="${id}.tar.gz"`);
      return sendBytes(reply, 'application/gzip', archive);
    }),
    upload('/v1/sessions/import', importQuery, ({ body, size, query, once }) =>
      imports.receive(body, size, (archive) =>
        once(archive.digest, (caller) => imports.create(caller, archive, query)),
      ),
    ),
  ];
}
