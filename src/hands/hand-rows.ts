import { holdSkills } from '../catalog/skills/hand-skills.js';
import type { HeldHand, Recipe } from '../session/held-hand.js';
import { releaseContents } from '../store/contents.js';
import type { Database, Sql } from '../store/database.js';
import { prepared } from '../store/prepared.js';
import { fromJson } from '../store/schema.js';
import { invalid, notFound, quote } from '../wire/errors.js';
import { isId } from '../wire/ids.js';
import { now } from '../wire/time.js';
import { noteGarbage } from './checkpoint/collection-rounds.js';
import { inheritCheckpoint, releaseCheckpoints } from './checkpoint/inheritance.js';
import type { HandRecord } from './hand.js';

/** Begins the names under which a session holds its grader's copies. No hand of a client's has a slash in its name. */
export const COPY_PREFIX = 'copy/';

export interface HolderRef {
  id: string;
  workspaceId: string;
}

export async function insertHand(sql: Sql, session: HolderRef, hand: HeldHand): Promise<void> {
  await sql
    .insertInto('hands')
    .values({
      id: hand.id,
      workspace_id: session.workspaceId,
      created_at: now(),
      made_for: session.id,
      generation: 0,
      recipe: JSON.stringify(hand.recipe),
    })
    .execute();
  await holdHand(sql, session, hand);
  await holdSkills(sql, session.workspaceId, hand);
}

export async function saveRecipe(sql: Sql, { id, recipe }: HeldHand): Promise<void> {
  await sql
    .updateTable('hands')
    .set({ recipe: JSON.stringify(recipe) })
    .where('id', '=', id)
    .execute();
}

export async function holdHand(sql: Sql, session: HolderRef, { name, id }: HeldHand): Promise<void> {
  await sql
    .insertInto('session_hands')
    .values({ workspace_id: session.workspaceId, session_id: session.id, name, hand_id: id })
    .execute();
}

/** A new hand, with no sandbox, and with the files that another had at a checkpoint. */
export async function copyHand(
  sql: Sql,
  session: HolderRef,
  copy: HeldHand,
  from: { handId: string; checkpointId?: string | null },
): Promise<void> {
  await insertHand(sql, session, copy);
  if (!from.checkpointId || (await inheritCheckpoint(sql, from.handId, copy.id, from.checkpointId))) return;
  throw invalid(
    `event_id: The files that the hand ${quote(copy.name)} had at this point have expired. Fork at a later event`,
    'files_expired',
  );
}

/** The id of the latest checkpoint of each hand of a session that has one, by the hand's name. */
export async function latestCheckpoints(sql: Sql, sessionId: string): Promise<Record<string, string>> {
  const rows = await latestOfSession(sql, sessionId).select(['name', 'id']).execute();
  return Object.fromEntries(rows.map(({ name, id }) => [name, id]));
}

/** The latest checkpoints of a session's own hands, which leaves out a grader's copies. */
export function latestOfSession(sql: Sql, sessionId: string) {
  return sql
    .selectFrom('session_hands')
    .innerJoin('checkpoints', 'checkpoints.hand_id', 'session_hands.hand_id')
    .where('session_id', '=', sessionId)
    .where('name', 'not like', `${COPY_PREFIX}%`)
    .where('replaced_at', 'is', null);
}

/** Lets go of one of a session's hands, or all, and deletes and returns those that no other session holds. */
export async function releaseHands(sql: Sql, sessionId: string, name?: string): Promise<string[]> {
  const held = await sql
    .deleteFrom('session_hands')
    .where('session_id', '=', sessionId)
    .$if(name !== undefined, (query) => query.where('name', '=', name ?? ''))
    .returning('hand_id')
    .execute();
  const deleted: string[] = [];
  for (const hand_id of held.map((row) => row.hand_id).sort()) {
    await lockHand(sql, hand_id);
    if (
      await sql.selectFrom('session_hands').select('name').where('hand_id', '=', hand_id).executeTakeFirst()
    )
      continue;
    await releaseContents(sql, hand_id);
    const littered = await releaseCheckpoints(sql, hand_id);
    const hand = await sql
      .deleteFrom('hands')
      .where('id', '=', hand_id)
      .returning(['workspace_id', 'generation'])
      .executeTakeFirstOrThrow();
    if (hand.generation > 0 || littered) await noteGarbage(sql, hand.workspace_id);
    deleted.push(hand_id);
  }
  return deleted;
}

/** Until the commit, no other session takes the hand or lets go of it. Says whether it exists. */
export async function lockHand(sql: Sql, id: string): Promise<boolean> {
  const touch = sql.updateTable('hands').set((row) => ({ generation: row.ref('generation') }));
  return (await touch.where('id', '=', id).returning('id').executeTakeFirst()) !== undefined;
}

export async function findHand(sql: Sql, workspaceId: string, id: string): Promise<HandRecord> {
  const query = sql.selectFrom('hands').select('id').where('workspace_id', '=', workspaceId);
  if (!isId(id) || !(await query.where('id', '=', id).executeTakeFirst())) throw notFound('hand', id);
  return readHand(sql, id);
}

const handRow = prepared((sql, { id }: { id: string }) =>
  sql.selectFrom('hands').selectAll().where('id', '=', id),
);

export async function readHand(sql: Sql, id: string): Promise<HandRecord> {
  const [row] = await handRow(sql, { id });
  if (!row) throw new Error(`The hand ${id} has been deleted.`);
  const { workspace_id: workspaceId, generation, sandbox_id: sandboxId } = row;
  return {
    id,
    workspaceId,
    madeFor: row.made_for,
    generation,
    savedGeneration: row.saved_generation,
    ending: row.ending,
    sandboxId,
    recipe: fromJson<Recipe>(row.recipe),
    problems: fromJson(row.problems ?? '[]'),
  };
}

export async function handOfSandbox(sql: Sql, sandboxId: string, node?: string): Promise<string | undefined> {
  const row = await sql
    .selectFrom('hands')
    .select(['id', 'node'])
    .where('sandbox_id', '=', sandboxId)
    .executeTakeFirst();
  return row && (node === undefined || row.node === node) ? row.id : undefined;
}

/** Makes a new sandbox the hand's next generation, unless another has become that first, or the hand has left this node. */
export async function recordSandbox(
  database: Database,
  hand: HandRecord,
  sandboxId: string,
  node?: string,
): Promise<number> {
  const generation = hand.generation + 1;
  await database.write((sql) =>
    sql
      .updateTable('hands')
      .set({ generation, sandbox_id: sandboxId, problems: JSON.stringify(hand.problems) })
      .where('id', '=', hand.id)
      .where('generation', '=', hand.generation)
      .$if(node !== undefined, (query) => query.where('node', '=', node ?? ''))
      .returning('id')
      .executeTakeFirstOrThrow(),
  );
  return generation;
}

/** Says whether it was still its hand's. */
export async function forgetSandbox(
  database: Database,
  sandboxId: string,
  ending: string,
  saved_generation?: number,
): Promise<boolean> {
  const forgotten = await database.write((sql) =>
    sql
      .updateTable('hands')
      .set({ sandbox_id: null, ending, saved_generation })
      .where('sandbox_id', '=', sandboxId)
      .returning('id')
      .execute(),
  );
  return forgotten.length > 0;
}

export interface HolderStatus {
  id: string;
  status: string;
}

export function holdersOf(sql: Sql, handId: string): Promise<HolderStatus[]> {
  return sql
    .selectFrom('session_hands')
    .innerJoin('sessions', 'sessions.id', 'session_hands.session_id')
    .select(['sessions.id', 'sessions.status'])
    .where('hand_id', '=', handId)
    .execute();
}
