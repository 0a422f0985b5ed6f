// Older SDKs send the beta `skills-2025-10-02`, under which a version is named by the microsecond of its making.

import type { Skills } from '../../catalog/skills/skills.js';
import { ApiError } from '../../wire/errors.js';
import type { Skill, SkillVersion } from '../../wire/skills.js';
import { toMicros } from '../../wire/time.js';

interface Asker {
  workspaceId: string;
  header(name: string): string | undefined;
}

interface DatedSkill extends Omit<Skill, 'source'> {
  source: Skill['source']['type'];
  display_title: string;
  latest_version: string | null;
}

interface DatedVersion extends SkillVersion {
  version: string;
  directory: string;
}

export function wantsDates({ header }: Asker): boolean {
  return (header('anthropic-beta') ?? '').split(',').some((beta) => beta.trim() === 'skills-2025-10-02');
}

export async function skillFor(asker: Asker, skills: Skills, skill: Skill): Promise<Skill | DatedSkill> {
  if (!wantsDates(asker)) return skill;
  const latest = await skills
    .getVersion(asker.workspaceId, skill.id, skill.latest_version_id)
    .catch((error: unknown) => (error instanceof ApiError ? undefined : Promise.reject(error)));
  return {
    ...skill,
    source: skill.source.type,
    display_title: skill.display_name,
    latest_version: latest ? dateOf(latest.version) : null,
  };
}

export function versionFor(asker: Asker, version: SkillVersion): SkillVersion | DatedVersion {
  return wantsDates(asker) ? { ...version, version: dateOf(version), directory: version.name } : version;
}

function dateOf({ created_at }: SkillVersion): string {
  return String(toMicros(created_at));
}
