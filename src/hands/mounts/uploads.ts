// A session's file resources, as mounts.

import type { Recipe } from '../../session/held-hand.js';
import type { Contents } from '../../store/contents.js';
import type { Database, Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import type { MountedFile } from '../../wire/file-resources.js';
import type { FileResource } from '../../wire/files.js';
import type { MountSource } from './mount.js';

/** A resource, and the session's copy of the file that it names. */
export interface MountedUpload {
  resource: MountedFile;
  file: FileResource;
  contentId: string;
  /** Set if the workspace's list of files is to leave it out. */
  isUnlisted?: boolean;
}

/** Leaves out a resource whose copy has been deleted. */
export async function uploadsOf(sql: Sql, { files = [] }: Recipe): Promise<MountedUpload[]> {
  if (files.length === 0) return [];
  const ids = files.map(({ file_id }) => file_id);
  const rows = await sql
    .selectFrom('files')
    .select(['id', 'body', 'content_id'])
    .where('id', 'in', ids)
    .execute();
  const byId = new Map(rows.map((row) => [row.id, row]));
  return files.flatMap((resource) => {
    const row = byId.get(resource.file_id);
    return row?.content_id
      ? [{ resource, file: fromJson<FileResource>(row.body), contentId: row.content_id }]
      : [];
  });
}

export function uploadMounts(database: Database, contents: Contents): MountSource {
  return async ({ recipe }) =>
    (await uploadsOf(database.read, recipe)).map(({ resource, contentId }) => ({
      path: resource.mount_path,
      form: 'file',
      contentId,
      read: () => contents.read(contentId),
    }));
}
