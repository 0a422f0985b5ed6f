// What a session, or one of its threads, has used. Part of the fold.

import type { ModelUsage } from '../../model/model.js';
import { secondsBetween, type Timestamp } from '../../wire/time.js';
import type { LoggedEvent } from '../events.js';

export interface TokenCounts {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite5m: number;
  cacheWrite1h: number;
}

export interface UsageTotals {
  /** Since when it has been running, and the seconds for which it was before that. */
  activeSince: Timestamp | null;
  activeSeconds: number;
  tokens: TokenCounts;
  searches: number;
  /** On tokens, in US cents; and whether some that had no price are missing from that. */
  spent: number;
  unpriced: boolean;
}

export const NOTHING_USED: UsageTotals = {
  activeSince: null,
  activeSeconds: 0,
  tokens: { input: 0, output: 0, cacheRead: 0, cacheWrite5m: 0, cacheWrite1h: 0 },
  searches: 0,
  spent: 0,
  unpriced: false,
};

export function chargedFor(used: UsageTotals, event: LoggedEvent): Partial<UsageTotals> | undefined {
  if (event.type !== 'model.response' && event.type !== 'model.usage') return undefined;
  const { usage, searches = 0 }: { usage: ModelUsage; searches?: number } =
    event.type === 'model.usage' ? event : event.response;
  const { tokens } = used;
  const forAnHour = usage.cache_creation?.ephemeral_1h_input_tokens ?? 0;
  return {
    tokens: {
      input: tokens.input + usage.input_tokens,
      output: tokens.output + usage.output_tokens,
      cacheRead: tokens.cacheRead + usage.cache_read_input_tokens,
      cacheWrite5m: tokens.cacheWrite5m + usage.cache_creation_input_tokens - forAnHour,
      cacheWrite1h: tokens.cacheWrite1h + forAnHour,
    },
    searches: used.searches + searches,
    spent: used.spent + (event.cost ?? 0),
    unpriced: used.unpriced || event.cost === undefined,
  };
}

export function timed(
  used: UsageTotals,
  isRunning: boolean,
  at: Timestamp,
): Pick<UsageTotals, 'activeSince' | 'activeSeconds'> {
  return isRunning
    ? { activeSince: used.activeSince ?? at, activeSeconds: used.activeSeconds }
    : { activeSince: null, activeSeconds: activeSeconds(used, at) };
}

export function activeSeconds(used: UsageTotals, at: Timestamp): number {
  const current = used.activeSince === null ? 0 : Math.max(secondsBetween(used.activeSince, at), 0);
  return used.activeSeconds + current;
}
