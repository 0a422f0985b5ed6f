// Deleting a session only notes which segments it let go of. Their events are then erased in steps, which a crash does not lose.

import { inSteps } from '../../store/batches.js';
import type { Database, Sql } from '../../store/database.js';
import { eraseListing } from '../listing/listing-rows.js';
import type { LogRef } from './event-rows.js';

const ROWS_PER_STEP = 500;

/** Gives up a log's references. Call it in the transaction that deletes its session, and `eraseReleased` after that. */
export async function releaseLog(sql: Sql, { id, workspaceId }: LogRef): Promise<void> {
  const shared = await sql
    .deleteFrom('log_prefixes')
    .where('session_id', '=', id)
    .returning('segment_id')
    .execute();
  const rows = [{ segment_id: id }, ...shared].map((row) => ({
    ...row,
    workspace_id: workspaceId,
    session_id: id,
  }));
  await sql.insertInto('erasures').values(rows).execute();
}

/** Erases the words of a deleted session, and the events that it let go of, unless another log reads them. With no id, does so for every session. */
export async function eraseReleased(database: Database, sessionId?: string): Promise<void> {
  const all = database.read.selectFrom('erasures').select(['session_id', 'segment_id']);
  const released = await (sessionId === undefined ? all : all.where('session_id', '=', sessionId)).execute();
  for (const { session_id, segment_id } of released) {
    if (segment_id === session_id) await eraseListing(database, session_id);
    const from = await firstUnread(database.read, segment_id);
    if (from !== undefined) await eraseFrom(database, segment_id, from);
    await database.write((sql) =>
      sql
        .deleteFrom('erasures')
        .where('session_id', '=', session_id)
        .where('segment_id', '=', segment_id)
        .execute(),
    );
  }
}

/** Erases a segment from its end back to `position`. Each step is a write of its own, so others get in between. */
export async function eraseFrom(database: Database, segmentId: string, position: number): Promise<void> {
  const lastRows = database.read
    .selectFrom('events')
    .select(['position', 'size'])
    .where('segment_id', '=', segmentId)
    .where('position', '>=', position)
    .orderBy('position', 'desc')
    .limit(ROWS_PER_STEP);
  for (let rows = await lastRows.execute(); rows.length > 0; rows = await lastRows.execute()) {
    for (const step of inSteps(rows, ({ size }) => size)) {
      const from = Math.min(...step.map((row) => row.position));
      await database.write(async (sql) => {
        for (const table of ['events', 'snapshots'] as const)
          await sql
            .deleteFrom(table)
            .where('segment_id', '=', segmentId)
            .where('position', '>=', from)
            .execute();
      });
    }
  }
}

/** There is none while the segment's own session exists. After that it can only fall, since a fork shares no more than its source. */
async function firstUnread(sql: Sql, segmentId: string): Promise<number | undefined> {
  if (await sql.selectFrom('sessions').select('id').where('id', '=', segmentId).executeTakeFirst())
    return undefined;
  const { end } = await sql
    .selectFrom('log_prefixes')
    .select(({ fn }) => fn.max<number | null>('to_position').as('end'))
    .where('segment_id', '=', segmentId)
    .executeTakeFirstOrThrow();
  return end ?? 0;
}
