// How a `cuttle worker` gets the skills of its environment's hands.

import type { Contents } from '../../store/contents.js';
import { unlessDamaged } from '../../store/damage.js';
import type { Database } from '../../store/database.js';
import type { PinnedSkill } from '../../wire/skills.js';
import { findHand } from '../hand-rows.js';
import type { LinkToWorker } from '../workers/protocol.js';
import type { WorkerRef } from '../workers/worker-rows.js';

export function serveSkills(
  link: LinkToWorker,
  { workspaceId, environmentId }: Omit<WorkerRef, 'id'>,
  { database, contents }: { database: Database; contents: Contents },
): void {
  const skillsOf = async (handId: string): Promise<PinnedSkill[]> => {
    const { recipe } = await findHand(database.read, workspaceId, handId);
    if (recipe.environmentId !== environmentId) throw new Error('That hand is of another environment.');
    return recipe.skills ?? [];
  };
  link.handle('skills', async ({ handId }) => ({
    skills: (await skillsOf(handId)).map(({ folder, contentId }) => ({ folder, contentId })),
  }));
  link.handle('skillPiece', async ({ handId, contentId, index }) => {
    if (!(await skillsOf(handId)).some((skill) => skill.contentId === contentId))
      throw new Error('That hand has no such skill.');
    return (await pieceOf(contents.read(contentId), index).catch(unlessDamaged)) ?? { damaged: true };
  });
}

async function pieceOf(pieces: AsyncIterable<Buffer>, index: number): Promise<{ base64: string }> {
  let count = 0;
  for await (const piece of pieces) if (count++ === index) return { base64: piece.toString('base64') };
  return { base64: '' };
}
