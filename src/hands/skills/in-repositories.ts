// The skills that a sandbox's repositories bring. They are read inside it, and trusted no more than a tool's output.

import { frontMatterOf } from '../../catalog/skills/front-matter.js';
import { shellQuote } from '../../runner/quoting.js';
import { messageOf } from '../../wire/errors.js';
import { MAX_DESCRIPTION } from '../../wire/skills.js';
import type { StartOfOutput } from '../setup/commands.js';
import { type AnnouncedSkill, repositorySkillsNote } from './announcement.js';

const MAX_FOUND = 100;
const SKILL_FILE_IN_ANY_CASE = '[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]';

/** What to tell the model of them, if there are any. */
export async function skillsIn(folders: string[], startOf: StartOfOutput): Promise<string | undefined> {
  const patterns = folders.map(
    (folder) => `${shellQuote(folder)}/.claude/skills/*/${SKILL_FILE_IN_ANY_CASE}`,
  );
  const listed = await startOf(
    `for file in ${patterns.join(' ')}; do [ -f "$file" ] && printf '%s\\0' "$file"; done`,
  );

  const paths = listed.toString().split('\0').slice(0, -1);
  const found: AnnouncedSkill[] = [];
  for (const path of paths.slice(0, MAX_FOUND)) {
    const start = await startOf(`cat -- ${shellQuote(path)}`);
    found.push({ name: path.split('/').at(-2) ?? '', ...(await described(start)), path });
  }
  if (found.length === 0) return undefined;
  const more =
    paths.length > MAX_FOUND ? '\nThere are more in .claude/skills, which are not listed here.' : '';
  return repositorySkillsNote(found) + more;
}

/** One that cannot be parsed is still worth its name: the model can read it. */
async function described(start: Buffer): Promise<Pick<AnnouncedSkill, 'description' | 'problem'>> {
  try {
    const description = (await frontMatterOf(start)).description?.trim();
    if (!description) return { problem: 'It has no description.' };
    return { description: description.slice(0, MAX_DESCRIPTION).toWellFormed() };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}
