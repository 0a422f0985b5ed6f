import type * as Sdk from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import * as z from 'zod';
import { list, shorthand, text } from './parse.js';

export type Multiagent = Sdk.BetaManagedAgentsMultiagent;
export type SessionMultiagent = Sdk.BetaManagedAgentsSessionMultiagent;

/** The name of every advisor's thread. No agent of a roster can have it. */
export const ADVISOR_NAME = 'anthropic.advisor';
const MAX_ROSTER = 20;

const model = text(1, 256).regex(/^\S+$/, 'Must have no spaces');
const disabled = z.strictObject({ type: z.literal('disabled') });

const members = [
  z.strictObject({ type: z.literal('agent'), id: z.string(), version: z.int32().min(1).nullish() }),
  z.strictObject({ type: z.literal('self') }),
] as const;
const byId = (id: string): unknown => ({ type: 'agent', id });
const member = shorthand(byId, z.discriminatedUnion('type', members));
const entry = shorthand(
  byId,
  z.discriminatedUnion('type', [...members, z.strictObject({ type: z.literal('advisor'), model })]),
);

const agentSwitch = z.discriminatedUnion('type', [
  disabled,
  z.strictObject({
    type: z.literal('enabled'),
    inline_agents: z.strictObject({ type: z.enum(['enabled', 'disabled']) }).nullish(),
    predefined_agents: list(member, 0, MAX_ROSTER).nullish(),
  }),
]);

export const multiagentParams = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('coordinator'), agents: list(entry, 1, MAX_ROSTER) }),
  z.strictObject({
    type: z.literal('multiagent_20261001'),
    advisor: z
      .discriminatedUnion('type', [disabled, z.strictObject({ type: z.literal('enabled'), model })])
      .nullish(),
    subagents: agentSwitch.nullish(),
    workflows: agentSwitch.nullish(),
  }),
]);

export type MultiagentParams = z.output<typeof multiagentParams>;
export type MemberParams = z.output<typeof member>;

/** `subagents` or `workflows`. */
export type AgentSwitch<Member> =
  | {
      type: 'enabled';
      inline_agents: { type: 'enabled' } | { type: 'disabled' };
      predefined_agents: Member[];
    }
  | { type: 'disabled' };

/** Either kind of configuration, as a stored agent or a session has it. */
type Configured<Member> =
  | { type: 'coordinator'; agents: (Member | { type: 'advisor'; model: string })[] }
  | {
      type: 'multiagent_20261001';
      advisor: { type: 'enabled'; model: string } | { type: 'disabled' };
      subagents: AgentSwitch<Member>;
      workflows: AgentSwitch<Member>;
    };

export interface Roster<Member> {
  members: Member[];
  /** Whether it can define agents of its own. */
  inline: boolean;
  /** The advisor's model. */
  advisor?: string;
}

export function rosterOf<Member extends { type: 'agent' }>(
  multiagent: Configured<Member> | null,
): Roster<Member> {
  if (!multiagent) return { members: [], inline: false };
  if (multiagent.type === 'coordinator') {
    const roster: Roster<Member> = { members: [], inline: false };
    for (const each of multiagent.agents) {
      if (each.type === 'advisor') roster.advisor = each.model;
      else roster.members.push(each);
    }
    return roster;
  }
  const { advisor, subagents } = multiagent;
  return { ...rosterIn(subagents), advisor: advisor.type === 'enabled' ? advisor.model : undefined };
}

/** The agents that a workflow's script may start. */
export function workflowRosterOf<Member extends { type: 'agent' }>(
  multiagent: Configured<Member> | null,
): Roster<Member> {
  return rosterIn(multiagent?.type === 'multiagent_20261001' ? multiagent.workflows : { type: 'disabled' });
}

/** Those of both lists, so an agent may come twice. */
export function everyMemberOf<Member extends { type: 'agent' }>(
  multiagent: Configured<Member> | null,
): Member[] {
  return [...rosterOf(multiagent).members, ...workflowRosterOf(multiagent).members];
}

/** With each member of a switch that is on replaced. */
export function mapSwitch<Member, Changed>(
  given: AgentSwitch<Member>,
  change: (member: Member) => Changed,
): AgentSwitch<Changed> {
  return given.type === 'enabled'
    ? { ...given, predefined_agents: given.predefined_agents.map(change) }
    : given;
}

function rosterIn<Member>(given: AgentSwitch<Member>): Roster<Member> {
  return given.type === 'enabled'
    ? { members: given.predefined_agents, inline: given.inline_agents.type === 'enabled' }
    : { members: [], inline: false };
}
