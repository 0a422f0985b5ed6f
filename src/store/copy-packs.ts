import { Readable } from 'node:stream';
import type Sqlite from 'better-sqlite3';
import { type Blobs, readRemains } from './blobs.js';
import { piecesOf } from './contents.js';
import type { ContentRow } from './schema.js';

const AT_ONCE = 4;

interface Named {
  name: string;
  size: number;
}

/** The blobs that a database needs: the packs of checkpoints, and the pieces of content that is held. */
export function blobsNamedIn(source: Sqlite.Database): Named[] {
  const packs = source.prepare<[], Named>(
    'select pack as name, max(start + length) as size from objects group by pack',
  );
  const contents = source.prepare<[], ContentRow>(
    'select * from contents where id in (select content_id from content_holds)',
  );
  return [...packs.all(), ...contents.all().flatMap(piecesOf)];
}

/** Copies what there is of the blobs that a database names, and reads each back. Gives their number. */
export async function copyPacks(
  source: Sqlite.Database,
  { from, to }: { from: Blobs; to: Blobs },
  progress: (done: number, total: number) => void,
): Promise<number> {
  const blobs = blobsNamedIn(source);
  let done = 0;
  const copy = async ({ name, size }: Named): Promise<void> => {
    const bytes = await readRemains(from, name, 0, size);
    const isThere = async (): Promise<boolean> => bytes.equals(await readRemains(to, name, 0, bytes.length));
    if (!(await isThere())) {
      await to.put(name, bytes);
      if (!(await isThere())) throw new Error(`The copy of the blob ${name} reads back differently.`);
    }
    progress(++done, blobs.length);
  };
  await Readable.from(blobs).forEach(copy, { concurrency: AT_ONCE });
  return blobs.length;
}
