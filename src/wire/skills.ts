import type { BetaSkill } from '@anthropic-ai/sdk/resources/beta/skills/skills';
import type { BetaSkillVersion } from '@anthropic-ai/sdk/resources/beta/skills/versions';
import * as z from 'zod';
import { pageParams } from './paging.js';
import { list, text } from './parse.js';

export type Skill = BetaSkill;
export type SkillVersion = BetaSkillVersion;

export interface StoredVersion {
  version: SkillVersion;
  /** A tar of its files. */
  contentId: string;
}

/** A version as a session has it. */
export interface PinnedSkill extends StoredVersion {
  /** Its name, unless an earlier skill of the session has that. */
  folder: string;
}

export const LATEST = 'latest';
export const MAX_SKILLS = 500;
export const MAX_DESCRIPTION = 1024;
export const ANTHROPIC_SKILLS = ['xlsx', 'docx', 'pptx', 'pdf'];

export const frontMatter = z.object({
  name: text(1, 64)
    .regex(/^[a-z0-9-]*$/, 'Must have only lowercase letters, digits and hyphens')
    .refine((name) => !/anthropic|claude/.test(name), 'Must not contain "anthropic" or "claude"'),
  description: z
    .string()
    .trim()
    .pipe(text(1, MAX_DESCRIPTION))
    .refine((description) => !/<\/?[a-z][^<>]*>/i.test(description), 'Must have no XML tags'),
});

const displayName = text(0, 255)
  .regex(/^[^\p{Cc}\p{Zl}\p{Zp}]*$/u, 'Must be one line')
  .optional();

/** Older SDKs call it `display_title`. */
export const skillCreate = z.strictObject({ display_name: displayName, display_title: displayName });

export const skillVersionCreate = z.strictObject({});

const reference = z.strictObject({
  type: z.enum(['custom', 'anthropic']),
  skill_id: text(1, 128),
  version: text(1, 128)
    .nullish()
    .transform((version) => version ?? LATEST),
});

export const skillsParams = list(reference, 0, MAX_SKILLS);

export const skillListQuery = z.strictObject({
  ...pageParams(20, 100),
  source: z.enum(['custom', 'anthropic', '']).optional(),
});

export const skillVersionListQuery = z.strictObject(pageParams(20, 1000));

export type FrontMatter = z.output<typeof frontMatter>;
export type SkillCreate = Omit<z.output<typeof skillCreate>, 'display_title'>;
export type SkillReference = z.output<typeof reference>;
export type SkillListQuery = z.output<typeof skillListQuery>;
