import { pace } from '../../base/time-slices.js';
import type { SessionDefinition } from '../../session/session.js';
import type { Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import type { SizedSession } from '../../wire/storage.js';
import type { Timestamp } from '../../wire/time.js';

/** What a listing says of its session's age and size. */
export interface Footprint {
  session_id: string;
  active_at: Timestamp;
  bytes: number;
}

export const FOOTPRINT = ['session_id', 'active_at', 'bytes'] as const;

/** Leaves out any that has just been deleted. Each is read alone, because a definition can be large. */
export async function sizedSessions(sql: Sql, footprints: Footprint[]): Promise<SizedSession[]> {
  const sessions: SizedSession[] = [];
  for (const { session_id: id, active_at, bytes } of footprints) {
    const row = await sql
      .selectFrom('sessions')
      .select(['body', 'attention'])
      .where('id', '=', id)
      .executeTakeFirst();
    if (!row) continue;
    const { title } = fromJson<SessionDefinition>(row.body);
    sessions.push({ id, title, active_at, attention: row.attention, bytes });
    await pace();
  }
  return sessions;
}
