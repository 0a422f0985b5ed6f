// What a run needs to know from the logs of its sessions.

import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { costOfTime, PER_SEARCH } from '../../session/state/budget.js';
import { hasWork } from '../../session/state/state.js';
import { activeSeconds } from '../../session/state/usage.js';
import { MICROCENTS } from '../../wire/spend-limits.js';
import { amountsOf } from '../usage/amounts.js';
import { NO_TOTALS, type Reading } from './rows.js';

const EVENTS_AT_ONCE = 1000;

export function firstReading(session_id: string): Reading {
  return { ...NO_TOTALS, session_id, position: 0 };
}

/** Reads only what is new. A fork's state counts nothing of its past. */
export async function readOn(log: SessionLog, head: SessionHead, last: Reading): Promise<Reading> {
  const { state } = head;
  let { steps } = last;
  for (let from = Math.max(last.position, head.tailStart), hasMore = true; hasMore; ) {
    const query = { from, types: ['span.model_request_end'], limit: EVENTS_AT_ONCE };
    const { events, more } = await log.search(head, query);
    steps += events.filter((event) => event.type === 'span.model_request_end' && !event.is_error).length;
    [from, hasMore] = [(events.at(-1)?.position ?? from) + 1, more];
  }
  const seconds = activeSeconds(state, state.updatedAt);
  const { input, output, cacheRead, cacheWrite5m, cacheWrite1h } = state.tokens;
  const usage = amountsOf({
    input_tokens: input,
    output_tokens: output,
    cache_read_input_tokens: cacheRead,
    cache_creation_input_tokens: cacheWrite5m + cacheWrite1h,
    web_search_requests: state.searches,
    unpriced_tokens: state.unpriced ? input + output + cacheRead + cacheWrite5m + cacheWrite1h : 0,
    microcents: Math.round((state.spent + state.searches * PER_SEARCH + costOfTime(seconds)) * MICROCENTS),
  });
  return { session_id: head.id, position: state.length, usage, steps, seconds };
}

/** Whether a reading is worth a write: the model has answered since the last, or the session has stopped. */
export function isNews(reading: Reading, last: Reading, { state }: SessionHead): boolean {
  return reading.steps > last.steps || (!hasWork(state) && reading.position > last.position);
}

/** The text of the primary thread's last such message, at or after a position. */
export async function lastText(
  log: SessionLog,
  head: SessionHead,
  type: 'user.message' | 'agent.message',
  from: number,
): Promise<string> {
  const threadId = head.definition.primaryThreadId;
  const [event] = (await log.search(head, { threadId, from, types: [type], order: 'desc', limit: 1 })).events;
  if (event?.type !== 'user.message' && event?.type !== 'agent.message') return '';
  return event.content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
}
