// What a run needs to know from the logs of its sessions.

import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { costOfTime, PER_SEARCH } from '../../session/state/budget.js';
import { hasWork } from '../../session/state/state.js';
import { activeSeconds } from '../../session/state/usage.js';
import { MICROCENTS } from '../../wire/spend-limits.js';
import { after, fromNow, now, type Timestamp } from '../../wire/time.js';
import { amountsOf } from '../usage/amounts.js';
import { NO_TOTALS, type Reading } from './rows.js';

/** A reading is stored at least this often, so a much longer gap between two is an outage. */
const READ_EVERY_MS = 5000;
const OUTAGE_MS = 6 * READ_EVERY_MS;

export function firstReading(session_id: string): Reading {
  return { ...NO_TOTALS, session_id, position: 0, read_at: now(), down_ms: 0 };
}

/** A fork's state counts nothing of its past. */
export function readOn({ id, state }: SessionHead, last: Reading): Reading {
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
  const down_ms = last.down_ms + (state.archivedAt === null ? downSince(last.read_at) : 0);
  const times = { seconds: Math.max(seconds - down_ms / 1000, 0), read_at: now(), down_ms };
  return { session_id: id, position: state.length, usage, steps: state.steps ?? 0, ...times };
}

function downSince(readAt: Timestamp): number {
  const gap = Date.now() - Date.parse(readAt);
  return gap > Math.min(OUTAGE_MS, process.uptime() * 1000) ? gap : 0;
}

/** When to read a session again, unless it has used up its time. */
export function nextReading(head: SessionHead, last: Reading, seconds: number): Timestamp | undefined {
  const deadline = after(head.createdAt, seconds * 1000 + last.down_ms);
  return now() < deadline ? [deadline, after(last.read_at, READ_EVERY_MS)].sort()[0] : undefined;
}

/** Whether a reading is worth a write: the model has answered since the last, the session has stopped, or time has passed. */
export function isNews(reading: Reading, last: Reading, { state }: SessionHead): boolean {
  if (reading.down_ms > last.down_ms || last.read_at <= fromNow(-READ_EVERY_MS)) return true;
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
