// A session's outputs are the regular files under /mnt/session/outputs in the latest checkpoints of its hands.
// Their rows name the checkpoints' own chunks, so no byte is stored twice, and no path is opened.

import { hash } from 'node:crypto';
import { CHUNK_BYTES } from '../../runner/records.js';
import { inBatches } from '../../store/batches.js';
import { DamagedError, unlessDamaged } from '../../store/damage.js';
import type { Sql } from '../../store/database.js';
import { fileRow, newFile } from '../../store/file-rows.js';
import type { FileRow } from '../../store/schema.js';
import { mimeTypeOf } from '../../wire/files.js';
import { MAIN_HAND } from '../../wire/hands.js';
import { latestOfSession } from '../hand-rows.js';
import { eachObject, type ObjectStore, readSound } from './objects.js';
import { entriesOf, findPath, type TreeEntry } from './trees.js';

export const OUTPUTS_PATH = 'session/outputs';
const MAX_OUTPUTS = 10_000;

export type StoredBytes = Pick<Extract<TreeEntry, { type: 'file' }>, 'size' | 'chunks'>;
type Output = StoredBytes & { filename: string };

/** By the name of its hand, the root of each checkpoint. */
type Roots = [hand: string, root: string][];

/** Brings a session's rows up to date. A file that has not changed keeps its id. Always safe to repeat. */
export async function listOutputs(store: ObjectStore, sessionId: string): Promise<void> {
  const { database, workspaceId } = store;
  for (let done = false; !done; ) {
    // In this order, so that the roots are never older than those that they replace.
    const before = await listedRoots(database.read, sessionId);
    const latest = await rootsOf(database.read, sessionId);
    const roots = JSON.stringify(latest);
    if (roots === before) return;
    const lost = new Set<string>();
    const outputs = await outputsIn(store, latest, lost);
    // While a listing is damaged, what it may hold stays listed, and the next request looks again.
    const isWhole = lost.size === 0;
    const listed = isWhole ? roots : '';

    done = await database.write(async (sql) => {
      const session = sql.selectFrom('sessions').select('id').where('id', '=', sessionId);
      if (!(await database.locking(session).executeTakeFirst())) return true;
      if ((await listedRoots(sql, sessionId)) !== before) return false;
      await replaceRows(sql, workspaceId, sessionId, outputs, isWhole);
      await sql
        .insertInto('listed_outputs')
        .values({ workspace_id: workspaceId, session_id: sessionId, roots: listed })
        .onConflict((conflict) => conflict.column('session_id').doUpdateSet({ roots: listed }))
        .execute();
      return true;
    });
  }
}

/** Gives exactly `size` bytes, whatever a sandbox said the chunks were. Damage is found before the first is given. */
export async function* readStored(store: ObjectStore, { size, chunks }: StoredBytes): AsyncGenerator<Buffer> {
  const later = new Set(chunks.slice(1).filter((chunk) => chunk !== null));
  for await (const [, bytes] of eachObject(store, [...later])) if (!bytes) throw new DamagedError('a file');
  for (let index = 0; index * CHUNK_BYTES < size; index++) {
    const chunk = chunks[index];
    const bytes = chunk ? (await readSound(store, [chunk])).get(chunk) : undefined;
    if (chunk && !bytes) throw new DamagedError('a file');
    const length = Math.min(CHUNK_BYTES, size - index * CHUNK_BYTES);
    yield bytes?.length === length ? bytes : Buffer.concat([bytes ?? Buffer.alloc(1)], length);
  }
}

async function rootsOf(sql: Sql, sessionId: string): Promise<Roots> {
  const rows = await latestOfSession(sql, sessionId).select(['name', 'root']).orderBy('name').execute();
  return rows.flatMap(({ name, root }): Roots => (root === null ? [] : [[name, root]]));
}

async function listedRoots(sql: Sql, sessionId: string): Promise<string> {
  const listed = sql.selectFrom('listed_outputs').select('roots').where('session_id', '=', sessionId);
  return (await listed.executeTakeFirst())?.roots ?? '[]';
}

/** By digest. Past the limit, those that lie deepest are left out. */
async function outputsIn(store: ObjectStore, roots: Roots, lost: Set<string>): Promise<Map<string, Output>> {
  const outputs = new Map<string, Output>();
  for (const [hand, root] of roots) {
    const folder = await folderAt(store, root, OUTPUTS_PATH).catch(unlessDamaged);
    if (folder === undefined) lost.add('');
    const room = outputs.size + MAX_OUTPUTS;
    for await (const entries of folder ? entriesOf(store, folder, lost) : []) {
      for (const [path, entry] of entries) {
        if (entry.type !== 'file' || outputs.size === room) continue;
        const { size, chunks } = entry;
        const filename = (hand === MAIN_HAND ? '' : `${hand}/`) + readable(path);
        outputs.set(hash('sha256', JSON.stringify([hand, path, size, chunks]), 'base64url'), {
          filename,
          size,
          chunks,
        });
      }
      if (outputs.size === room) break;
    }
  }
  return outputs;
}

async function folderAt(store: ObjectStore, root: string, path: string): Promise<string | null> {
  const entry = await findPath(store, root, path);
  return entry?.type === 'folder' ? entry.tree : null;
}

/** A checkpoint's paths are bytes. What could steer a terminal, or leave a folder on Windows, is replaced. */
function readable(path: string): string {
  return Buffer.from(path, 'latin1')
    .toString()
    .replace(/[\p{Cc}\\]/gu, '_');
}

async function replaceRows(
  sql: Sql,
  workspaceId: string,
  sessionId: string,
  outputs: Map<string, Output>,
  isWhole: boolean,
): Promise<void> {
  const rows = await sql
    .selectFrom('files')
    .select(['id', 'output'])
    .where('scope_id', '=', sessionId)
    .where('output', 'is not', null)
    .execute();
  const gone = rows.filter(({ output }) => isWhole && !outputs.has(output ?? '')).map(({ id }) => id);
  for (const ids of inBatches(gone)) await sql.deleteFrom('files').where('id', 'in', ids).execute();

  const known = new Set(rows.map(({ output }) => output));
  const added = [...outputs]
    .filter(([output]) => !known.has(output))
    .map(([output, { filename, size, chunks }]): FileRow => {
      const file = newFile({ filename, mime_type: mimeTypeOf(filename), size_bytes: size }, sessionId);
      return fileRow(
        workspaceId,
        { ...file, downloadable: true },
        { output, chunks: JSON.stringify(chunks) },
      );
    });
  for (const batch of inBatches(added)) await sql.insertInto('files').values(batch).execute();
}
