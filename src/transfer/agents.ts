// A session's agent in an archive, with the agents of its roster written out in full.

import * as z from 'zod';
import type { Agents } from '../catalog/agents.js';
import { threadAgentOf } from '../catalog/rosters.js';
import { agentCreate, version } from '../wire/agents.js';
import { type Metadata, metadataParams } from '../wire/metadata.js';
import { rosterOf, type SessionMultiagent } from '../wire/multiagent.js';
import { list, text } from '../wire/parse.js';
import type { SessionAgent, Snapshot, ThreadAgent } from '../wire/sessions.js';
import type { SkillReference } from '../wire/skills.js';
import { toolsParams } from '../wire/tools.js';
import { idOf } from './values.js';

/** Its tools may be of any size, as they could be when an older server made the archive. */
const member = agentCreate
  .omit({ multiagent: true })
  .extend({ type: z.literal('agent'), id: idOf('agent'), version, tools: toolsParams.nullish() });
const model = text(1, 256);
const disabled = z.strictObject({ type: z.literal('disabled') });
const enabled = z.literal('enabled');

const multiagent = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('coordinator'),
    agents: list(
      z.discriminatedUnion('type', [member, z.strictObject({ type: z.literal('advisor'), model })]),
      1,
      20,
    ),
  }),
  z.strictObject({
    type: z.literal('multiagent_20261001'),
    advisor: z.discriminatedUnion('type', [disabled, z.strictObject({ type: enabled, model })]),
    workflows: disabled,
    subagents: z.discriminatedUnion('type', [
      disabled,
      z.strictObject({
        type: enabled,
        inline_agents: z.discriminatedUnion('type', [disabled, z.strictObject({ type: enabled })]),
        predefined_agents: list(member, 0, 20),
      }),
    ]),
  }),
]);

export const sessionAgent = member.extend({ multiagent: multiagent.nullish() });
export const rosterMetadata = z.record(idOf('agent'), metadataParams).optional();

type Named = z.output<typeof sessionAgent>;

/** The skills that the agent names, and then its roster. */
export function skillsNamedBy(named: Named): SkillReference[] {
  return [named, ...rosterOf(named.multiagent ?? null).members].flatMap(({ skills }) => skills ?? []);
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
): Pick<Snapshot, 'agent' | 'rosterMetadata'> {
  const checked: Record<string, Metadata> = {};
  const rebuilt = (each: z.output<typeof member>): ThreadAgent => {
    if (each.id === named.id) return threadAgentOf(self);
    const built = agents.build({ ...each, metadata: metadata?.[each.id] });
    checked[each.id] = built.metadata;
    return threadAgentOf({ ...built, id: each.id, version: each.version });
  };
  return { agent: { ...self, multiagent: mapped(named.multiagent, rebuilt) }, rosterMetadata: checked };
}

function mapped(
  given: Named['multiagent'],
  change: (each: z.output<typeof member>) => ThreadAgent,
): SessionMultiagent | null {
  if (!given) return null;
  if (given.type === 'coordinator')
    return { ...given, agents: given.agents.map((each) => (each.type === 'agent' ? change(each) : each)) };
  const { subagents } = given;
  const predefined_agents = rosterOf(given).members.map(change);
  return {
    ...given,
    subagents: subagents.type === 'enabled' ? { ...subagents, predefined_agents } : subagents,
  };
}
