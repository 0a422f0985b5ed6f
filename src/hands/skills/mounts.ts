import { SKILLS_DIR } from '../../runner/protocol.js';
import type { Contents } from '../../store/contents.js';
import type { PinnedSkill } from '../../wire/skills.js';
import type { Mount, MountSource } from '../mounts/mount.js';

export function skillMounts(contents: Contents): MountSource {
  return async ({ recipe: { skills = [] } }) =>
    skills.map((skill) => mountOf(skill, () => contents.read(skill.contentId)));
}

export function mountOf(
  { folder, contentId }: Pick<PinnedSkill, 'folder' | 'contentId'>,
  read: () => AsyncIterable<Buffer>,
): Mount {
  return { path: `${SKILLS_DIR}/${folder}`, form: 'tar', contentId, read };
}
