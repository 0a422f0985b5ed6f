// A fork's hand starts with a copy of one checkpoint, and a claim on those before it, which stay with their own
// hands. So a fork costs the same however long the history, and can be forked at any point that it inherited.

import { inBatches } from '../../store/batches.js';
import type { Sql } from '../../store/database.js';
import { now, type Timestamp } from '../../wire/time.js';
import { lockWorkspace } from './collection-rounds.js';

/** A checkpoint of a hand or of its ancestors, unless it has expired, with the hand's claims and whose they are. */
export async function findCheckpoint(sql: Sql, handId: string, id: string) {
  const claims = await sql
    .selectFrom('checkpoint_claims')
    .select(['owner_id', 'until'])
    .where('hand_id', '=', handId)
    .execute();
  const checkpoint = await sql
    .selectFrom('checkpoints')
    .selectAll()
    .where('id', 'in', [id, copyId(id, handId)])
    .executeTakeFirst();
  const owners = [handId, ...claims.map(({ owner_id }) => owner_id)];
  return {
    checkpoint: checkpoint && owners.includes(checkpoint.hand_id) ? checkpoint : undefined,
    claims,
    owners,
  };
}

/** Makes a checkpoint of one hand, or of its ancestors, the latest of a new hand. Says whether it still exists. */
export async function inheritCheckpoint(
  sql: Sql,
  fromHand: string,
  toHand: string,
  id: string,
): Promise<boolean> {
  await lockWorkspaceOf(sql, toHand);
  const { checkpoint, claims, owners } = await findCheckpoint(sql, fromHand, id);
  if (!checkpoint) return false;

  const { workspace_id, created_at } = checkpoint;
  const copy = { ...checkpoint, id: copyId(id, toHand), hand_id: toHand, replaced_at: null, kilobytes: 0 };
  await sql.insertInto('checkpoints').values(copy).execute();
  const inherited = owners.map((owner_id) => {
    const earlier = claims.find((claim) => claim.owner_id === owner_id && claim.until < created_at);
    return { workspace_id, hand_id: toHand, owner_id, until: earlier?.until ?? created_at };
  });
  for (const batch of inBatches(inherited)) await sql.insertInto('checkpoint_claims').values(batch).execute();
  return true;
}

/** Gives up a hand's claims, and deletes the checkpoints that it leaves to no hand. Says whether there were any. */
export async function releaseCheckpoints(sql: Sql, handId: string): Promise<boolean> {
  await lockWorkspaceOf(sql, handId);
  const claims = await sql
    .deleteFrom('checkpoint_claims')
    .where('hand_id', '=', handId)
    .returning('owner_id')
    .execute();
  let deleted = false;
  for (const owner of [handId, ...claims.map(({ owner_id }) => owner_id)]) {
    const hand = await sql.selectFrom('hands').select('id').where('id', '=', owner).executeTakeFirst();
    if (hand && owner !== handId) continue;
    const { numDeletedRows } = await sql
      .deleteFrom('checkpoints')
      .where('hand_id', '=', owner)
      .where('created_at', '>', await claimedUntil(sql, owner))
      .executeTakeFirstOrThrow();
    deleted ||= numDeletedRows > 0;
  }
  // What is left is only history, and expires as such.
  await sql
    .updateTable('checkpoints')
    .set({ replaced_at: now() })
    .where('hand_id', '=', handId)
    .where('replaced_at', 'is', null)
    .execute();
  return deleted;
}

/** Checkpoints come and go only under this lock, so a collection always sees either a copy or its original. */
async function lockWorkspaceOf(sql: Sql, handId: string): Promise<void> {
  const hand = sql.selectFrom('hands').select('workspace_id').where('id', '=', handId);
  await lockWorkspace(sql, (await hand.executeTakeFirstOrThrow()).workspace_id);
}

async function claimedUntil(sql: Sql, owner: string): Promise<Timestamp> {
  const claims = sql.selectFrom('checkpoint_claims').select('until').where('owner_id', '=', owner);
  return (await claims.orderBy('until', 'desc').limit(1).executeTakeFirst())?.until ?? '';
}

/** A copy is named after its original, so a record that names the one finds the other once that has expired. */
function copyId(id: string, handId: string): string {
  return `${id.split('.')[0]}.${handId}`;
}
