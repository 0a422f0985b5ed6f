// What a session has cost, and what it may cost. All amounts are US cents, and are rounded only to be shown.

import type { Config } from '../../config/config.js';
import { hasPrice, type PriceConfig } from '../../model/prices.js';
import { withFallbacks } from '../../model/provider-config.js';
import type { ModelConfig } from '../../wire/agents.js';
import { type ApiError, invalid, quote } from '../../wire/errors.js';
import { rosterOf } from '../../wire/multiagent.js';
import type { Budget, SessionAgent } from '../../wire/sessions.js';
import { teamOf } from '../../wire/sessions.js';
import { holderOf, money, type SpendLimit } from '../../wire/spend-limits.js';
import type { Timestamp } from '../../wire/time.js';
import { usesJudge } from '../../wire/tools.js';
import type { SessionDefinition, SessionHead } from '../session.js';
import type { SessionState } from './state.js';
import { activeSeconds, type UsageTotals } from './usage.js';

export const PER_SEARCH = 1;
const PER_ACTIVE_HOUR = 8;

export type Pricing = PriceConfig & Pick<Config, 'judge' | 'budgets'>;
export type Spender = Pick<SessionHead, 'definition' | 'state' | 'limit'>;

export function listCost({ definition, state }: Spender, at: Timestamp): Budget['max_list_cost'] | undefined {
  const isKnown = !state.unpriced && (definition.priced || state.spent > 0);
  return isKnown ? money(totalOf(state, at)) : undefined;
}

/** Running time is charged to the session alone. */
export function threadCost(
  thread: UsageTotals,
  { priced }: SessionDefinition,
): Budget['max_list_cost'] | undefined {
  return !thread.unpriced && (priced || thread.spent > 0)
    ? money(thread.spent + thread.searches * PER_SEARCH)
    : undefined;
}

/** Its own, of money or of steps, or a monthly limit. */
export function isAtBudget({ definition: { budget, maxSteps }, state, limit }: Spender): boolean {
  if (limit?.is_reached || (maxSteps !== undefined && (state.steps ?? 0) >= maxSteps)) return true;
  return budget !== null && totalOf(state, state.updatedAt) >= Number(budget.max_list_cost.amount);
}

/** For a new session. One that asks for no budget gets the operator's, and is refused if it could not keep to that. */
export function firstBudget(
  pricing: Pricing,
  agent: SessionAgent,
  asked: Budget | null | undefined,
): Pick<SessionDefinition, 'budget' | 'priced'> {
  if (asked) requirePrices(pricing, agent);
  const unpriced = unpricedModel(pricing, agent);
  const { default_cents } = pricing.budgets;
  if (default_cents === null) return { budget: asked ?? null, priced: unpriced === undefined };
  if (unpriced)
    throw invalid(
      `Every session here has a budget (budgets.default_cents). ${noPriceFor(unpriced)}.`,
      'model_not_budgetable',
    );
  return { budget: asked ?? { type: 'limit', max_list_cost: money(default_cents) }, priced: true };
}

/** The budget after an update, whose other changes `account` already has. */
export function nextBudget(
  pricing: Pricing,
  { definition, state }: Spender,
  asked: Budget | null | undefined,
): Budget | null {
  if (asked && definition.budget === null)
    throw invalid('budget: A session can be given a budget only when it is created', 'budget_create_only');
  const budget = asked === undefined ? definition.budget : asked;
  if (budget) requirePrices(pricing, definition.agent);
  if (asked && isAtBudget({ definition: { ...definition, budget }, state })) {
    const spent = totalOf(state, state.updatedAt).toFixed(2);
    throw invalid(`budget: It must be more than the ${spent} cents that are spent`, 'budget_not_raised');
  }
  return budget;
}

export function unpricedModel(pricing: Pricing, agent: SessionAgent): ModelConfig | undefined {
  const team = teamOf(agent);
  const isJudged = team.some(({ tools }) => usesJudge(tools));
  const { advisor } = rosterOf(agent.multiagent);
  const models: ModelConfig[] = [...team.map(({ model }) => model), ...(advisor ? [{ id: advisor }] : [])];
  // A fallback runs at standard speed.
  const fallbacks = models.flatMap(({ id }) => withFallbacks(pricing.models, id).slice(1));
  const others = [...fallbacks, isJudged ? pricing.judge.model : undefined].flatMap((id) =>
    id ? { id } : [],
  );
  return [...models, ...others].find((model) => !hasPrice(pricing, model));
}

export function noPriceFor({ id, speed }: ModelConfig): string {
  const [mode, fast] = speed === 'fast' ? [' in fast mode', ', fast: 2'] : ['', ''];
  return `This server has no price for ${quote(id)}${mode}, so it cannot keep to a budget. Add one under "prices" in its config file, in dollars a million tokens, such as ${quote(id)}: { input: 1, output: 5${fast} }`;
}

/** The refusal of a model with no price, under a monthly limit. */
export function notLimitable(limit: SpendLimit, model: ModelConfig): ApiError {
  return invalid(
    `There is a monthly limit on ${holderOf(limit)}. ${noPriceFor(model)}.`,
    'model_not_budgetable',
  );
}

export function costOfTime(seconds: number): number {
  return (seconds / 3600) * PER_ACTIVE_HOUR;
}

function requirePrices(pricing: Pricing, agent: SessionAgent): void {
  const model = unpricedModel(pricing, agent);
  if (model) throw invalid(`budget: ${noPriceFor(model)}`, 'model_not_budgetable');
}

function totalOf(state: SessionState, at: Timestamp): number {
  return state.spent + state.searches * PER_SEARCH + costOfTime(activeSeconds(state, at));
}
