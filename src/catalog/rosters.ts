// The agents that another may delegate to: pinned when it is saved, and expanded when a session starts.

import { isLessCapable } from '../model/capabilities.js';
import type { Agent } from '../wire/agents.js';
import { ApiError, invalid, quote } from '../wire/errors.js';
import {
  ADVISOR_NAME,
  type AgentSwitch,
  everyMemberOf,
  type MemberParams,
  type Multiagent,
  type MultiagentParams,
  mapSwitch,
  type SessionMultiagent,
} from '../wire/multiagent.js';
import type { SessionAgent, ThreadAgent } from '../wire/sessions.js';
import { threadAgentOf } from '../wire/sessions.js';

interface Reference {
  type: 'agent';
  id: string;
  version: number;
}

export type FindAgent = (id: string, version?: number | null) => Promise<Agent>;

const DISABLED = { type: 'disabled' } as const;

/** The configuration after `params`. An entry for the agent itself follows its own version. */
export async function pinRoster(
  self: Agent,
  params: MultiagentParams | null | undefined,
  find: FindAgent,
): Promise<Multiagent | null> {
  if (params === undefined) return self.multiagent;
  if (params === null) return null;
  const pinAll = async (entries: MemberParams[]): Promise<Reference[]> => {
    const references: Reference[] = [];
    for (const entry of entries) references.push(await pin(self, entry, find));
    if (new Set(references.map(({ id }) => id)).size < references.length)
      throw invalid('multiagent: The roster names an agent twice.');
    return references;
  };
  if (params.type === 'coordinator') {
    const advisors = params.agents.filter((entry) => entry.type === 'advisor');
    if (advisors.length > 1) throw invalid('multiagent: A roster has at most one advisor.');
    const members = await pinAll(params.agents.filter((entry) => entry.type !== 'advisor'));
    return { type: 'coordinator', agents: [...members, ...advisors] };
  }

  const before = self.multiagent?.type === params.type ? self.multiagent : undefined;
  const advisor = (params.advisor === undefined ? before?.advisor : params.advisor) ?? DISABLED;
  const merged = async (name: 'subagents' | 'workflows'): Promise<AgentSwitch<Reference>> => {
    const [given, stored] = [params[name], before?.[name]];
    if (given === undefined && stored) return stored;
    if (given?.type === 'disabled') return DISABLED;
    const kept = given && stored?.type === 'enabled' ? stored : undefined;
    const inline_agents = (given?.inline_agents === undefined
      ? kept?.inline_agents
      : given.inline_agents) ?? {
      type: 'enabled',
    };
    const listed = given?.predefined_agents;
    const predefined_agents =
      listed === undefined ? (kept?.predefined_agents ?? []) : await pinAll(listed ?? []);
    if (inline_agents.type === 'disabled' && predefined_agents.length === 0)
      throw invalid(`multiagent.${name}.predefined_agents: With inline agents disabled, it cannot be empty.`);
    return { type: 'enabled', inline_agents, predefined_agents };
  };
  return {
    type: params.type,
    advisor,
    workflows: await merged('workflows'),
    subagents: await merged('subagents'),
  };
}

async function pin(self: Agent, entry: MemberParams, find: FindAgent): Promise<Reference> {
  if (entry.type === 'self' || entry.id === self.id)
    return { type: 'agent', id: self.id, version: self.version };
  const { id, version, name, archived_at, multiagent } = await find(entry.id, entry.version).catch(
    (error: unknown) => {
      throw error instanceof ApiError ? invalid(`multiagent: ${error.message}`) : error;
    },
  );
  if (archived_at !== null) throw invalid(`multiagent: ${id} is archived.`);
  if (multiagent !== null)
    throw invalid(`multiagent: ${id} has a multiagent of its own, and a roster is one level deep.`);
  if (name === ADVISOR_NAME) throw invalid(`multiagent: The name ${ADVISOR_NAME} is reserved.`);
  return { type: 'agent', id, version };
}

/** The agent at a new version, with any entry for itself at that version too. */
export function atVersion(agent: Agent, version: number): Agent {
  const moved = structuredClone({ ...agent, version });
  for (const member of everyMemberOf<Reference>(moved.multiagent))
    if (member.id === agent.id) member.version = version;
  return moved;
}

/** The saved agents of a roster, other than the agent itself. */
export async function membersOf({ id: self, multiagent }: Agent, find: FindAgent): Promise<Agent[]> {
  const members: Agent[] = [];
  for (const { id, version } of everyMemberOf<Reference>(multiagent))
    if (id !== self) members.push(await find(id, version));
  return members;
}

export function checkRoster(
  { model }: Pick<Agent, 'model'>,
  members: Pick<Agent, 'id' | 'model'>[],
  advisor: string | undefined,
): void {
  const stray = members.find((member) => member.model.inference_geo !== model.inference_geo);
  if (stray)
    throw invalid(
      `multiagent: ${stray.id} has another inference_geo. It must be the same, or unset, throughout.`,
    );
  if (advisor !== undefined && isLessCapable(advisor, model.id))
    throw invalid(
      `multiagent: The advisor ${quote(advisor)} must be at least as capable as ${quote(model.id)}.`,
    );
}

/** With each reference replaced by its agent. `self` is the session's own, overrides applied. */
export function expandRoster(
  multiagent: Multiagent | null,
  self: SessionAgent,
  members: Agent[],
): SessionMultiagent | null {
  const expand = ({ id, version }: Reference): ThreadAgent =>
    threadAgentOf(members.find((each) => each.id === id && each.version === version) ?? self);
  if (multiagent?.type === 'coordinator')
    return {
      ...multiagent,
      agents: multiagent.agents.map((entry) => (entry.type === 'agent' ? expand(entry) : entry)),
    };
  if (!multiagent) return null;
  const { subagents, workflows } = multiagent;
  return { ...multiagent, workflows: mapSwitch(workflows, expand), subagents: mapSwitch(subagents, expand) };
}
