import { setImmediate } from 'node:timers/promises';
import type { Sql } from '../../store/database.js';
import { jsonLength } from '../../wire/large-json.js';
import type { Order } from '../../wire/paging.js';
import { wordsOf } from '../event-text.js';
import type { LoggedEvent } from '../events.js';
import { type EventQuery, type FoundEvents, resolveSlice, type SessionHead, type Slice } from '../session.js';
import { PAGE_SIZE, selectPage, sizeOfSlice } from './event-rows.js';

/** How much is scanned at once, in positions and in characters. Between two stretches, the server does other work. */
const STRETCH = { events: 5000, size: 8 * 1024 * 1024 };

/** The first events that match: up to `limit`, and fewer if they are large. */
export async function searchLog(
  sql: Sql,
  head: SessionHead,
  query: EventQuery & { threadId?: string },
): Promise<FoundEvents> {
  const words = wordsOf(query.query ?? '');
  const events: LoggedEvent[] = [];
  const stretches = divided(resolveSlice(query, head.state.length), STRETCH.events, query.order);
  for (let stretch = stretches.shift(); stretch; stretch = stretches.shift()) {
    const count = stretch.to - stretch.from;
    const size = words.length > 0 && count > 1 ? await sizeOfSlice(sql, head, stretch) : 0;
    if (size > STRETCH.size) {
      stretches.unshift(...divided(stretch, Math.floor((count * STRETCH.size) / size) || 1, query.order));
    } else {
      const room = jsonLength(events) < PAGE_SIZE ? query.limit - events.length : 0;
      const page = await selectPage(sql, head, { ...query, ...stretch, words }, room);
      events.push(...page.events);
      if (page.more) return { events, more: true };
    }
    if (stretches.length > 0) await setImmediate();
  }
  return { events, more: false };
}

function divided({ from, to }: Required<Slice>, count: number, order?: Order): Required<Slice>[] {
  const parts: Required<Slice>[] = [];
  for (let start = from; start < to; start += count)
    parts.push({ from: start, to: Math.min(start + count, to) });
  return order === 'desc' ? parts.reverse() : parts;
}
