// What a change to a session adds to the sums of usage.

import type { UsageLabels } from '../../base/usage-metrics.js';
import type { ModelUsage } from '../../model/model.js';
import type { Sql } from '../../store/database.js';
import type { UsageCounts } from '../../store/schema.js';
import { addCharge, type Charge, countsOf, type UsageAccount } from '../../store/usage-rows.js';
import { MICROCENTS } from '../../wire/spend-limits.js';
import { totalTokens } from '../../wire/tokens.js';
import type { Draft } from '../rules/draft.js';
import type { SessionHead } from '../session.js';
import { costOfTime, PER_SEARCH } from '../state/budget.js';
import { threadOf } from '../state/state.js';
import { agentOf } from '../state/thread-agents.js';

export function accountOf({
  workspaceId,
  definition: { agent, payer, deploymentId },
}: SessionHead): UsageAccount {
  return { workspaceId, agent, deploymentId, ...payer };
}

export function labelsOf({ agent, actor, deploymentId }: UsageAccount, model: string): UsageLabels {
  return { model, agent: agent?.id, actor: actor?.id, deployment: deploymentId };
}

/** `cents` is the cost of the tokens, and is unset for a model with no price. */
export function requestCounts(usage: ModelUsage, cents: number | undefined, searches = 0): UsageCounts {
  const { input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens } = usage;
  return {
    input_tokens,
    output_tokens,
    cache_read_input_tokens,
    cache_creation_input_tokens,
    web_search_requests: searches,
    unpriced_tokens: cents === undefined ? totalTokens(usage) : 0,
    microcents: Math.round(((cents ?? 0) + searches * PER_SEARCH) * MICROCENTS),
  };
}

/** Call it within the write of a change, but not of the one that creates a session: what a fork or an import brings is paid for. */
export async function saveCharges(sql: Sql, draft: Draft, limits: { id: string }[]): Promise<Charge[]> {
  const charges = summed([...requestsIn(draft), ...runningTimeIn(draft)]);
  for (const charge of charges) await addCharge(sql, accountOf(draft.head), charge, limits);
  return charges;
}

/** One for each day and model, since each is a write. */
function summed(charges: Charge[]): Charge[] {
  const sums: Charge[] = [];
  for (const { day, model, counts } of charges) {
    const sum = sums.find((each) => each.day === day && each.model === model);
    if (sum) sum.counts = countsOf((name) => sum.counts[name] + counts[name]);
    else sums.push({ day, model, counts });
  }
  return sums;
}

function requestsIn({ base, appended }: Draft): Charge[] {
  return appended.flatMap((event) => {
    if (event.type !== 'model.response' && event.type !== 'model.usage') return [];
    const { processed_at, thread_id, cost } = event;
    const day = processed_at.slice(0, 10);
    if (event.type === 'model.usage')
      return { day, model: event.model, counts: requestCounts(event.usage, cost, event.searches) };
    // The response has the provider's name for the model, which may not be the one that is priced.
    const model = threadOf(base.state, thread_id).fallback?.model ?? agentOf(base, thread_id).model.id;
    return { day, model, counts: requestCounts(event.response.usage, cost) };
  });
}

/** It is charged when the session stops running. Only totals are rounded, so no error adds up. */
function runningTimeIn({ base, state, definition }: Draft): Charge[] {
  const priced = (seconds: number): number => Math.round(costOfTime(seconds) * MICROCENTS);
  const microcents = priced(state.activeSeconds) - priced(base.state.activeSeconds);
  if (microcents <= 0) return [];
  const counts = { ...countsOf(() => 0), microcents };
  return [{ day: state.updatedAt.slice(0, 10), model: definition.agent.model.id, counts }];
}
