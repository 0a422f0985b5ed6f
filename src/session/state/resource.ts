import type { BetaManagedAgentsSessionUsageSnapshot } from '@anthropic-ai/sdk/resources/beta/sessions/events';
import { type SessionResource, type ThreadResource, threadAgentOf } from '../../wire/sessions.js';
import { now, secondsBetween, type Timestamp } from '../../wire/time.js';
import type { SessionHead } from '../session.js';
import { listCost, type Spender, threadCost } from './budget.js';
import { roleOf } from './roles.js';
import { threadOf } from './state.js';
import { agentOf } from './thread-agents.js';
import { activeSeconds, type UsageTotals } from './usage.js';
import { workflowIdOf } from './workflow-state.js';

type Head = Pick<SessionHead, 'id' | 'createdAt' | 'definition' | 'state'>;

/** A session as the API shows it. */
export function toResource(head: Head): SessionResource {
  const { id, createdAt, definition, state } = head;
  const at = state.status === 'terminated' ? state.statusSince : now();
  const [{ recipe }] = definition.hands;
  const shown = Object.values(state.threads).filter((thread) => roleOf(thread).isShown);
  const threadSeconds = shown.reduce(
    (total, thread) => total + activeSeconds(thread, at),
    state.closed.seconds,
  );
  return {
    type: 'session',
    id,
    status: state.status,
    title: definition.title,
    metadata: definition.metadata,
    agent: definition.agent,
    environment_id: recipe.environmentId,
    resources: [...recipe.resources, ...(recipe.memoryStores ?? []), ...(recipe.files ?? [])],
    vault_ids: definition.vaultIds,
    ...(definition.privacy && { privacy: definition.privacy }),
    ...(definition.trialOf && { trial_of: definition.trialOf }),
    budget: definition.budget,
    async_tools: { type: definition.asyncTools ? 'enabled' : 'disabled' },
    outcome_evaluations: state.outcomes.map((outcome) => ({
      type: 'outcome_evaluation',
      outcome_id: outcome.id,
      description: outcome.description,
      iteration: outcome.iteration,
      result: outcome.result,
      explanation: outcome.explanation,
      completed_at: outcome.completedAt,
    })),
    deployment_id: definition.deploymentId ?? null,
    usage: usageOf(head, at),
    stats: {
      active_seconds: toMillisecond(threadSeconds),
      duration_seconds: toMillisecond(secondsBetween(createdAt, at)),
    },
    created_at: createdAt,
    updated_at: state.updatedAt,
    archived_at: state.archivedAt,
  };
}

export function toThreadResource(head: Head, id: string): ThreadResource {
  const { definition, state } = head;
  const thread = threadOf(state, id);
  const created_at = thread.openedAt ?? head.createdAt;
  const archived_at = thread.status === 'terminated' ? thread.steppedAt : state.archivedAt;
  const at = archived_at ?? now();
  const usage = { ...countsOf(thread, at), list_cost: threadCost(thread, definition) };
  const duration_seconds = toMillisecond(secondsBetween(created_at, at));
  return {
    type: 'session_thread',
    id,
    session_id: head.id,
    parent_thread_id: thread.origin ? definition.primaryThreadId : null,
    workflow_run_id: workflowIdOf(thread) ?? null,
    agent: shownAgent(head, id),
    status: archived_at === null ? thread.status : 'terminated',
    stats: thread.steppedAt
      ? { active_seconds: usage.active_seconds, duration_seconds, startup_seconds: 0 }
      : null,
    usage: thread.steppedAt ? usage : null,
    created_at,
    updated_at: archived_at ?? thread.steppedAt ?? created_at,
    archived_at,
  };
}

function shownAgent(head: Head, threadId: string): ThreadResource['agent'] {
  const { origin } = threadOf(head.state, threadId);
  if (origin?.role === 'advisor') return { type: 'advisor', model: origin.model };
  const agent = threadAgentOf(agentOf(head, threadId));
  const { id, version, ...definition } = agent;
  const isInline = origin?.role === 'inline' || (origin?.role === 'workflow' && origin.member === undefined);
  return isInline ? { ...definition, type: 'inline' } : agent;
}

export function usageOf(account: Spender, at: Timestamp): BetaManagedAgentsSessionUsageSnapshot {
  return { ...countsOf(account.state, at), list_cost: listCost(account, at) };
}

function countsOf(
  used: UsageTotals,
  at: Timestamp,
): Omit<BetaManagedAgentsSessionUsageSnapshot, 'list_cost'> {
  const { input, output, cacheRead, cacheWrite5m, cacheWrite1h } = used.tokens;
  return {
    input_tokens: input,
    output_tokens: output,
    cache_read_input_tokens: cacheRead,
    cache_creation: { ephemeral_5m_input_tokens: cacheWrite5m, ephemeral_1h_input_tokens: cacheWrite1h },
    server_tool_use: { web_search_requests: used.searches, web_fetch_requests: 0 },
    active_seconds: toMillisecond(activeSeconds(used, at)),
  };
}

function toMillisecond(seconds: number): number {
  return Math.round(seconds * 1000) / 1000;
}
