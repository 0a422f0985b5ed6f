// Large bytes, such as a file's, kept as numbered pieces in the blobs. They stay while something holds them.

import { createHash } from 'node:crypto';
import { ApiError } from '../wire/errors.js';
import { newId } from '../wire/ids.js';
import { fromNow, now } from '../wire/time.js';
import { inBatches } from './batches.js';
import { type Blobs, readRemains } from './blobs.js';
import { DamagedError, readThrough, unlessDamaged } from './damage.js';
import type { Database, Sql } from './database.js';
import type { ContentRow } from './schema.js';

const PIECE_BYTES = 4 * 2 ** 20;
/** How long content may wait for its next piece, or for its first hold. */
const SPARED_MS = 3_600_000;
/** How many earlier copies of the same bytes a write checks. Those that are known to be damaged come first. */
const TWINS_CHECKED = 3;

export interface Content {
  id: string;
  size: number;
  /** In hex. */
  sha256: string;
}

export class Contents {
  constructor(
    private readonly database: Database,
    private readonly blobs: Blobs,
  ) {}

  /** Resolves once the bytes are durable. Hold or discard the result. If `chunks` throws, nothing is kept. */
  async write(workspaceId: string, chunks: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<Content> {
    const row = { id: newId('blob'), workspace_id: workspaceId, size: 0, sha256: '' };
    // The row comes first, so a piece that has none is always garbage.
    await this.database.write((sql) =>
      sql
        .insertInto('contents')
        .values({ ...row, spared_until: fromNow(SPARED_MS), checked_at: now() })
        .execute(),
    );
    const hash = createHash('sha256');
    try {
      for await (const piece of inPieces(chunks)) {
        await this.blobs.put(pieceName(row, row.size / PIECE_BYTES), piece);
        hash.update(piece);
        row.size += piece.length;
        if (piece.length === PIECE_BYTES) await this.record(row);
      }
      row.sha256 = hash.digest('hex');
      await this.record(row);
      await this.mendTwins(row).catch(() => {}); // The next write of these bytes tries again.
      return { id: row.id, size: row.size, sha256: row.sha256 };
    } catch (error) {
      await this.erase(row).catch(() => {}); // The next collection finds what is left.
      throw error;
    }
  }

  /** The last piece is given only if the whole is as it was written. */
  async *read(id: string): AsyncGenerator<Buffer> {
    const row = await this.database.read
      .selectFrom('contents')
      .selectAll()
      .where('id', '=', id)
      .executeTakeFirstOrThrow(() => new Error(`The content ${id} has been erased.`));
    try {
      yield* readPieces(this.blobs, row);
    } catch (error) {
      if (error instanceof DamagedError) await this.noteChecked(id, '').catch(() => {});
      throw error;
    }
  }

  /** Keeps content until its owner, which is anything with an id, lets go. Throws if it has been erased. */
  async hold(sql: Sql, id: string, ownerId: string): Promise<void> {
    await holdContent(sql, id, ownerId);
  }

  /** Lets go of all that an owner holds. */
  async release(sql: Sql, ownerId: string): Promise<void> {
    await releaseContents(sql, ownerId);
  }

  /** Erases content now, unless something holds it. */
  async discard(id: string): Promise<void> {
    for (const row of await this.forget([id], false))
      for (const { name } of piecesOf(row)) await this.blobs.delete(name);
  }

  /** Erases what nothing holds, and the pieces that a crash left. */
  async collect(): Promise<void> {
    const { read } = this.database;
    const due = await unheld(read).where('spared_until', '<', now()).execute();
    for (const ids of inBatches(due.map(({ id }) => id))) await this.forget(ids, true);

    const ours = new Set((await read.selectFrom('workspaces').select('id').execute()).map(({ id }) => id));
    const pieces: { name: string; id: string }[] = [];
    for await (const { name } of this.blobs.list()) {
      const [, id, workspaceId = ''] = /^(blob_\w+)\.\d+\.(\w+)(\.part)?$/.exec(name) ?? [];
      if (id && ours.has(workspaceId)) pieces.push({ name, id });
    }
    for (const batch of inBatches(pieces)) {
      const ids = batch.map(({ id }) => id);
      const rows = await read.selectFrom('contents').select('id').where('id', 'in', ids).execute();
      const live = new Set(rows.map(({ id }) => id));
      for (const { name, id } of batch) if (!live.has(id)) await this.blobs.delete(name);
    }
  }

  /** Writes sound content over the damaged copies of the same bytes. */
  private async mendTwins(sound: Hashed): Promise<void> {
    const twins = await this.database.read
      .selectFrom('contents')
      .selectAll()
      .where('workspace_id', '=', sound.workspace_id)
      .where('sha256', '=', sound.sha256)
      .where('id', '!=', sound.id)
      .orderBy('checked_at')
      .limit(TWINS_CHECKED)
      .execute();
    for (const twin of twins) {
      if (!(await isSound(this.blobs, twin))) {
        let index = 0;
        for await (const piece of readPieces(this.blobs, sound))
          await this.blobs.put(pieceName(twin, index++), piece);
      }
      await this.noteChecked(twin.id, now());
    }
  }

  private async noteChecked(id: string, checked_at: string): Promise<void> {
    await this.database.write((sql) =>
      sql.updateTable('contents').set({ checked_at }).where('id', '=', id).execute(),
    );
  }

  private async record({ id, size, sha256 }: Content): Promise<void> {
    await this.database.write((sql) =>
      sql
        .updateTable('contents')
        .set({ size, sha256, spared_until: fromNow(SPARED_MS) })
        .where('id', '=', id)
        .returning('id')
        .executeTakeFirstOrThrow(() => new Error('The upload stalled for so long that it was erased.')),
    );
  }

  private async erase(row: Stored): Promise<void> {
    await this.forget([row.id], false);
    for (const { name } of piecesOf(row)) await this.blobs.delete(name);
  }

  /** Deletes the rows of those that nothing holds, and gives them. */
  private forget(ids: string[], onlyIfDue: boolean): Promise<Stored[]> {
    return this.database.write(async (sql) => {
      // A statement of its own, so that the next sees any hold that this had to wait for.
      await this.database
        .locking(sql.selectFrom('contents').select('id').where('id', 'in', ids).orderBy('id'))
        .execute();
      return sql
        .deleteFrom('contents')
        .where('id', 'in', unheld(sql).where('id', 'in', ids))
        .$if(onlyIfDue, (query) => query.where('spared_until', '<', now()))
        .returningAll()
        .execute();
    });
  }
}

export async function holdContent(sql: Sql, id: string, ownerId: string): Promise<void> {
  // The update also keeps a collection off the row until the commit.
  const { workspace_id } = await sql
    .updateTable('contents')
    .set({ spared_until: '' })
    .where('id', '=', id)
    .returning('workspace_id')
    .executeTakeFirstOrThrow(
      () => new ApiError(409, 'A file or skill that this request names has just been deleted.'),
    );
  await sql
    .insertInto('content_holds')
    .values({ workspace_id, content_id: id, owner_id: ownerId })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** Hold several in this order, so that two transactions never wait for each other's locks. */
export function inLockOrder<Item extends { contentId: string }>(items: Item[]): Item[] {
  return items.toSorted((a, b) => (a.contentId < b.contentId ? -1 : 1));
}

export async function releaseContents(sql: Sql, ownerId: string): Promise<void> {
  await sql.deleteFrom('content_holds').where('owner_id', '=', ownerId).execute();
}

type Stored = Pick<ContentRow, 'id' | 'workspace_id' | 'size'>;

type Hashed = Stored & Pick<ContentRow, 'sha256'>;

async function* readPieces(blobs: Blobs, row: Hashed): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  const pieces = piecesOf(row);
  for (const piece of pieces) {
    const bytes = await readRemains(blobs, piece.name, 0, piece.size);
    hash.update(bytes);
    if (bytes.length < piece.size || (piece === pieces.at(-1) && hash.digest('hex') !== row.sha256))
      throw new DamagedError('an upload or a skill');
    yield bytes;
  }
}

export async function isSound(blobs: Blobs, row: Hashed): Promise<boolean> {
  return (await readThrough(readPieces(blobs, row)).then(() => true, unlessDamaged)) ?? false;
}

/** The blobs that content is kept in. */
export function piecesOf(row: Stored): { name: string; size: number }[] {
  return Array.from({ length: Math.ceil(row.size / PIECE_BYTES) }, (_, index) => ({
    name: pieceName(row, index),
    size: Math.min(PIECE_BYTES, row.size - index * PIECE_BYTES),
  }));
}

/** A piece is named for its workspace, so that no installation takes another's for garbage. */
function pieceName({ id, workspace_id }: Stored, index: number): string {
  return `${id}.${index}.${workspace_id}`;
}

function unheld(sql: Sql) {
  return sql
    .selectFrom('contents')
    .select('id')
    .where((row) =>
      row.not(
        row.exists(
          row.selectFrom('content_holds').select('owner_id').whereRef('content_id', '=', 'contents.id'),
        ),
      ),
    );
}

/** Every piece is in the same buffer, so each must be used before the next is asked for. */
async function* inPieces(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  const piece = Buffer.allocUnsafe(PIECE_BYTES);
  let filled = 0;
  for await (const chunk of chunks) {
    for (let taken = 0; taken < chunk.length; ) {
      const copied = chunk.copy(piece, filled, taken);
      taken += copied;
      filled = (filled + copied) % PIECE_BYTES;
      if (filled === 0) yield piece;
    }
  }
  if (filled > 0) yield piece.subarray(0, filled);
}
