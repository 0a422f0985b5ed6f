import type { Sql } from '../../store/database.js';
import { fromJson, type WorkerHandRow } from '../../store/schema.js';
import { now } from '../../wire/time.js';
import type { HandCall, OwnTools } from '../hand.js';

export interface WorkerRef {
  workspaceId: string;
  environmentId: string;
  id: string;
}

export async function saveWorker(
  sql: Sql,
  { workspaceId, environmentId, id }: WorkerRef,
  name: string,
  offer: OwnTools | undefined,
): Promise<void> {
  const news = {
    joined_at: now(),
    name: JSON.stringify(name),
    tools: offer ? JSON.stringify(offer.tools) : null,
    instructions: offer?.instructions ? JSON.stringify(offer.instructions) : null,
  };
  await sql
    .insertInto('workers')
    .values({ workspace_id: workspaceId, environment_id: environmentId, id, ...news })
    .onConflict((conflict) => conflict.columns(['environment_id', 'id']).doUpdateSet(news))
    .execute();
}

/** Those of the worker that has the hand, or else of the last to join. */
export async function toolsFor(
  sql: Sql,
  environmentId: string,
  handId: string,
): Promise<OwnTools | undefined> {
  const workerId = (await placeOf(sql, handId))?.worker_id;
  const all = sql
    .selectFrom('workers')
    .select(['tools', 'instructions'])
    .where('environment_id', '=', environmentId);
  const chosen = workerId ? all.where('id', '=', workerId) : all.orderBy('joined_at', 'desc').limit(1);
  const { tools, instructions } = (await chosen.executeTakeFirst()) ?? {};
  if (!tools) return undefined;
  return { tools: fromJson(tools), instructions: instructions ? fromJson(instructions) : undefined };
}

export async function hasWorker(sql: Sql, { environmentId, id }: WorkerRef): Promise<boolean> {
  const row = sql.selectFrom('workers').select('id').where('environment_id', '=', environmentId);
  return (await row.where('id', '=', id).executeTakeFirst()) !== undefined;
}

/** Says whether there was such a worker. */
export async function deleteWorker(sql: Sql, environmentId: string, id: string): Promise<boolean> {
  const its = sql.selectFrom('worker_hands').select('hand_id');
  const hands = its.where('environment_id', '=', environmentId).where('worker_id', '=', id);
  await sql.deleteFrom('worker_cancels').where('hand_id', 'in', hands).execute();
  await sql.updateTable('worker_hands').set({ worker_id: null }).where('hand_id', 'in', hands).execute();
  const deleted = sql.deleteFrom('workers').where('environment_id', '=', environmentId).where('id', '=', id);
  return (await deleted.returning('id').executeTakeFirst()) !== undefined;
}

export function placeOf(sql: Sql, handId: string): Promise<WorkerHandRow | undefined> {
  return sql.selectFrom('worker_hands').selectAll().where('hand_id', '=', handId).executeTakeFirst();
}

export async function savePlace(sql: Sql, place: WorkerHandRow): Promise<void> {
  await sql
    .insertInto('worker_hands')
    .values(place)
    .onConflict((conflict) => conflict.column('hand_id').doUpdateSet(place))
    .execute();
}

/** Says whether the hand is still on that worker. */
export async function raiseGeneration(
  sql: Sql,
  { hand_id, worker_id }: WorkerHandRow,
  generation: number,
): Promise<boolean> {
  const raised = await sql
    .updateTable('worker_hands')
    .set({ generation, notice: null })
    .where('hand_id', '=', hand_id)
    .where('worker_id', '=', worker_id)
    .returning('hand_id')
    .execute();
  return raised.length > 0;
}

export async function handsOn(
  sql: Sql,
  { environmentId, id }: Omit<WorkerRef, 'workspaceId'>,
): Promise<string[]> {
  const rows = await sql
    .selectFrom('worker_hands')
    .select('hand_id')
    .where('environment_id', '=', environmentId)
    .where('worker_id', '=', id)
    .execute();
  return rows.map(({ hand_id }) => hand_id);
}

export async function oweCancel(sql: Sql, handId: string, call: HandCall): Promise<void> {
  const place = await placeOf(sql, handId);
  if (!place?.worker_id) return;
  await sql
    .insertInto('worker_cancels')
    .values({
      workspace_id: place.workspace_id,
      hand_id: handId,
      call_id: call.id,
      body: JSON.stringify(call),
    })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function owedCancels(sql: Sql, handId: string): Promise<HandCall[]> {
  const rows = await sql.selectFrom('worker_cancels').select('body').where('hand_id', '=', handId).execute();
  return rows.map(({ body }) => fromJson<HandCall>(body));
}

export async function settleCancel(sql: Sql, handId: string, callId: string): Promise<void> {
  await sql
    .deleteFrom('worker_cancels')
    .where('hand_id', '=', handId)
    .where('call_id', '=', callId)
    .execute();
}
