// Finding skills and their versions. A workspace sees its own, and those that the operator gave Anthropic's ids.

import type { Sql } from '../../store/database.js';
import { fromJson, type SkillRow } from '../../store/schema.js';
import { isId } from '../../wire/ids.js';
import {
  ANTHROPIC_SKILLS,
  LATEST,
  type Skill,
  type SkillVersion,
  type StoredVersion,
} from '../../wire/skills.js';
import { toTimestamp } from '../../wire/time.js';

export function sourceOf(id: string): SkillRow['source'] {
  return ANTHROPIC_SKILLS.includes(id) ? 'anthropic' : 'custom';
}

export function selectSkill(sql: Sql, workspaceId: string, id: string) {
  const rows = sql.selectFrom('skills').select('body');
  if (sourceOf(id) === 'anthropic') return rows.where('id', '=', id);
  return rows.where('id', '=', isId(id) ? id : '').where('workspace_id', '=', workspaceId);
}

export async function findSkill(sql: Sql, workspaceId: string, id: string): Promise<Skill | undefined> {
  const row = await selectSkill(sql, workspaceId, id).executeTakeFirst();
  return row && fromJson<Skill>(row.body);
}

export function selectVersions(sql: Sql, { id }: Skill) {
  return sql.selectFrom('skill_versions').selectAll().where('skill_id', '=', id);
}

export async function findVersion(
  sql: Sql,
  skill: Skill,
  wanted: string,
): Promise<StoredVersion | undefined> {
  const id = wanted === LATEST ? skill.latest_version_id : wanted;
  const versions = selectVersions(sql, skill);
  // Older SDKs name a version by the microsecond of its making.
  const named = /^\d{16}$/.test(id)
    ? versions.where('created_at', '=', toTimestamp(Number(id)))
    : versions.where('id', '=', isId(id) ? id : '');
  const row = await named.executeTakeFirst();
  return row && storedVersionOf(row);
}

export function storedVersionOf(row: { body: string; content_id: string }): StoredVersion {
  return { version: fromJson<SkillVersion>(row.body), contentId: row.content_id };
}

export function howToRegister(id: string): string {
  return (
    `Anthropic's skill ${id} does not come with Cuttle. Its operator can register one under that id, with an admin key of ` +
    `the default workspace: client.beta.skills.versions.create('${id}', { files }). See docs/reference/tools/skills.md.`
  );
}
