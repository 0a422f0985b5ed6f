import { type MountedUpload, uploadsOf } from '../../hands/mounts/uploads.js';
import type { HeldHand, Recipe } from '../../session/held-hand.js';
import type { Sql } from '../../store/database.js';
import { newFile } from '../../store/file-rows.js';
import { fromJson } from '../../store/schema.js';
import { resourceFor } from '../sessions/uploads.js';

/** A fork's own copies of the files that a hand mounts now. One that has been removed is erased, so no point has it. */
export async function copyUploads(sql: Sql, { id, recipe }: HeldHand): Promise<MountedUpload[]> {
  const current = await sql.selectFrom('hands').select('recipe').where('id', '=', id).executeTakeFirst();
  const originals = await uploadsOf(sql, current ? fromJson<Recipe>(current.recipe) : recipe);
  return originals.map(({ resource, file, contentId }) => {
    const copy = newFile(file);
    return { resource: resourceFor(copy, resource.mount_path), file: copy, contentId };
  });
}
