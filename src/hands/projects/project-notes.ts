// What a sandbox's projects say to a model. It is read inside the sandbox, as the agent, and trusted no more than a tool's output.

import { isDeepStrictEqual } from 'node:util';
import { MAX_FRONT_MATTER_BYTES } from '../../catalog/skills/front-matter.js';
import type { Project } from '../../runner/protocol.js';
import type { Repository } from '../../wire/resources.js';
import type { ProjectNotes } from '../hand.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { runCommand } from '../setup/commands.js';
import { skillsIn } from '../skills/in-repositories.js';
import { instructionsIn } from './instruction-files.js';

const READ_MS = 30_000;

export interface KnownProjects {
  projects: Project[];
  notes: ProjectNotes;
  /** Set if a project may have come or changed since. */
  isStale?: boolean;
  /** Names the state of the files that were looked at, if nothing could change them meanwhile. */
  asOf?: string;
}

/** Reads nothing unless the projects differ from those that were `known`. */
export async function readProjects(
  runner: RunnerClient,
  repositories: Repository[],
  known: KnownProjects | undefined,
  signal: AbortSignal,
): Promise<KnownProjects> {
  const projects = await runner.projects(repositories.map(({ mount_path }) => mount_path));
  if (projects.length === 0) return { projects, notes: {} };
  if (known && isDeepStrictEqual(known.projects, projects)) return { projects, notes: known.notes };
  // In base64, this much comes through a tool's result whole.
  const startOf = async (command: string): Promise<Buffer> => {
    const bounded = `{ ${command}; } 2>/dev/null | head -c ${MAX_FRONT_MATTER_BYTES} | base64`;
    const { text, isError } = await runCommand(runner, bounded, { timeoutMs: READ_MS, signal });
    return Buffer.from(isError ? '' : text, 'base64');
  };
  const folders = projects.map(({ folder }) => folder);
  const notes = {
    instructions: await instructionsIn(folders, startOf),
    skills: await skillsIn(folders, startOf),
  };
  return { projects, notes };
}
