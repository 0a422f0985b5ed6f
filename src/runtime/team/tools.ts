import { roleOf } from '../../session/state/roles.js';
import { rosterOf } from '../../wire/multiagent.js';
import type { Run } from '../run.js';
import { advisorTool } from './advisor.js';
import { delegationTools } from './delegation.js';
import { reportTool } from './grading.js';
import type { TeamTool } from './team-tool.js';

/** Only the primary thread has a roster. */
export function teamToolsOf({ agent, thread }: Run): TeamTool[] {
  if (roleOf(thread).gives === 'verdict') return [reportTool()];
  const { members, inline, advisor } = rosterOf(agent.multiagent);
  return [
    ...(inline || members.length > 0 ? delegationTools(inline) : []),
    ...(advisor ? [advisorTool(advisor)] : []),
  ];
}
