// Content by its hash, within one workspace. Many objects share one blob, a pack, and rows say where each is.

import { hash as digest } from 'node:crypto';
import { pace } from '../../base/time-slices.js';
import { inBatches, inSteps } from '../../store/batches.js';
import { type Blobs, readRemains } from '../../store/blobs.js';
import type { Database, Sql } from '../../store/database.js';
import { prepared } from '../../store/prepared.js';
import type { ObjectRow } from '../../store/schema.js';
import { newId } from '../../wire/ids.js';
import { CollectedError, lockWorkspace, noteGarbage, ObjectHold, stampObjects } from './collection-rounds.js';

const PACK_BYTES = 8 * 1024 * 1024;
const PACK_OBJECTS = 2000;
const READS_AT_ONCE = 8;
/** Reading through a gap this small is cheaper than a second read. */
const GAP_BYTES = 64 * 1024;

/** All that it takes to read. */
export interface ObjectSource {
  database: Pick<Database, 'read'>;
  blobs: Pick<Blobs, 'read'>;
  workspaceId: string;
}

export interface ObjectStore extends ObjectSource {
  database: Database;
  blobs: Blobs;
}

type Recorded = ObjectRow & { round: number };

const objectRows = prepared((sql, ...wanted: { workspaceId: string; hash: string }[]) =>
  sql
    .selectFrom('objects')
    .selectAll()
    .where('workspace_id', '=', wanted[0]?.workspaceId ?? '')
    .where(
      'hash',
      'in',
      wanted.map(({ hash }) => hash),
    ),
);
const erasedPack = prepared((sql, { pack }: { pack: string }) =>
  sql.selectFrom('erased_packs').select('pack').where('pack', '=', pack),
);
const upsertObjects = prepared((sql, ...rows: (Recorded & { first_round: number })[]) =>
  sql
    .insertInto('objects')
    .values(rows)
    .onConflict((conflict) =>
      conflict.columns(['workspace_id', 'hash']).doUpdateSet((row) => ({
        round: row.ref('excluded.round'),
        pack: row.ref('excluded.pack'),
        start: row.ref('excluded.start'),
      })),
    ),
);

function hashOf(bytes: Buffer): string {
  return digest('sha256', bytes, 'base64url');
}

/** Gives an object's content, if these stored bytes are sound. They are a slice of a larger read. */
type Verify = (hash: string, bytes: Buffer) => Buffer | undefined;

function ifHashMatches(hash: string, bytes: Buffer): Buffer | undefined {
  if (hashOf(bytes) !== hash) return undefined;
  // A copy, if a slice would keep alive much more than itself.
  return bytes.length < GAP_BYTES ? Buffer.from(bytes) : bytes;
}

/** Collects objects, and stores those that the workspace lacks. A small write costs one transaction, and has no hold. */
export class ObjectWriter {
  /** How many of the bytes that were added were new. */
  stored = 0;
  private readonly hashes = new Set<string>();
  private readonly hold: ObjectHold;
  private pending = new Map<string, Buffer>();
  private size = 0;
  /** What the next commit must record: the rows of the newest pack, and what it left out as already stored. */
  private unrecorded: { rows: ObjectRow[]; reused: string[] } = { rows: [], reused: [] };

  constructor(private readonly store: ObjectStore) {
    this.hold = new ObjectHold(store.database, store.workspaceId);
  }

  async add(bytes: Buffer): Promise<string> {
    await pace();
    const hash = hashOf(bytes);
    if (this.hashes.has(hash)) return hash;
    this.hashes.add(hash);
    // A copy, since a slice would keep alive the whole buffer that it was cut from.
    this.pending.set(hash, Buffer.from(bytes));
    this.size += bytes.length;
    if (this.size >= PACK_BYTES || this.pending.size >= PACK_OBJECTS) {
      await this.protect();
      await this.commit(async () => {});
    }
    return hash;
  }

  /** From now on, no collection takes what this writer counts on. */
  async protect(): Promise<void> {
    if (!this.hold.isTaken) await underWorkspaceLock(this.store, (sql, round) => this.hold.take(sql, round));
  }

  /** For a transaction of the caller's own that names objects after `commit`. The writer must be protected. */
  async confirmHold(sql: Sql): Promise<void> {
    await lockWorkspace(sql, this.store.workspaceId);
    await this.hold.confirm(sql);
  }

  /** Writes what is pending to a pack, and gives its rows. */
  async pack(): Promise<ObjectRow[]> {
    const { store, pending: objects } = this;
    [this.pending, this.size] = [new Map(), 0];
    const hashes = [...objects.keys()];
    const recorded = this.hold.isTaken
      ? await underWorkspaceLock(store, (sql, round) => stampObjects(sql, store.workspaceId, hashes, round))
      : hashes;
    // A stored copy is counted on only once it has been read. A damaged one is replaced, for everyone who names it.
    const ifSame: Verify = (hash, bytes) =>
      objects.get(hash)?.equals(bytes) ? objects.get(hash) : undefined;
    const known = [...(await readRows(store, await locate(store, recorded), ifSame)).keys()];
    for (const hash of known) objects.delete(hash);
    for (const { length } of objects.values()) this.stored += length;
    this.unrecorded = { rows: await writePack(store, objects), reused: this.hold.isTaken ? [] : known };
    return this.unrecorded.rows;
  }

  /** Runs `change` in the transaction that makes the objects added so far safe to name. */
  async commit<Result>(change: (sql: Sql) => Promise<Result>): Promise<Result> {
    await this.pack();
    const { rows, reused } = this.unrecorded;
    const result = await underWorkspaceLock(this.store, async (sql, round) => {
      await this.hold.confirm(sql);
      if ((await stampObjects(sql, this.store.workspaceId, reused, round)).length < reused.length)
        throw new CollectedError();
      if (await isErased(sql, rows)) throw new CollectedError();
      await insertObjects(sql, rows, round);
      return change(sql);
    });
    this.unrecorded = { rows: [], reused: [] };
    return result;
  }

  /** Hands what a failed write stored to the next collection. Failing that, it goes later, as a stray. */
  async abandon(): Promise<void> {
    if (this.hashes.size === 0) return;
    const { rows } = this.unrecorded;
    await underWorkspaceLock(this.store, async (sql, round) => {
      if (!(await isErased(sql, rows))) await insertObjects(sql, rows, round);
      await noteGarbage(sql, this.store.workspaceId);
    }).catch(() => {});
  }

  close(): Promise<void> {
    return this.hold.release();
  }
}

/** A transaction under the workspace's lock. */
export function underWorkspaceLock<Result>(
  { database, workspaceId }: ObjectStore,
  work: (sql: Sql, round: number) => Promise<Result>,
): Promise<Result> {
  return database.write(async (sql) => work(sql, await lockWorkspace(sql, workspaceId)));
}

/** A pack is named for its workspace, so that no installation takes another's for a stray. */
export function workspaceOfPack(name: string): string | undefined {
  return /^pack_01\w{22}\.(\w+)(\.part)?$/.exec(name)?.[1];
}

export async function writePack(
  { blobs, workspaceId }: ObjectStore,
  objects: Map<string, Buffer>,
): Promise<ObjectRow[]> {
  if (objects.size === 0) return [];
  const pack = `${newId('pack')}.${workspaceId}`;
  await blobs.put(pack, Buffer.concat([...objects.values()]));
  let end = 0;
  return [...objects].map(([hash, { length }]) => {
    end += length;
    return { workspace_id: workspaceId, hash, pack, start: end - length, length };
  });
}

/** Whether the new pack that these rows are for waited so long that it was taken for a stray. */
export async function isErased(sql: Sql, [row]: ObjectRow[]): Promise<boolean> {
  return row !== undefined && (await erasedPack(sql, { pack: row.pack })).length > 0;
}

/** An object that has a row already moves to its new copy, since the old one may be damaged. */
export async function insertObjects(sql: Sql, rows: ObjectRow[], round = 0): Promise<void> {
  for (const batch of inBatches(rows))
    await upsertObjects(sql, ...batch.map((row) => ({ ...row, round, first_round: round })));
}

/** In the order given, with about a pack's worth in memory at once. One that is damaged or collected is undefined. */
export async function* eachObject(
  source: ObjectSource,
  hashes: string[],
): AsyncGenerator<[hash: string, bytes: Buffer | undefined]> {
  for (const batch of inBatches(hashes)) {
    const located = new Map((await locate(source, batch)).map((row) => [row.hash, row]));
    for (const due of inSteps(batch, (hash) => located.get(hash)?.length ?? 0, PACK_BYTES)) {
      const objects = await readRows(
        source,
        due.flatMap((each) => located.get(each) ?? []),
      );
      for (const each of due) yield [each, objects.get(each)];
    }
  }
}

/** Leaves out those that are damaged or collected. It throws only if the store cannot be read. */
export async function readSound(source: ObjectSource, hashes: string[]): Promise<Map<string, Buffer>> {
  return readRows(source, await locate(source, [...new Set(hashes)]));
}

/** An object that a collection moves is followed, however often. It is damaged once one place has failed twice. */
async function readRows(
  source: ObjectSource,
  located: ObjectRow[],
  verify: Verify = ifHashMatches,
): Promise<Map<string, Buffer>> {
  const objects = new Map<string, Buffer>();
  const failed = new Set<string>();
  for (let rows = located; rows.length > 0; ) {
    const again: string[] = [];
    const readSpan = async ({ pack, start, end, rows }: Span): Promise<void> => {
      const span = await readRemains(source.blobs, pack, start, end - start);
      for (const row of rows) {
        await pace();
        const bytes = span.subarray(row.start - start, row.start - start + row.length);
        const place = `${pack} ${row.start}`;
        const content = verify(row.hash, bytes);
        if (content) objects.set(row.hash, content);
        else if (!failed.has(place)) {
          failed.add(place);
          again.push(row.hash);
        }
      }
    };
    const spans = spansOf(rows).values();
    const readRest = async (): Promise<void> => {
      for (const span of spans) await readSpan(span);
    };
    await Promise.all(Array.from({ length: READS_AT_ONCE }, readRest));
    rows = await locate(source, again);
  }
  return objects;
}

/**
 * For one short job whose reads run backwards through a pack. Each brings a gap's worth of what lies before it.
 * A read that is repeated goes to the store, since that is the second look at bytes which seemed damaged.
 */
export function readingBackwards({ database, blobs, workspaceId }: ObjectSource): ObjectSource {
  let last: { pack: string; start: number; bytes: Buffer; given: Set<number> } | undefined;
  const read: Blobs['read'] = async (pack, offset, length) => {
    const end = offset + length;
    if (
      last?.pack !== pack ||
      offset < last.start ||
      end > last.start + last.bytes.length ||
      last.given.has(offset)
    ) {
      const start = Math.max(offset - GAP_BYTES, 0);
      last = { pack, start, bytes: await blobs.read(pack, start, end - start), given: new Set() };
    }
    last.given.add(offset);
    return last.bytes.subarray(offset - last.start, end - last.start);
  };
  return { database, blobs: { read }, workspaceId };
}

export async function locate({ database, workspaceId }: ObjectSource, hashes: string[]): Promise<Recorded[]> {
  const found: Recorded[] = [];
  for (const batch of inBatches(hashes)) {
    await pace();
    found.push(...(await objectRows(database.read, ...batch.map((hash) => ({ workspaceId, hash })))));
  }
  return found;
}

interface Span {
  pack: string;
  start: number;
  end: number;
  rows: ObjectRow[];
}

function spansOf(rows: ObjectRow[]): Span[] {
  const spans: Span[] = [];
  for (const row of rows.sort((a, b) => (a.pack === b.pack ? a.start - b.start : a.pack < b.pack ? -1 : 1))) {
    const last = spans.at(-1);
    const end = row.start + row.length;
    if (last?.pack === row.pack && row.start - last.end <= GAP_BYTES) {
      last.end = end;
      last.rows.push(row);
    } else {
      spans.push({ pack: row.pack, start: row.start, end, rows: [row] });
    }
  }
  return spans;
}
