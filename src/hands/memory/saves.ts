// A batch of changes commits together with a record of it. So one that a runner gives again, after a crash, is not
// applied again, and what the agent had to be told of it is not lost.

import { MemoryStores } from '../../catalog/memory/stores.js';
import { MemoryWriter } from '../../catalog/memory/writer.js';
import type { CallRef, MemoryBatch } from '../../runner/protocol.js';
import type { Database, Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import { ApiError } from '../../wire/errors.js';
import type { AttachedStore } from '../../wire/memory.js';
import type { HandRecord } from '../hand.js';
import { Readings } from './readings.js';
import { type ChangeAuthor, Reconciler } from './reconcile.js';

/** The call whose changes these are. */
export type SavingCall = Omit<CallRef, 'epoch'> & ChangeAuthor;

interface Outcome {
  refused: string[];
  notes: string[];
}

export function notSaved(file: string, reason: string): string {
  return `${JSON.stringify(file)} is not saved, and will go with the sandbox. ${reason.replace(/\.$/, '')}.`;
}

/** Gives the paths that the store refused. */
export function saveBatch(
  database: Database,
  hand: HandRecord,
  { memory_store_id: store_id, mount_path: folder }: AttachedStore,
  { number, changes }: MemoryBatch,
  saver: SavingCall,
): Promise<string[]> {
  const { id: hand_id, workspaceId, generation } = hand;
  const author = {
    workspaceId,
    memoryActor: { type: 'session_actor', session_id: saver.sessionId },
  } as const;
  return database.write(async (sql) => {
    const writer = await MemoryWriter.open(sql, new MemoryStores(database), author, store_id).catch(refusal);
    const earlier = await sql
      .selectFrom('memory_saves')
      .select('outcome')
      .where('hand_id', '=', hand_id)
      .where('store_id', '=', store_id)
      .where((row) => row(row.refTuple('generation', 'number'), '>=', row.tuple(generation, number)))
      .orderBy('number')
      .executeTakeFirst();
    if (earlier) return fromJson<Outcome>(earlier.outcome).refused;

    const reconciler =
      writer instanceof ApiError
        ? undefined
        : new Reconciler(sql, writer, new Readings(sql, hand, saver), folder, saver);
    const outcome: Outcome = { refused: [], notes: [] };
    for (const change of changes) {
      const file = folder + change.path;
      const said = await reconciler?.apply(change).catch(refusal);
      if (typeof said === 'string') outcome.notes.push(`${JSON.stringify(file)} ${said}.`);
      else if (change.content !== null && (said || !reconciler)) {
        outcome.refused.push(change.path);
        outcome.notes.push(notSaved(file, said?.message ?? 'The memory store has been deleted'));
      }
    }
    await forgetLogged(sql, hand, store_id, saver);
    const by = { thread_id: saver.threadId, call_id: saver.id };
    await sql
      .insertInto('memory_saves')
      .values({
        workspace_id: workspaceId,
        hand_id,
        store_id,
        generation,
        number,
        ...by,
        outcome: JSON.stringify(outcome),
      })
      .execute();
    return outcome.refused;
  });
}

/** What came of all the batches of a call. */
export async function notesOn(sql: Sql, hand: HandRecord, callId: string): Promise<string[]> {
  const saves = sql.selectFrom('memory_saves').select('outcome').where('hand_id', '=', hand.id);
  const rows = await saves.where('call_id', '=', callId).orderBy('store_id').orderBy('number').execute();
  return rows.flatMap(({ outcome }) => fromJson<Outcome>(outcome).notes);
}

async function forgetLogged(
  sql: Sql,
  hand: HandRecord,
  storeId: string,
  { id, threadId, open }: SavingCall,
): Promise<void> {
  await sql
    .deleteFrom('memory_saves')
    .where('hand_id', '=', hand.id)
    .where('store_id', '=', storeId)
    .where((row) =>
      row('generation', '<', hand.generation).or(
        row('thread_id', '=', threadId).and('call_id', 'not in', [id, ...open]),
      ),
    )
    .execute();
}

function refusal(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  throw error;
}
