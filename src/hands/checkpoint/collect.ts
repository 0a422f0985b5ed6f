// Erases stored files that no checkpoint holds. It takes no lock while it looks, and never has to look again:
// rounds.ts says why. Any number may run at once, and each may stop anywhere.

import { pace } from '../../base/time-slices.js';
import { inBatches } from '../../store/batches.js';
import { type Blobs, readRemains } from '../../store/blobs.js';
import type { Database, Sql } from '../../store/database.js';
import { fromNow, now } from '../../wire/time.js';
import { beginRound, floorOf, noteGarbage } from './collection-rounds.js';
import {
  isErased,
  locate,
  type ObjectStore,
  readSound,
  underWorkspaceLock,
  workspaceOfPack,
  writePack,
} from './objects.js';
import { ReachableObjects } from './reachable-objects.js';

/** A pack is written before its rows are. One that still has none after this long was left by a crash. */
const STRAY_AFTER_MS = 3_600_000;
/** Longer than any node stays frozen between writing a pack and committing its rows. */
const REMEMBER_ERASED_MS = 30 * 86_400_000;
const ROWS_PER_COMMIT = 1000;
const MOVES_PER_COMMIT = 200;

export async function collect(database: Database, blobs: Blobs, expireMs: number): Promise<void> {
  const storeOf = (workspaceId: string): ObjectStore => ({ database, blobs, workspaceId });
  await expire(database, storeOf, expireMs);

  const lapsed = database.read
    .selectFrom('object_holds')
    .select('workspace_id')
    .where('expires_at', '<', now());
  const workspaces = database.read.selectFrom('workspaces').select('id');
  const littered = await workspaces.where((row) => row('garbage', '>', 0).or('id', 'in', lapsed)).execute();
  const thinned = new Set<string>();
  for (const { id } of littered) await collectWorkspace(storeOf(id), thinned);

  // Bytes that no row names are really gone only with their pack, so the rest of it moves to a new one.
  const ours = new Set((await workspaces.execute()).map(({ id }) => id));
  for await (const { name, size, modifiedMs } of blobs.list()) {
    const workspaceId = workspaceOfPack(name);
    if (workspaceId === undefined || !ours.has(workspaceId)) continue;
    if (thinned.has(name) || modifiedMs < Date.now() - STRAY_AFTER_MS)
      await repack(storeOf(workspaceId), name, size);
  }
  await database.write((sql) =>
    sql.deleteFrom('erased_packs').where('erased_at', '<', fromNow(-REMEMBER_ERASED_MS)).execute(),
  );
}

function collectionsOf(sql: Sql, workspaceId: string) {
  return sql.selectFrom('workspaces').select('collections').where('id', '=', workspaceId);
}

/** A hand's latest checkpoint has not been replaced, so it never expires. */
async function expire(
  database: Database,
  storeOf: (id: string) => ObjectStore,
  expireMs: number,
): Promise<void> {
  const old = database.read.selectFrom('checkpoints').where('replaced_at', '<', fromNow(-expireMs));
  for (const { workspace_id } of await old.select('workspace_id').distinct().execute()) {
    const expired = await old.select('id').where('workspace_id', '=', workspace_id).execute();
    for (const batch of inBatches(expired.map(({ id }) => id))) {
      await underWorkspaceLock(storeOf(workspace_id), async (sql) => {
        await sql.deleteFrom('checkpoints').where('id', 'in', batch).execute();
        await noteGarbage(sql, workspace_id);
      });
    }
  }
}

/** Forgets the objects that no checkpoint reaches, and adds the packs that they were in to `thinned`. */
async function collectWorkspace(store: ObjectStore, thinned: Set<string>): Promise<void> {
  const { database, workspaceId } = store;
  const { round, floor, garbage } = await database.write((sql) => beginRound(sql, workspaceId));
  const checkpoints = database.read.selectFrom('checkpoints').where('workspace_id', '=', workspaceId);
  const live = await ReachableObjects.of(store, await checkpoints.select('root').distinct().execute());
  // A later collection may have erased a checkpoint that this one was reading, and does its work too.
  const { collections } = await collectionsOf(database.read, workspaceId).executeTakeFirstOrThrow();
  if (live.damaged.size > 0 && collections !== round) return;
  // A damaged listing may be mended. Whatever was stored by the time it was last counted on may be in it.
  const damaged = await locate(store, [...live.damaged]);
  const sparedRound = damaged.reduce((latest, row) => Math.max(latest, row.round), -1);

  const unstamped = database.read
    .selectFrom('objects')
    .where('workspace_id', '=', workspaceId)
    .where('round', '<', floor)
    .where('first_round', '>', sparedRound);
  for (let after: string | undefined = ''; after !== undefined; await pace()) {
    const page: { hash: string }[] = await unstamped
      .select('hash')
      .where('hash', '>', after)
      .orderBy('hash')
      .limit(ROWS_PER_COMMIT)
      .execute();
    const dead = page
      .map(({ hash }) => hash)
      .filter((hash) => !live.chunks.has(hash) && !live.pages.has(hash));
    if (dead.length > 0) for (const { pack } of await forget(store, dead, floor)) thinned.add(pack);
    after = page.at(-1)?.hash;
  }
  // Of collections that overlap, only the last counts the garbage off.
  await database.write((sql) =>
    sql
      .updateTable('workspaces')
      .set((row) => ({ garbage: row('garbage', '-', garbage) }))
      .where('id', '=', workspaceId)
      .where('collections', '=', round)
      .execute(),
  );
}

function forget(store: ObjectStore, hashes: string[], floor: number): Promise<{ pack: string }[]> {
  return underWorkspaceLock(store, async (sql) =>
    sql
      .deleteFrom('objects')
      .where('workspace_id', '=', store.workspaceId)
      .where('hash', 'in', hashes)
      .where('round', '<', await floorOf(sql, store.workspaceId, floor))
      .returning('pack')
      .execute(),
  );
}

/** Replaces a pack that holds bytes which no row names. A damaged object stays where it is, and so its pack does. */
async function repack(store: ObjectStore, name: string, size: number): Promise<void> {
  const rows = await objectsIn(store.database.read, name).execute();
  if (rows.length > 0 && rows.reduce((total, { length }) => total + length, 0) === size) return;
  const sound = await readSound(
    store,
    rows.map(({ hash }) => hash),
  );
  const moved = await writePack(store, sound);
  // The old copy is given up only for one that reads back the same.
  const written = Buffer.concat([...sound.values()]);
  const isCopied =
    moved[0] && written.equals(await readRemains(store.blobs, moved[0].pack, 0, written.length));
  for (const batch of inBatches(isCopied ? moved : [], MOVES_PER_COMMIT)) {
    await underWorkspaceLock(store, async (sql) => {
      if (await isErased(sql, batch)) return;
      for (const { workspace_id, hash, pack, start } of batch) {
        await sql
          .updateTable('objects')
          .set({ pack, start })
          .where('workspace_id', '=', workspace_id)
          .where('hash', '=', hash)
          .where('pack', '=', name)
          .execute();
      }
    });
  }
  await eraseIfUnused(store, name);
  // Another collection may have moved them first.
  if (moved[0]) await eraseIfUnused(store, moved[0].pack);
}

async function eraseIfUnused(store: ObjectStore, pack: string): Promise<void> {
  const unused = await underWorkspaceLock(store, async (sql) => {
    if (await objectsIn(sql, pack).limit(1).executeTakeFirst()) return false;
    await sql
      .insertInto('erased_packs')
      .values({ pack, erased_at: now() })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return true;
  });
  if (unused) await store.blobs.delete(pack);
}

function objectsIn(sql: Sql, pack: string) {
  return sql.selectFrom('objects').selectAll().where('pack', '=', pack);
}
