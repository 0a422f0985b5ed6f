// Copies memories from one store to another, a few in each transaction, so that no other request waits long.

import { inSteps } from '../../store/batches.js';
import type { Sql } from '../../store/database.js';
import { MemoryConflict } from '../../wire/memory.js';
import { textsOf } from './rows.js';
import type { MemoryWriter } from './writer.js';

const STEP = { memories: 40, bytes: 512 * 1024 };

/** Makes a memory of each of the first few versions, and gives the rest. One that has been redacted is left out. */
export async function copySome(sql: Sql, to: MemoryWriter, versionIds: string[]): Promise<string[]> {
  const next = versionIds.slice(0, STEP.memories);
  const rows = await sql
    .selectFrom('memory_versions')
    .select(['id', 'path', 'size'])
    .where('id', 'in', next)
    .execute();
  const versions = new Map(rows.map((row) => [row.id, row]));
  const [step = []] = inSteps(next, (id) => versions.get(id)?.size ?? 0, STEP.bytes);
  const texts = await textsOf(sql, step);
  for (const id of step) {
    const [path, text] = [versions.get(id)?.path, texts.get(id)];
    if (path && text !== undefined) await to.create(path, text).catch(unlessTaken);
  }
  return versionIds.slice(step.length);
}

/** What someone has meanwhile written to the copy stays. */
function unlessTaken(error: unknown): void {
  if (!(error instanceof MemoryConflict)) throw error;
}
