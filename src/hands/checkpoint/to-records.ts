import { hash } from 'node:crypto';
import { pace } from '../../base/time-slices.js';
import { CHUNK_BYTES, type FileRecord, type Framed } from '../../runner/records.js';
import { type ObjectStore, readSound } from './objects.js';
import { entriesOf, type TreeEntry } from './trees.js';

const READ_BYTES = 8 * 1024 * 1024;
const READ_OBJECTS = 2000;

/** A record whose body is still to be read. */
type Planned = { record: FileRecord; chunk?: string | null; size: number };

/** Its body is null if the chunk is damaged. */
type Read = [record: FileRecord, body: Buffer | undefined | null];

/** The records that rebuild a checkpoint, each folder before its contents. What is damaged is left out, and added to `lost`. */
export async function* recordsOf(
  store: ObjectStore,
  root: string,
  lost: Set<string>,
): AsyncGenerator<Framed> {
  let path = '';
  for await (const batch of readBatches(store, root, lost)) {
    for (const [record, body] of batch) {
      if ('path' in record) path = record.path;
      if (lost.has(path)) continue;
      const isTwinLost = record.type === 'file' && record.sameAs !== undefined && lost.has(record.sameAs);
      if (body === null || isTwinLost) {
        lost.add(path);
        // Its first chunks have been sent, and no file is left in part.
        if (record.type === 'more') yield [{ type: 'removed', path }];
      } else {
        yield [record, body];
      }
      await pace();
    }
  }
  yield [{ type: 'end' }];
}

/** A batch is read while the last is sent. */
async function* readBatches(store: ObjectStore, root: string, lost: Set<string>): AsyncGenerator<Read[]> {
  let last: Promise<Read[]> | Read[] = [];
  for await (const batch of batchesOf(store, root, lost)) {
    const next = withBodies(store, batch);
    // If it fails, that is thrown in its turn.
    next.catch(() => {});
    yield await last;
    last = next;
  }
  yield await last;
}

async function* batchesOf(store: ObjectStore, root: string, lost: Set<string>): AsyncGenerator<Planned[]> {
  const firstNames = new Map<string, string>();
  let batch: Planned[] = [];
  let size = 0;
  for await (const entries of entriesOf(store, root, lost)) {
    for (const planned of entries.flatMap(([path, entry]) => plan(path, entry, firstNames))) {
      batch.push(planned);
      size += planned.size;
      if (size < READ_BYTES && batch.length < READ_OBJECTS) continue;
      yield batch;
      [batch, size] = [[], 0];
    }
  }
  yield batch;
}

/** The same for the names of one file. It can change between the reading of two, which are joined only if read alike. */
export function linkIdentity({
  link,
  size,
  chunks,
}: Extract<TreeEntry, { type: 'file' }>): string | undefined {
  return link && hash('sha256', `${link} ${size} ${chunks}`, 'base64url');
}

function plan(path: string, entry: TreeEntry, firstNames: Map<string, string>): Planned[] {
  const described = { path, mode: entry.mode, mtime: entry.mtime, owner: entry.owner };
  if (entry.type === 'hidden') return [{ record: { type: 'hidden', ...described }, size: 0 }];
  if (entry.type === 'folder')
    return [{ record: { type: 'folder', replaces: entry.replaces, ...described }, size: 0 }];
  if (entry.type === 'symlink')
    return [{ record: { type: 'symlink', target: entry.target, ...described }, size: 0 }];
  const { link, size } = entry;
  const identity = linkIdentity(entry);
  const sameAs = identity && firstNames.get(identity);
  if (sameAs) return [{ record: { type: 'file', size, sameAs, ...described }, size: 0 }];
  if (identity) firstNames.set(identity, path);
  const [first, ...rest] = entry.chunks;
  return [
    {
      record: { type: 'file', size, link, ...described },
      chunk: first,
      size: Math.min(entry.size, CHUNK_BYTES),
    },
    ...rest.map((chunk): Planned => ({ record: { type: 'more' }, chunk, size: CHUNK_BYTES })),
  ];
}

async function withBodies(store: ObjectStore, batch: Planned[]): Promise<Read[]> {
  const objects = await readSound(
    store,
    batch.flatMap(({ chunk }) => chunk ?? []),
  );
  return batch.map(({ record, chunk }) => [record, chunk ? (objects.get(chunk) ?? null) : undefined]);
}
