// How writers, readers and collections on any number of nodes keep out of each other's way.
//
// Each collection of a workspace begins a new round. Whoever counts on an object stamps it with the round, and a
// collection erases only what no checkpoint reached when it began and nobody has stamped since. Work that takes
// long has a hold, which makes later collections spare the stamps of its own round too.
// Rounds, stamps and holds change only under the workspace's lock. No clock decides whether a file is safe.

import { randomUUID } from 'node:crypto';
import { inBatches } from '../../store/batches.js';
import type { Database, Sql } from '../../store/database.js';
import { prepared } from '../../store/prepared.js';
import { fromNow, now } from '../../wire/time.js';

const HOLD_MS = 600_000;
const RENEW_MS = 60_000;

/** A collection took something that work under way had counted on. */
export class CollectedError extends Error {
  constructor() {
    super('Stored files were collected while they were in use');
  }
}

/** It is an update because `for update` would also hold up every insert that names the workspace. */
const touchWorkspace = prepared((sql, { workspaceId }: { workspaceId: string }) =>
  sql
    .updateTable('workspaces')
    .set((row) => ({ collections: row.ref('collections') }))
    .where('id', '=', workspaceId)
    .returning('collections'),
);

/** Gives the round. */
export async function lockWorkspace(sql: Sql, workspaceId: string): Promise<number> {
  const [row] = await touchWorkspace(sql, { workspaceId });
  if (!row) throw new Error(`The workspace ${workspaceId} has been deleted.`);
  return row.collections;
}

/** Has the next collection look at a workspace, since it has lost a checkpoint. */
export async function noteGarbage(sql: Sql, workspaceId: string): Promise<void> {
  await sql
    .updateTable('workspaces')
    .set((row) => ({ garbage: row('garbage', '+', 1) }))
    .where('id', '=', workspaceId)
    .execute();
}

/** Gives those of the objects that exist. */
export async function stampObjects(
  sql: Sql,
  workspaceId: string,
  hashes: string[],
  round: number,
): Promise<string[]> {
  const found: string[] = [];
  for (const batch of inBatches(hashes)) {
    const update = sql.updateTable('objects').set({ round }).where('workspace_id', '=', workspaceId);
    for (const { hash } of await update.where('hash', 'in', batch).returning('hash').execute())
      found.push(hash);
  }
  return found;
}

/** Begins a round, and ends the holds of nodes that have gone quiet. Stamps from `floor` on must be spared. */
export async function beginRound(
  sql: Sql,
  workspaceId: string,
): Promise<{ round: number; floor: number; garbage: number }> {
  const { collections: round, garbage } = await sql
    .updateTable('workspaces')
    .set((row) => ({ collections: row('collections', '+', 1) }))
    .where('id', '=', workspaceId)
    .returning(['collections', 'garbage'])
    .executeTakeFirstOrThrow();
  await sql
    .deleteFrom('object_holds')
    .where('workspace_id', '=', workspaceId)
    .where('expires_at', '<', now())
    .execute();
  return { round, floor: await floorOf(sql, workspaceId, round), garbage };
}

/** The round of the oldest hold, if that is before `round`. */
export async function floorOf(sql: Sql, workspaceId: string, round: number): Promise<number> {
  const holds = sql.selectFrom('object_holds').select('round').where('workspace_id', '=', workspaceId);
  return Math.min(round, (await holds.orderBy('round').limit(1).executeTakeFirst())?.round ?? round);
}

/** Keeps what its owner has stamped, for as long as the owner lives. */
export class ObjectHold {
  private readonly id = randomUUID();
  private renewal: NodeJS.Timeout | undefined;

  constructor(
    private readonly database: Database,
    private readonly workspaceId: string,
  ) {}

  get isTaken(): boolean {
    return this.renewal !== undefined;
  }

  /** Spares every stamp from `round` on. */
  async take(sql: Sql, round: number): Promise<void> {
    const renew = (): Promise<unknown> =>
      this.database.write((later) =>
        this.update(later)
          .set({ expires_at: fromNow(HOLD_MS) })
          .execute(),
      );
    this.renewal = setInterval(() => renew().catch(() => {}), RENEW_MS).unref();
    const row = { id: this.id, workspace_id: this.workspaceId, round, expires_at: fromNow(HOLD_MS) };
    await sql.insertInto('object_holds').values(row).execute();
  }

  /** Throws if it was taken and a collection has ended it. With `round`, it lets go of earlier stamps. */
  async confirm(sql: Sql, round?: number): Promise<void> {
    if (!this.isTaken) return;
    const renewed = this.update(sql).set({ round, expires_at: fromNow(HOLD_MS) });
    if (!(await renewed.returning('id').executeTakeFirst())) throw new CollectedError();
  }

  /** What it has spared goes with the next collection. If this fails, the hold runs out. */
  async release(): Promise<void> {
    if (!this.isTaken) return;
    clearInterval(this.renewal);
    await this.database
      .write(async (sql) => {
        await noteGarbage(sql, this.workspaceId);
        await sql.deleteFrom('object_holds').where('id', '=', this.id).execute();
      })
      .catch(() => {});
  }

  private update(sql: Sql) {
    return sql.updateTable('object_holds').where('id', '=', this.id);
  }
}
