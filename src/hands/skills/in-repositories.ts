// The skills that a sandbox's repositories bring. They are read inside it, and trusted no more than a tool's output.

import * as z from 'zod';
import { frontMatterOf, MAX_FRONT_MATTER_BYTES, SKILL_FILE } from '../../catalog/skills/front-matter.js';
import { shellQuote } from '../../runner/quoting.js';
import type { Repository } from '../../wire/resources.js';
import { MAX_DESCRIPTION } from '../../wire/skills.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { runCommand } from '../setup/commands.js';
import { type AnnouncedSkill, repositorySkillsNote } from './announcement.js';

const MAX_FOUND = 100;
const READ_MS = 30_000;

const described = z.object({ description: z.string().trim().min(1) });

/** What to tell the model of them, if there are any. */
export async function skillsIn(
  runner: RunnerClient,
  repositories: Repository[],
  signal: AbortSignal,
): Promise<string | undefined> {
  if (repositories.length === 0) return undefined;
  // In base64, this much comes through a tool's result whole.
  const startOf = async (command: string): Promise<Buffer> => {
    const bounded = `{ ${command}; } 2>/dev/null | head -c ${MAX_FRONT_MATTER_BYTES} | base64`;
    const { text, isError } = await runCommand(runner, bounded, { timeoutMs: READ_MS, signal });
    return Buffer.from(isError ? '' : text, 'base64');
  };
  const patterns = repositories.map(
    ({ mount_path }) => `${shellQuote(mount_path)}/.claude/skills/*/${SKILL_FILE}`,
  );
  const listed = await startOf(
    `for file in ${patterns.join(' ')}; do [ -f "$file" ] && printf '%s\\0' "$file"; done`,
  );

  const found: AnnouncedSkill[] = [];
  for (const path of listed.toString().split('\0').slice(0, -1).slice(0, MAX_FOUND)) {
    const start = await startOf(`cat -- ${shellQuote(path)}`);
    // One that cannot be parsed is still worth its name: the model can read it.
    const { data } = described.safeParse(await frontMatterOf(start).catch(() => {}));
    const description = data?.description.slice(0, MAX_DESCRIPTION).toWellFormed();
    found.push({ name: path.split('/').at(-2) ?? '', description, path });
  }
  return found.length > 0 ? repositorySkillsNote(found) : undefined;
}
