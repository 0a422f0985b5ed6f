// From the skills that agents name to the versions that a session keeps for good.

import type { Sql } from '../../store/database.js';
import { invalid, quote } from '../../wire/errors.js';
import { everyMemberOf } from '../../wire/multiagent.js';
import type { SessionAgent, ThreadAgent } from '../../wire/sessions.js';
import { teamOf } from '../../wire/sessions.js';
import { MAX_SKILLS, type PinnedSkill, type SkillReference, type StoredVersion } from '../../wire/skills.js';
import { settingsOf } from '../../wire/tools.js';
import { findSkill, findVersion, howToRegister, sourceOf } from './rows.js';

/** Refuses a list that names what is not there. `field` is where the client gave it. */
export async function resolveSkills(
  sql: Sql,
  workspaceId: string,
  references: SkillReference[],
  field: string,
): Promise<StoredVersion[]> {
  const resolved: StoredVersion[] = [];
  for (const [index, { type, skill_id, version }] of references.entries()) {
    const refusal = (message: string) => invalid(`${field}.${index}: ${message}`);
    const skill = await findSkill(sql, workspaceId, skill_id);
    if (type === 'anthropic' && sourceOf(skill_id) !== type)
      throw refusal(`Anthropic has no skill ${quote(skill_id)}. One of your own has the type "custom".`);
    if (sourceOf(skill_id) !== type) throw refusal(`The skill ${skill_id} has the type "anthropic".`);
    if (!skill) {
      const message = type === 'custom' ? `No skill has the id ${quote(skill_id)}.` : howToRegister(skill_id);
      throw refusal(message).because('skill missing');
    }
    const found = await findVersion(sql, skill, version);
    if (!found)
      throw refusal(`The skill ${skill_id} has no version ${quote(version)}.`).because('skill missing');
    if (resolved.some((earlier) => earlier.version.skill_id === skill_id))
      throw refusal(`The skill ${skill_id} is listed twice.`);
    resolved.push(found);
  }
  return resolved;
}

/** The agent with the id of a version in place of each `latest`, its roster's too; and those versions. */
export async function pinSkills(
  sql: Sql,
  workspaceId: string,
  given: SessionAgent,
): Promise<{ agent: SessionAgent; skills: PinnedSkill[] }> {
  const agent = structuredClone(checkCanRead(given));
  const used: StoredVersion[] = [];
  for (const member of teamOf(agent)) {
    const field = member === agent ? 'agent.skills' : `agent.multiagent: ${member.id}: skills`;
    const resolved = await resolveSkills(sql, workspaceId, member.skills, field);
    member.skills = resolved.map(referenceTo);
    used.push(...resolved);
  }
  return { agent: withOwnEntry(agent), skills: assignFolders(used) };
}

/** A roster's entry for the agent itself has the agent's skills. */
function withOwnEntry(agent: SessionAgent): SessionAgent {
  for (const member of everyMemberOf<ThreadAgent>(agent.multiagent))
    if (member.id === agent.id) member.skills = agent.skills;
  return agent;
}

export function referenceTo({ version: { id, skill_id } }: StoredVersion): SkillReference {
  return { type: sourceOf(skill_id), skill_id, version: id };
}

/** Each version once. No name has a dot, so the second of a name can be `name.2`. */
export function assignFolders(used: StoredVersion[]): PinnedSkill[] {
  const distinct = [...new Map(used.map((each) => [each.version.id, each])).values()];
  checkCount(distinct.length);
  const counts = new Map<string, number>();
  return distinct.map((each) => {
    const { name } = each.version;
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return { ...each, folder: count === 1 ? name : `${name}.${count}` };
  });
}

export function checkCount(count: number): void {
  if (count > MAX_SKILLS)
    throw invalid(`agent: A session may have at most ${MAX_SKILLS} skills, its roster's included.`);
}

export function canRead({ tools }: Pick<SessionAgent, 'tools'>): boolean {
  return tools.some((tool) => tool.type === 'agent_toolset_20260401' && settingsOf(tool, 'read').enabled);
}

export function checkCanRead(agent: SessionAgent): SessionAgent {
  if (agent.skills.length === 0 || canRead(agent)) return agent;
  throw invalid(
    'agent.tools: Skills are opened with the read tool. Enable it in the agent toolset, or clear skills.',
  );
}

/** The SDK's worker keeps one skill of each name, and would hand an agent another's. */
export function checkOneOfEachName(skills: PinnedSkill[]): void {
  const twin = skills.find(({ folder, version }) => folder !== version.name);
  if (!twin) return;
  throw invalid(
    `agent: Two skills, or two versions of one, are named ${quote(twin.version.name)}. A self-hosted environment can hold only one.`,
  );
}
