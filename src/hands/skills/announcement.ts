// What a model is told of skills: enough to choose one, and where to read the rest.

import { SKILL_FILE } from '../../catalog/skills/front-matter.js';
import { canRead } from '../../catalog/skills/pins.js';
import { SKILLS_DIR } from '../../runner/protocol.js';
import { traitsOf } from '../../session/held-hand.js';
import type { SessionAgent } from '../../wire/sessions.js';
import type { HandOffer } from '../hand.js';

export interface AnnouncedSkill {
  name: string;
  description?: string;
  /** Why it has no description. */
  problem?: string;
  path: string;
}

const USE = `When a task matches a skill's description, first read its ${SKILL_FILE}, and then follow it. Paths in it are relative to its folder.`;

/** For the system prompt. It comes from the session's definition alone, so it waits for no sandbox. */
export function skillInstructions(agent: SessionAgent, hands: HandOffer[]): string {
  const wanted = new Set(agent.skills.map(({ version }) => version));
  const hand = hands.find(({ borrowed, tools }) => !borrowed && !tools);
  const skills = hand?.recipe.skills?.filter(({ version }) => wanted.has(version.id)) ?? [];
  if (!hand || skills.length === 0 || !canRead(agent)) return '';
  const root = traitsOf(hand.recipe).serverMounts ? SKILLS_DIR : 'skills';
  const listed = skills.map(({ folder, version: { name, description } }) => ({
    name,
    description,
    path: `${root}/${folder}/${SKILL_FILE}`,
  }));
  const where = hands.length > 1 ? ` They are on the hand ${hand.name}.` : '';
  return `# Skills\n${USE}${where}\n${linesOf(listed)}`;
}

/** For the result of a call. */
export function repositorySkillsNote(skills: AnnouncedSkill[]): string {
  return `The project brings these skills. ${USE}\n${linesOf(skills)}`;
}

/** As JSON, so that no description can pass for the next entry, or for our own words. */
function linesOf(skills: AnnouncedSkill[]): string {
  return skills
    .map(({ name, description, problem, path }) => JSON.stringify({ name, description, problem, path }))
    .join('\n');
}
