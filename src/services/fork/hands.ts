import { type MountedUpload, uploadsOf } from '../../hands/mounts/uploads.js';
import { type HeldHand, type Recipe, traitsOf } from '../../session/held-hand.js';
import type { SessionHead } from '../../session/session.js';
import type { Sql } from '../../store/database.js';
import { newFile } from '../../store/file-rows.js';
import { fromJson } from '../../store/schema.js';
import { invalid, quote } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { type Holder, mcpHostsOf } from '../sessions/definition.js';
import { resourceFor } from '../sessions/uploads.js';

/** A fork's own copy of a hand. Its repositories have new ids, since a token is sealed to its id. */
export function copyOfHand(
  { name, recipe }: HeldHand,
  { agent, skills, vaultIds, privacy }: Holder,
  isTrial: boolean,
): HeldHand {
  const resources = recipe.resources.map((resource) => ({ ...resource, id: newId('sesrsc') }));
  const own = {
    resources,
    skills,
    privacy,
    mcpHosts: mcpHostsOf(agent),
    vaultIds: isTrial ? vaultIds : recipe.vaultIds,
  };
  return { name, id: newId('hand'), recipe: { ...recipe, ...own } };
}

export function refuseFilesOnWorkers({ definition, state }: SessionHead): void {
  const wasUsed = ({ name, borrowed }: HeldHand): boolean =>
    borrowed ||
    state.closed.hands.includes(name) ||
    Object.values(state.threads).some(({ hands }) => Object.hasOwn(hands, name));
  const remote = definition.hands.find((hand) => !traitsOf(hand.recipe).serverKeepsFiles && wasUsed(hand));
  if (!remote) return;
  throw invalid(
    `event_id: The files of the hand ${quote(remote.name)} are not kept by this server, as it is self-hosted, so they cannot be copied. Fork before its first call`,
    'files_on_worker',
  );
}

/** A fork's own copies of the files that a hand mounts now. One that has been removed is erased, so no point has it. */
export async function copyUploads(sql: Sql, { id, recipe }: HeldHand): Promise<MountedUpload[]> {
  const current = await sql.selectFrom('hands').select('recipe').where('id', '=', id).executeTakeFirst();
  const originals = await uploadsOf(sql, current ? fromJson<Recipe>(current.recipe) : recipe);
  return originals.map(({ resource, file, contentId }) => {
    const copy = newFile(file);
    return { resource: resourceFor(copy, resource.mount_path), file: copy, contentId };
  });
}
