import type { ModelUsage, SideUsage } from '../../model/model.js';
import { costOf, type PriceConfig } from '../../model/prices.js';
import type { NewEvent } from '../../session/events.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import type { ModelConfig } from '../../wire/agents.js';
import type { Run } from '../run.js';

/** The record of a request beside the conversation. Its cost is logged, so a later change of price does not alter it. */
export function chargeFor(
  run: Run,
  prices: PriceConfig,
  side: SideUsage,
  speed?: ModelConfig['speed'],
): NewEvent {
  const { inference_geo } = run.agent.model;
  return {
    type: 'model.usage',
    ...side,
    cost: costOf(prices, { id: side.model, speed, inference_geo }, side.usage),
  };
}

/** Logs what a request had used when it failed or was interrupted, and gives that. */
export function chargeUnfinished(run: Run, prices: PriceConfig, thread: ThreadDraft): ModelUsage | undefined {
  const side = run.unfinished?.();
  run.unfinished = undefined;
  const { id, speed } = run.agent.model;
  if (side) thread.append(chargeFor(run, prices, side, side.model === id ? speed : undefined));
  return side?.usage;
}
