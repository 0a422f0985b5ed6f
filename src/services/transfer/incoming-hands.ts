import { hash } from 'node:crypto';
import * as z from 'zod';
import { noteGarbage } from '../../hands/checkpoint/collection-rounds.js';
import { insertHand } from '../../hands/hand-rows.js';
import type { SessionHead } from '../../session/session.js';
import { useOf } from '../../session/state/hand-use.js';
import { inBatches } from '../../store/batches.js';
import type { Sql } from '../../store/database.js';
import { checkpointId, counter, idSchema, originalOf, time } from '../../wire/archive-values.js';
import { handName } from '../../wire/hands.js';
import { list } from '../../wire/parse.js';

/** Of all a session's hands together, since they are stored in one commit. */
export const MAX_CHECKPOINTS = 10_000;

const checkpoint = z.strictObject({
  id: checkpointId,
  created_at: time,
  replaced_at: time.nullable(),
  root: z.string().nullable(),
  kilobytes: counter,
  calls: list(idSchema('sevt'), 0, 10_000),
});

export const handEntry = z.strictObject({
  name: handName,
  generation: counter,
  saved_generation: counter.nullable(),
  /** Set if earlier checkpoints stayed behind: what was damaged in them. */
  damaged: z.string().optional(),
  checkpoints: list(checkpoint, 0, MAX_CHECKPOINTS)
    .refine((all) => new Set(all.map(({ id }) => originalOf(id))).size === all.length, 'Two have the same id')
    .refine(
      (all) => all.every(({ replaced_at }, index) => (replaced_at === null) === (index === 0)),
      'The latest must come first, and the rest have been replaced',
    ),
});

export type HandEntry = z.output<typeof handEntry>;

/** The id that an archive's checkpoint has in the new session. If it did not travel, no row has it: it has expired. */
export function checkpointIdIn(sessionId: string, hand: string, id: string): string {
  return `ckpt_${hash('sha256', `${sessionId} ${hand} ${originalOf(id)}`).slice(0, 32)}`;
}

/** Recipes come from the session's checked definition, never from the archive. */
export async function insertHands(sql: Sql, head: SessionHead, hands: HandEntry[]): Promise<void> {
  const { id: session_id, workspaceId: workspace_id } = head;
  for (const held of head.definition.hands) await insertHand(sql, head, held);
  for (const { name, checkpoints, saved_generation, ...hand } of hands) {
    const hand_id = head.definition.hands.find((held) => held.name === name)?.id ?? '';
    const used = Object.values(head.state.threads).map((thread) => useOf(thread, name).generation ?? 0);
    // The next sandbox must look new to the log. And only a hand that has had one is taken to leave garbage.
    const generation = Math.max(hand.generation, ...used, Math.sign(checkpoints.length));
    await sql.updateTable('hands').set({ generation, saved_generation }).where('id', '=', hand_id).execute();
    const rows = checkpoints.map((each) => ({
      ...each,
      id: checkpointIdIn(session_id, name, each.id),
      calls: JSON.stringify(each.calls),
      workspace_id,
      hand_id,
    }));
    for (const batch of inBatches(rows)) await sql.insertInto('checkpoints').values(batch).execute();
  }
  // The archive may have held objects that none of its checkpoints do.
  await noteGarbage(sql, workspace_id);
}
