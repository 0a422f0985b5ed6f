// Reads every stored byte that something still needs, and names what is hurt. It writes nothing, and uses only what
// every format has, so it suits a backup, and a store that a server is using.

import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { groupBy } from '../../base/group-by.js';
import { ReachableObjects } from '../../hands/checkpoint/reachable-objects.js';
import { type Blobs, FolderBlobs } from '../../store/blobs.js';
import { isSound } from '../../store/contents.js';
import { someOf } from '../../store/damage.js';
import { DATA } from '../../store/data-dir.js';
import type { Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import { queriesOn } from '../../store/sqlite.js';
import type { FileResource } from '../../wire/files.js';
import { count } from '../client/format.js';
import { safe } from '../safe-text.js';

/** Gives a line for each thing that is hurt. */
export async function findDamage(sql: Sql, blobs: Blobs): Promise<string[]> {
  const hurt: string[][] = [];
  for (const { id } of await sql.selectFrom('workspaces').select('id').execute())
    hurt.push(await hurtCheckpoints(sql, blobs, id), await hurtContents(sql, blobs, id));
  return hurt.flat();
}

/** Of a data folder or a backup. */
export async function findDamageIn(folder: string): Promise<string[]> {
  const connection = new Sqlite(join(folder, DATA.database), { readonly: true });
  try {
    return await findDamage(queriesOn(connection), new FolderBlobs(join(folder, DATA.blobs)));
  } finally {
    connection.close();
  }
}

/** Stops a command that would copy damage, unless it was told to go on. */
export function requireWhole(hurt: string[], allowDamage = false): void {
  if (hurt.length === 0) return;
  const report = safe(`Some stored files are damaged:\n${hurt.map((line) => `  ${line}`).join('\n')}`);
  if (!allowDamage)
    throw new Error(
      `${report}\nMend them as docs/reference/server/storage.md says, or add --allow-damage to copy all the rest.`,
    );
  console.error(`${report}\nAll the rest is copied.`);
}

async function hurtCheckpoints(sql: Sql, blobs: Blobs, workspaceId: string): Promise<string[]> {
  const checkpoints = sql
    .selectFrom('checkpoints')
    .select(['id', 'hand_id', 'root', 'replaced_at'])
    .where('workspace_id', '=', workspaceId);
  const all = await checkpoints.execute();
  const reach = await (
    await ReachableObjects.of({ database: { read: sql }, blobs, workspaceId }, all)
  ).verify();
  if (reach.damaged.size === 0) return [];

  // One that has expired meanwhile was rightly collected.
  const remaining = new Set((await checkpoints.execute()).map(({ id }) => id));
  const lines: string[] = [];
  for (const [handId, own] of groupBy(all, ({ hand_id }) => hand_id)) {
    const earlier = { paths: new Set<string>(), checkpoints: 0 };
    for (const { id, root, replaced_at } of own) {
      const lost = remaining.has(id) ? await reach.lostFrom(root) : [];
      if (lost.length === 0) continue;
      if (replaced_at === null)
        lines.push(`${await ownersOf(sql, handId)}, latest checkpoint: ${lost.join(', ')}`);
      else earlier.checkpoints++;
      if (replaced_at !== null) for (const path of lost) earlier.paths.add(path);
    }
    const which = count(earlier.checkpoints, 'earlier checkpoint');
    if (earlier.checkpoints > 0)
      lines.push(`${await ownersOf(sql, handId)}, ${which}: ${someOf([...earlier.paths])}`);
  }
  return lines;
}

async function ownersOf(sql: Sql, handId: string): Promise<string> {
  const holders = sql.selectFrom('session_hands').select(['session_id', 'name']);
  const own = await holders.where('hand_id', '=', handId).execute();
  if (own.length > 0)
    return someOf(own.map(({ session_id, name }) => `Session ${session_id} (hand ${name})`));
  const claims = sql.selectFrom('checkpoint_claims').select('hand_id').where('owner_id', '=', handId);
  const forks = await holders.where('hand_id', 'in', claims).execute();
  return `The history of ${someOf(forks.map(({ session_id }) => session_id)) || handId}`;
}

async function hurtContents(sql: Sql, blobs: Blobs, workspaceId: string): Promise<string[]> {
  const held = sql
    .selectFrom('contents')
    .selectAll()
    .where('workspace_id', '=', workspaceId)
    .where('id', 'in', sql.selectFrom('content_holds').select('content_id'));
  const lines: string[] = [];
  for (const row of await held.execute()) {
    if (await isSound(blobs, row)) continue;
    // One that has been deleted meanwhile has no holder.
    const holds = sql.selectFrom('content_holds').select('owner_id').where('content_id', '=', row.id);
    for (const { owner_id } of await holds.execute()) lines.push(await holderNamed(sql, owner_id));
  }
  return lines;
}

async function holderNamed(sql: Sql, id: string): Promise<string> {
  const file = await sql
    .selectFrom('files')
    .select(['body', 'scope_id'])
    .where('id', '=', id)
    .executeTakeFirst();
  if (file) {
    const name = JSON.stringify(fromJson<FileResource>(file.body).filename);
    return `File ${id} (${name})${file.scope_id ? ` of session ${file.scope_id}` : ''}`;
  }
  const version = await sql
    .selectFrom('skill_versions')
    .select(['body', 'skill_id'])
    .where('id', '=', id)
    .executeTakeFirst();
  if (version)
    return `Skill ${version.skill_id} (${fromJson<{ name: string }>(version.body).name}), version ${id}`;
  return `A skill in ${await ownersOf(sql, id)}`;
}
