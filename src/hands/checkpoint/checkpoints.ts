import type { Insertable } from 'kysely';
import { Mutex } from '../../base/mutex.js';
import type { Config } from '../../config/config.js';
import { SYSTEM_CHANGES } from '../../runner/protocol.js';
import { encodeRecords } from '../../runner/records.js';
import { inBatches } from '../../store/batches.js';
import type { Blobs } from '../../store/blobs.js';
import { lossesOf, unlessDamaged, withDamageNamed } from '../../store/damage.js';
import type { Database, Sql } from '../../store/database.js';
import { prepared } from '../../store/prepared.js';
import { fromJson, type Schema } from '../../store/schema.js';
import { type SessionError, sessionWarning } from '../../wire/events.js';
import { newId } from '../../wire/ids.js';
import { nowAfter, type Timestamp } from '../../wire/time.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { collect } from './collect.js';
import { CollectedError, noteGarbage, ObjectHold, stampObjects } from './collection-rounds.js';
import { type AppliedScan, applyRecords } from './from-records.js';
import { type ObjectStore, ObjectWriter, underWorkspaceLock } from './objects.js';
import { listOutputs, readStored, type StoredBytes } from './outputs.js';
import { ReachableObjects } from './reachable-objects.js';
import { recordsOf } from './to-records.js';
import { findPath, shownPath } from './trees.js';

const NO_SYSTEM =
  'This sandbox has no system of its own, so it lacks what was installed or changed outside /workspace, /mnt and the home folder.';

export interface Checkpoint {
  id: string;
  createdAt: Timestamp;
  root: string | null;
  /** The calls whose changes it is the first to hold. */
  calls: string[];
}

export interface StoredCheckpoint {
  /** The checkpoint that now holds the files. If nothing had changed, that is the one before, or none. */
  checkpointId: string | null;
  /** Whether paths were left out for their length. */
  tooDeep: boolean;
  /** Whether nothing ran in the sandbox, so that only another call can change its files. */
  atRest: boolean;
}

interface HandRef {
  id: string;
  workspaceId: string;
  generation: number;
}

/** Runs `work` in the transaction that makes the objects written so far safe to name. */
type Commit = <Result>(work: (sql: Sql) => Promise<Result>) => Promise<Result>;

const latestRow = prepared((sql, { handId }: { handId: string }) =>
  sql.selectFrom('checkpoints').selectAll().where('hand_id', '=', handId).where('replaced_at', 'is', null),
);

const runningHand = prepared((sql, { id, generation }: { id: string; generation: number }) =>
  sql
    .selectFrom('hands')
    .select('id')
    .where('id', '=', id)
    .where('generation', '=', generation)
    // A sandbox is forgotten before the next is restored, so the old one cannot slip a checkpoint in between.
    .where('sandbox_id', 'is not', null),
);
const replaceLatest = prepared((sql, { handId, at }: { handId: string; at: Timestamp }) =>
  sql
    .updateTable('checkpoints')
    .set({ replaced_at: at })
    .where('hand_id', '=', handId)
    .where('replaced_at', 'is', null)
    .returning('id'),
);
const insertRow = prepared((sql, row: Insertable<Schema['checkpoints']>) =>
  sql.insertInto('checkpoints').values(row),
);

const historyOf = (sql: Sql, handId: string) =>
  sql
    .selectFrom('checkpoints')
    .where('hand_id', '=', handId)
    .where('replaced_at', 'is not', null)
    // What a hand began with counts for nothing, and its changes are told from that.
    .where('kilobytes', '>', 0);
const historySize = prepared((sql, { handId }: { handId: string }) =>
  historyOf(sql, handId).select((row) => row.fn.sum('kilobytes').as('total')),
);

/** Saves a sandbox's files, and gives them to the next. It goes through the runner, so it is the same for every provider. */
export class Checkpoints {
  private readonly collections = new Mutex();

  constructor(
    private readonly database: Database,
    private readonly blobs: Blobs,
    private readonly config: Pick<Config, 'checkpoints' | 'sandboxes'>,
  ) {}

  async latest(handId: string): Promise<Checkpoint | undefined> {
    const [row] = await latestRow(this.database.read, { handId });
    return (
      row && { id: row.id, createdAt: row.created_at, root: row.root, calls: fromJson<string[]>(row.calls) }
    );
  }

  /** `isLast` says that the sandbox is about to end. It may have the only sound copy of a file, so the store is verified. */
  async save(
    hand: HandRef,
    runner: RunnerClient,
    calls: string[],
    isLast = false,
  ): Promise<StoredCheckpoint> {
    const isWhole = !isLast || (await this.isWhole(hand));
    return this.storing(hand.workspaceId, (writer, commit) =>
      this.write(hand, runner, { calls, isWhole }, writer, commit),
    );
  }

  /** Lets `work` store objects. If a collection takes one before its commit, it is run once more, under a hold. */
  storing<Result>(
    workspaceId: string,
    work: (writer: ObjectWriter, commit: Commit) => Promise<Result>,
  ): Promise<Result> {
    const attempt = async (isSecond: boolean): Promise<Result> => {
      const writer = new ObjectWriter(this.storeOf({ workspaceId }));
      try {
        if (isSecond) await writer.protect();
        return await work(writer, (change) => writer.commit(change));
      } catch (error) {
        await writer.abandon();
        throw error;
      } finally {
        await writer.close();
      }
    };
    return attempt(false).catch((error: unknown) =>
      error instanceof CollectedError ? attempt(true) : Promise.reject(error),
    );
  }

  /** No collection takes the files of any checkpoint during `choose`, nor those that it adds to `hashes` before `release`. */
  async holding<Chosen>(
    workspaceId: string,
    choose: (store: ObjectStore, hashes: Set<string>) => Promise<Chosen>,
  ): Promise<{ chosen: Chosen; release(): Promise<void> }> {
    const store = this.storeOf({ workspaceId });
    const hold = new ObjectHold(this.database, workspaceId);
    try {
      const first = await underWorkspaceLock(store, (sql, round) => hold.take(sql, 0).then(() => round));
      const hashes = new Set<string>();
      const chosen = await choose(store, hashes);
      for (const batch of inBatches([...hashes]))
        await underWorkspaceLock(store, (sql, round) => stampObjects(sql, workspaceId, batch, round));
      await underWorkspaceLock(store, (sql) => hold.confirm(sql, first));
      return { chosen, release: () => hold.release() };
    } catch (error) {
      await hold.release();
      throw error;
    }
  }

  /** Restores all that is sound, and says what was not. */
  async restore(hand: HandRef, runner: RunnerClient): Promise<SessionError[]> {
    const root = (await this.latest(hand.id))?.root;
    if (!root) return [];
    const lost = new Set<string>();
    await runner.restore(root, encodeRecords(recordsOf(this.storeOf(hand), root, lost)));
    // The next scan then sends everything, so the next checkpoint holds just what the sandbox does.
    if (lost.size > 0) await runner.ask('forget', {});
    const losses = lossesOf([...lost].map(shownPath));
    if (runner.hasMachine) return losses;
    const system = await findPath(this.storeOf(hand), root, SYSTEM_CHANGES).catch(unlessDamaged);
    return system?.type === 'folder' && system.tree ? [...losses, sessionWarning(NO_SYSTEM)] : losses;
  }

  listOutputs(workspaceId: string, sessionId: string): Promise<void> {
    return listOutputs(this.storeOf({ workspaceId }), sessionId);
  }

  readOutput(workspaceId: string, stored: StoredBytes, name: string): AsyncIterable<Buffer> {
    return withDamageNamed(name, readStored(this.storeOf({ workspaceId }), stored));
  }

  /** Expires old checkpoints, and erases what none holds. */
  collect(): Promise<void> {
    const { database, blobs, config } = this;
    return this.collections.run(() => collect(database, blobs, config.checkpoints.expire_days * 86_400_000));
  }

  private async isWhole(hand: HandRef): Promise<boolean> {
    const latest = await this.latest(hand.id);
    const reach = await ReachableObjects.of(this.storeOf(hand), latest ? [latest] : []);
    return (await reach.verify()).damaged.size === 0;
  }

  private async write(
    hand: HandRef,
    runner: RunnerClient,
    { calls, isWhole }: { calls: string[]; isWhole: boolean },
    writer: ObjectWriter,
    commit: Commit,
  ): Promise<StoredCheckpoint> {
    const { config } = this;
    const before = await this.latest(hand.id);
    const base = before?.root ?? null;
    const target = { store: this.storeOf(hand), writer, maxBytes: config.sandboxes.disk_mb * 2 ** 20 };
    const scanFrom = (from: string | null): Promise<AppliedScan> =>
      runner.scan(from, (records) => applyRecords({ ...target, base: from }, records), ['kept']);
    // Nothing is built on damage. The sandbox then sends all that it has, which also mends the store.
    const changes = isWhole ? await scanFrom(base).catch(unlessDamaged) : undefined;
    const { root, changed, changedOutputs, ...found } = changes ?? (await scanFrom(null));

    let checkpointId = before?.id ?? null;
    if (root !== base) {
      const checkpoint = { id: newId('ckpt'), root, calls, createdAt: nowAfter(before?.createdAt ?? '') };
      const overflowed = await commit(async (sql) => {
        await insertCheckpoint(sql, hand, { ...checkpoint, after: before?.id }, writer.stored);
        return dropOverflow(sql, hand, config.checkpoints.history_mb * 1024);
      });
      // If this fails, the regular collection meets the same trouble, and reports it.
      if (overflowed && this.collections.length === 0) this.collect().catch(() => {});
      checkpointId = checkpoint.id;
    } else if (changed) {
      // The files are the same, and their bytes may still take the place of damaged ones.
      await commit(async () => {});
    }
    // If this is lost, the next scan sends everything, which is slow and still right.
    if (changed) await runner.ask('confirm', { root }).catch(() => {});
    // If this fails, the next request for a session's files does it.
    if (changedOutputs) await this.listOutputsOfHolders(hand).catch(() => {});
    return { checkpointId, ...found };
  }

  private async listOutputsOfHolders({ id, workspaceId }: HandRef): Promise<void> {
    const holders = this.database.read.selectFrom('session_hands').select('session_id');
    for (const { session_id } of await holders.where('hand_id', '=', id).execute())
      await this.listOutputs(workspaceId, session_id);
  }

  storeOf({ workspaceId }: Pick<HandRef, 'workspaceId'>): ObjectStore {
    return { database: this.database, blobs: this.blobs, workspaceId };
  }
}

/** Refused if the sandbox is no longer the hand's, or if the checkpoint that it builds on is no longer the latest. */
async function insertCheckpoint(
  sql: Sql,
  hand: HandRef,
  { id, root, calls, createdAt, after }: Checkpoint & { after: string | undefined },
  bytes: number,
): Promise<void> {
  const [running] = await runningHand(sql, { id: hand.id, generation: hand.generation });
  if (!running) throw new Error("The sandbox is no longer its hand's");
  const [replaced] = await replaceLatest(sql, { handId: hand.id, at: createdAt });
  if (replaced?.id !== after) throw new Error('Another checkpoint of this hand was taken meanwhile');
  await insertRow(sql, {
    id,
    workspace_id: hand.workspaceId,
    root,
    hand_id: hand.id,
    created_at: createdAt,
    kilobytes: Math.ceil(bytes / 1024),
    calls: JSON.stringify(calls),
  });
}

/** Expires a hand's oldest checkpoints early, as far as its history is over the cap. Says whether it was. */
async function dropOverflow(sql: Sql, hand: HandRef, maxKilobytes: number): Promise<boolean> {
  const [size] = await historySize(sql, { handId: hand.id });
  let excess = Number(size?.total) - maxKilobytes;
  if (excess <= 0) return false;
  // A tenth more goes, so that a hand at its cap does not start a collection with every call.
  excess += maxKilobytes / 10;
  const oldest: string[] = [];
  const history = historyOf(sql, hand.id).select(['id', 'kilobytes']).orderBy('created_at');
  for (const { id, kilobytes } of await history.execute()) {
    if (excess <= 0) break;
    oldest.push(id);
    excess -= kilobytes;
  }
  for (const batch of inBatches(oldest))
    await sql.deleteFrom('checkpoints').where('id', 'in', batch).execute();
  await noteGarbage(sql, hand.workspaceId);
  return true;
}
