// Sums up what the sessions of format 1 had spent. It reads that format's rows, and charges at that format's rates.

import { MICROCENTS } from '../../../wire/spend-limits.js';
import type { RequestUsage } from '../../../wire/timeline.js';
import type { Sql } from '../../database.js';
import { fromJson, type SessionRow } from '../../schema.js';
import { addCharge, type Charge, countsOf } from '../../usage-rows.js';

const SESSIONS_AT_ONCE = 100;
const CENTS_AN_HOUR = 8;
const NOTHING = countsOf(() => 0);

interface PastEvent {
  type: string;
  processed_at: string;
  outline: string | null;
  /** Left out of a response, which may be long. */
  body: string | null;
}

export async function countPastUsage(sql: Sql): Promise<void> {
  const sessionsAfter = (id: string): Promise<SessionRow[]> =>
    sql
      .selectFrom('sessions')
      .selectAll()
      .where('id', '>', id)
      // The row that holds a worker's hands has no events, and no agent.
      .where('length', '>', 0)
      .orderBy('id')
      .limit(SESSIONS_AT_ONCE)
      .execute();
  for (let page = await sessionsAfter(''); page.length > 0; page = await sessionsAfter(page.at(-1)?.id ?? ''))
    for (const session of page) await countSession(sql, session);
}

/** A fork's segment holds only the events that it wrote itself. */
async function countSession(sql: Sql, session: SessionRow): Promise<void> {
  const events = await sql
    .selectFrom('events')
    .select(['type', 'processed_at', 'outline'])
    .select((eb) => eb.case().when('type', '!=', 'model.response').then(eb.ref('body')).end().as('body'))
    .where('segment_id', '=', session.id)
    .where('type', 'in', ['model.response', 'model.usage', 'session.usage'])
    .orderBy('position')
    .execute();
  const { agent } = fromJson<{ agent: { id: string; name: string; model: { id: string } } }>(session.body);
  const sums = new Map<string, Charge>();
  for (const { day, model, counts } of chargesIn(session, agent.model.id, events)) {
    const before = sums.get(day + model)?.counts ?? NOTHING;
    sums.set(day + model, { day, model, counts: countsOf((name) => before[name] + counts[name]) });
  }
  const account = {
    workspaceId: session.workspace_id,
    agent,
    deploymentId: session.deployment_id ?? undefined,
  };
  for (const sum of sums.values())
    if (Object.values(sum.counts).some(Boolean)) await addCharge(sql, account, sum);
}

/** An event that is older than its session was imported, and was paid for elsewhere. */
function* chargesIn(session: SessionRow, model: string, events: PastEvent[]): Generator<Charge> {
  let charged = 0;
  const runningTime = (seconds: number): Omit<Charge, 'day'> => {
    // In the order in which a commit works it out, so that half a microcent rounds the same way.
    const microcents = Math.round((seconds / 3600) * CENTS_AN_HOUR * MICROCENTS) - charged;
    charged += microcents;
    return { model, counts: { ...NOTHING, microcents } };
  };
  for (const { type, processed_at, outline, body } of events) {
    const record = fromJson<{ searches?: number; usage?: { active_seconds?: number } }>(body ?? '{}');
    const charge =
      type === 'session.usage' || outline === null
        ? runningTime(record.usage?.active_seconds ?? 0)
        : request(fromJson<{ usage: RequestUsage }>(outline).usage, record.searches);
    if (processed_at >= session.created_at) yield { ...charge, day: processed_at.slice(0, 10) };
  }
  const { activeSeconds, updatedAt } = fromJson<{ activeSeconds: number; updatedAt: string }>(session.state);
  if (updatedAt >= session.created_at) yield { ...runningTime(activeSeconds), day: updatedAt.slice(0, 10) };
}

function request(usage: RequestUsage, searches = 0): Omit<Charge, 'day'> {
  const { model, fresh, output, cache_read, cache_write, cost } = usage;
  const counts = {
    input_tokens: fresh,
    output_tokens: output,
    cache_read_input_tokens: cache_read,
    cache_creation_input_tokens: cache_write,
    web_search_requests: searches,
    unpriced_tokens: cost === null ? fresh + output + cache_read + cache_write : 0,
    microcents: Math.round(((cost ?? 0) + searches) * MICROCENTS),
  };
  return { model, counts };
}
