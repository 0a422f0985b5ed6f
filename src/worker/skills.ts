import { LRUCache } from 'lru-cache';
import type { Mount, MountSource } from '../hands/mounts/mount.js';
import { mountOf } from '../hands/skills/mounts.js';
import type { LinkToServer } from '../hands/workers/protocol.js';
import { DamagedError } from '../store/damage.js';

/** Fetches a hand's skills over the link. They never change, so the server is asked for the list only once. */
export function skillsFrom(link: () => LinkToServer): MountSource {
  const known = new LRUCache<string, Mount[]>({ max: 1000 });

  async function* read(handId: string, contentId: string): AsyncGenerator<Buffer> {
    for (let index = 0; ; index++) {
      const piece = await link().ask('skillPiece', { handId, contentId, index });
      if ('damaged' in piece) throw new DamagedError('a skill');
      if (piece.base64 === '') return;
      yield Buffer.from(piece.base64, 'base64');
    }
  }

  async function list(handId: string): Promise<Mount[]> {
    const { skills } = await link().ask('skills', { handId });
    const mounts = skills.map((skill) => mountOf(skill, () => read(handId, skill.contentId)));
    known.set(handId, mounts);
    return mounts;
  }

  return async ({ id }) => known.get(id) ?? list(id);
}
