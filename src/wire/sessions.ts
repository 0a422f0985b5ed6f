import type { BetaManagedAgentsSessionThreadAgent } from '@anthropic-ai/sdk/resources/beta/agents/agents';
import type * as Sdk from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import type { BetaManagedAgentsSessionThread } from '@anthropic-ai/sdk/resources/beta/sessions/threads/threads';
import * as z from 'zod';
import { modelParams, overridable, version } from './agents.js';
import { gitAuthor } from './environments.js';
import { type deploymentEvents, initialEvents } from './events.js';
import { isId } from './ids.js';
import { type Metadata, metadataParams, metadataPatch } from './metadata.js';
import { everyMemberOf } from './multiagent.js';
import { flag, integer, order, pageParams, repeated, timeBounds } from './paging.js';
import { list, shorthand, text } from './parse.js';
import type { Privacy } from './privacy.js';
import { resourcesParams } from './resources.js';

/** Cuttle adds `privacy` to a session that holds a private vault, and `trial_of` to one that an eval or a saved case made. */
export type SessionResource = Sdk.BetaManagedAgentsSession & { privacy?: Privacy; trial_of?: string };
export type SessionAgent = Sdk.BetaManagedAgentsSessionAgent;
export type ThreadResource = BetaManagedAgentsSessionThread;
export type ThreadAgent = BetaManagedAgentsSessionThreadAgent;
export type Budget = Sdk.BetaManagedAgentsBudgetLimit;
export type SessionStatus = SessionResource['status'];

/** An agent as a session has it. The API's snapshot leaves out metadata, which holds each harness's settings. */
export interface AgentSnapshot {
  agent: SessionAgent;
  agentMetadata: Metadata;
  /** That of the other agents of its roster, each under its `rosterKey`. */
  rosterMetadata: Record<string, Metadata>;
}

type Member = Pick<ThreadAgent, 'id' | 'version'>;

/** An agent may be a subagent at one version, and in workflows at another. */
export function rosterKey({ id, version }: Member): string {
  return `${id}@${version}`;
}

/** Stored sessions and archives may have it under the id alone. */
export function metadataOf<Value>(roster: Record<string, Value>, member: Member): Value | undefined {
  return roster[rosterKey(member)] ?? roster[member.id];
}

const pinned = { id: z.string(), version: version.nullish() };

const byId = (id: string): unknown => ({ type: 'agent', id });
const plainAgent = z.strictObject({ type: z.literal('agent'), ...pinned });

export const plainAgentReference = shorthand(byId, plainAgent);

export const harness = text(1, 64).nullish();

const agentReference = shorthand(
  byId,
  z.discriminatedUnion('type', [
    plainAgent,
    z.strictObject({
      type: z.literal('agent_with_overrides'),
      ...pinned,
      model: modelParams.nullish(),
      harness,
      ...overridable,
    }),
  ]),
);

export const budget = z
  .strictObject({
    type: z.literal('limit'),
    max_list_cost: z.strictObject({
      amount: z
        .string()
        .regex(/^[1-9]\d{0,14}$/, 'Must be a positive number of whole cents, such as "2500" for $25'),
      currency: z.literal('USD'),
    }),
  })
  .nullish();

const statuses = repeated(z.enum(['idle', 'running', 'rescheduling', 'terminated']), 100);
const title = text(0, 500).nullish();

export const sessionCreate = z.strictObject({
  agent: agentReference,
  environment_id: z.string(),
  title,
  metadata: metadataParams,
  initial_events: initialEvents.nullish(),
  async_tools: z.strictObject({ type: z.enum(['enabled', 'disabled']) }).nullish(),
  budget,
  resources: resourcesParams.nullish(),
  git_author: gitAuthor.nullish(),
  vault_ids: list(z.string(), 0, 50).nullish(),
});

export const sessionUpdate = z.strictObject({
  title,
  metadata: metadataPatch,
  agent: z.strictObject({ tools: overridable.tools, mcp_servers: overridable.mcp_servers }).nullish(),
  budget,
  vault_ids: z.never('Vaults can be attached only when a session is created').optional(),
});

export const sessionFork = z.strictObject({
  event_id: z.string().nullish(),
  agent: agentReference.nullish(),
  model: modelParams.nullish(),
  harness,
  title,
  budget,
});

/** Why a session needs someone to look at it. */
export const ATTENTIONS = ['approval', 'tool_result', 'failed', 'budget'] as const;
export type Attention = (typeof ATTENTIONS)[number];

export interface AttentionCounts {
  type: 'session_attention';
  counts: Record<Attention, number>;
}

export const sessionListQuery = z.strictObject({
  ...pageParams(20, 1000),
  ...timeBounds,
  order: order.default('desc'),
  include_archived: flag,
  agent_id: z.string().refine(isId, 'Not an id').optional(),
  agent_version: integer.optional(),
  include: z.literal('diagnosis').optional(),
  statuses,
  deployment_id: z.string().refine(isId, 'Not an id').optional(),
  memory_store_id: z.string().refine(isId, 'Not an id').optional(),
  query: z.string().trim().max(500).optional(),
  metadata: repeated(z.string().regex(/.=/s, 'Must be key=value, such as customer=acme'), 16),
  attention: repeated(z.enum(ATTENTIONS), ATTENTIONS.length),
  order_by: z.enum(['created_at', 'updated_at']).default('created_at'),
});

export const threadListQuery = z.strictObject({ ...pageParams(1000, 1000), statuses });

export type ThreadListQuery = z.output<typeof threadListQuery>;
export type AgentReference = z.output<typeof agentReference>;
/** Only a deployment's initial events may hold a system message. */
export type SessionCreate = Omit<z.output<typeof sessionCreate>, 'initial_events'> & {
  initial_events?: z.output<typeof deploymentEvents> | null;
};
export type SessionFork = z.output<typeof sessionFork>;
export type SessionUpdate = z.output<typeof sessionUpdate>;
export type SessionListQuery = z.output<typeof sessionListQuery>;

export function threadAgentOf(agent: Omit<ThreadAgent, 'type'>): ThreadAgent {
  const { id, version, name, description, model, system, tools, mcp_servers, skills, execution_identity } =
    agent;
  return {
    type: 'agent',
    id,
    version,
    name,
    description,
    model,
    system,
    tools,
    mcp_servers,
    skills,
    execution_identity,
  };
}

/** The agent, and the others that it can delegate to. */
export function teamOf(agent: SessionAgent): Omit<ThreadAgent, 'type'>[] {
  return [agent, ...everyMemberOf<ThreadAgent>(agent.multiagent).filter(({ id }) => id !== agent.id)];
}

export function budgetInCents(cents: number): Budget {
  return { type: 'limit', max_list_cost: { amount: String(cents), currency: 'USD' } };
}
