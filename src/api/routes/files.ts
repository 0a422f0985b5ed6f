import * as z from 'zod';
import { atMost } from '../../base/size-limits.js';
import type { Files, ReceivedFile } from '../../catalog/files.js';
import type { SessionResources } from '../../services/sessions/resources.js';
import { ApiError, invalid } from '../../wire/errors.js';
import {
  fileFields,
  fileListQuery,
  fileName,
  MAX_FILE_BYTES,
  mimeTypeOf,
  uploadedName,
} from '../../wire/files.js';
import { parse } from '../../wire/parse.js';
import { download } from '../bodies.js';
import { type FormPart, form } from '../form.js';
import { type ApiRoute, route } from '../route.js';

const LIMITS = { maxBytes: MAX_FILE_BYTES, maxParts: 8, tooLarge: 'file: A file may hold at most 500 MB.' };
const FORM = { ...LIMITS, fields: fileFields.extend({ file: z.file() }) };

interface Parts {
  files: Files;
  resources: SessionResources;
}

export function fileRoutes({ files, resources }: Parts): ApiRoute[] {
  const store = async (workspaceId: string, part: FormPart): Promise<ReceivedFile> => {
    const { filename } = parse(fileName, { filename: uploadedName(part.filename, part.type) });
    const body = atMost(part.body, LIMITS.maxBytes, () => new ApiError(413, LIMITS.tooLarge));
    const content = await files.receive(workspaceId, body);
    return { filename, mime_type: mimeTypeOf(filename, part.type), content };
  };

  return [
    form('/v1/files', FORM, async ({ workspaceId, parts, once }) => {
      let stored: ReceivedFile | undefined;
      let fields = {};
      try {
        for await (const part of parts) {
          if (part.name !== 'file') fields = parse(fileFields, { [part.name]: await part.text() });
          else if (stored) throw invalid('file: Upload one file at a time.');
          else stored = await store(workspaceId, part);
        }
        if (!stored) throw invalid('file: Required');
        const upload = { ...stored, ...fields };
        const digest = JSON.stringify({ ...upload, content: upload.content.sha256 });
        return await once(digest, (caller) => files.create(caller, upload));
      } finally {
        if (stored) await files.discardUnused(stored.content);
      }
    }),
    route('GET /v1/files', { query: fileListQuery }, (call) => files.list(call.workspaceId, call.query)),
    route('GET /v1/files/:id', {}, (call) => files.get(call.workspaceId, call.id)),
    route('GET /v1/files/:id/content', {}, async ({ workspaceId, id, reply }) => {
      const { file, bytes } = await files.download(workspaceId, id);
      return download(reply, file, bytes);
    }),
    route('DELETE /v1/files/:id', {}, (call) => resources.deleteFile(call.workspaceId, call.id)),
  ];
}
