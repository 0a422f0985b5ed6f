// When a session was last active, and how much it stores. Its listing keeps both, so that neither needs a scan.

import { pace } from '../../base/time-slices.js';
import type { Sql } from '../../store/database.js';
import { fromJson, type SessionRow } from '../../store/schema.js';
import type { Timestamp } from '../../wire/time.js';
import { intakeOf } from '../log/session-rows.js';
import type { SessionState } from '../state/state.js';

const EVENTS_PER_SUM = 2000;

/** Its last event, unless it was imported since, or was sent something that it has yet to take up. */
export function lastActivityOf(row: SessionRow): Timestamp {
  const times = [
    row.created_at,
    fromJson<SessionState>(row.state).updatedAt,
    intakeOf(row).lastSend?.at ?? '',
  ];
  return times.sort().at(-1) ?? row.created_at;
}

/** Of the events in that range that the session wrote itself. Those that a fork shares count for its source. */
export async function ownEventBytes(sql: Sql, id: string, from: number, to: number): Promise<number> {
  let total = 0;
  for (let start = from; start < to; start += EVENTS_PER_SUM) {
    const { bytes } = await sql
      .selectFrom('events')
      .select(({ fn }) => fn.sum('size').as('bytes'))
      .where('segment_id', '=', id)
      .where('position', '>=', start)
      .where('position', '<', Math.min(start + EVENTS_PER_SUM, to))
      .executeTakeFirstOrThrow();
    total += Number(bytes);
    await pace();
  }
  return total;
}

/** What the checkpoints of the hands that were made for it have added to the store. */
export async function checkpointBytes(sql: Sql, id: string): Promise<number> {
  const { kilobytes } = await sql
    .selectFrom('session_hands')
    .innerJoin('hands', 'hands.id', 'session_hands.hand_id')
    .innerJoin('checkpoints', 'checkpoints.hand_id', 'hands.id')
    .select(({ fn }) => fn.sum('kilobytes').as('kilobytes'))
    .where('session_id', '=', id)
    .where('made_for', '=', id)
    .executeTakeFirstOrThrow();
  return Number(kilobytes) * 1024;
}
