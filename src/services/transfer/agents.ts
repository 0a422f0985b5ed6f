// From the agents that an archive names to agents of this server.

import * as z from 'zod';
import type { Agents } from '../../catalog/agents.js';
import { type Metadata, metadataParams } from '../../wire/metadata.js';
import { everyMemberOf, mapSwitch, type SessionMultiagent } from '../../wire/multiagent.js';
import type { RosterMember, sessionAgent } from '../../wire/session-agent.js';
import type { AgentSnapshot, SessionAgent, ThreadAgent } from '../../wire/sessions.js';
import { metadataOf, rosterKey, threadAgentOf } from '../../wire/sessions.js';
import type { SkillReference } from '../../wire/skills.js';

export const rosterMetadata = z
  .record(
    z.string().regex(/^agent_\w{1,64}(@\d{1,16})?$/, "Must be an agent's id and version"),
    metadataParams,
  )
  .optional();

type Named = z.output<typeof sessionAgent>;

/** The skills that the agent names, and then its roster. */
export function skillsNamedBy(named: Named): SkillReference[] {
  return [named, ...everyMemberOf(named.multiagent ?? null)].flatMap(({ skills }) => skills ?? []);
}

/** Builds the archive's agents with the skills that those it names have become here. */
export function withSkills(
  agents: Pick<Agents, 'build'>,
  renamed: (skill: SkillReference) => SkillReference,
): Pick<Agents, 'build'> {
  return { build: (params) => agents.build({ ...params, skills: params.skills?.map(renamed) }) };
}

/** Members keep their ids, which are only ever shown. An entry for the agent itself takes the id that `self` has here. */
export function rosterIn(
  agents: Pick<Agents, 'build'>,
  named: Named,
  metadata: z.output<typeof rosterMetadata>,
  self: SessionAgent,
): Pick<AgentSnapshot, 'agent' | 'rosterMetadata'> {
  const checked: Record<string, Metadata> = {};
  const rebuilt = (each: RosterMember): ThreadAgent => {
    if (each.id === named.id) return threadAgentOf(self);
    const built = agents.build({ ...each, metadata: metadata && metadataOf(metadata, each) });
    checked[rosterKey(each)] = built.metadata;
    return threadAgentOf({ ...built, id: each.id, version: each.version });
  };
  return { agent: { ...self, multiagent: mapped(named.multiagent, rebuilt) }, rosterMetadata: checked };
}

function mapped(
  given: Named['multiagent'],
  change: (each: RosterMember) => ThreadAgent,
): SessionMultiagent | null {
  if (!given) return null;
  if (given.type === 'coordinator')
    return { ...given, agents: given.agents.map((each) => (each.type === 'agent' ? change(each) : each)) };
  const { subagents, workflows } = given;
  return { ...given, workflows: mapSwitch(workflows, change), subagents: mapSwitch(subagents, change) };
}
