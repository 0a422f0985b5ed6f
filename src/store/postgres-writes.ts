import { setImmediate } from 'node:timers/promises';
import { Mutexes } from '../base/mutex.js';
import type { Sql, WriteOptions } from './database.js';
import { PostgresConnection } from './postgres-connection.js';

/** So that one busy writer keeps a row from the others for only a moment. */
const MAX_FOLLOWERS = 3;

interface Write {
  /** Does the work, and returns the way to acknowledge it. `onDone` is called before anyone hears of it. */
  run(sql: Sql, onDone?: () => void): Promise<() => void>;
  reject(error: unknown): void;
}

/**
 * Gives each write a transaction, and lets one that `follows` it within a turn of the event loop share that.
 * Writes to different rows share nothing here, since PostgreSQL groups their syncs by itself.
 */
export class PostgresWrites {
  private readonly rows = new Mutexes();
  /** By row, what is to follow in the transaction that has it locked. */
  private readonly followers = new Map<string, Write[]>();

  constructor(private readonly queries: Sql) {}

  add<Result>(
    work: (sql: Sql) => Promise<Result>,
    { locks, applied, follows }: WriteOptions<Result> = {},
  ): Promise<Result> {
    const alone = (): Promise<Result> => this.queries.transaction().execute(work);
    if (locks === undefined) return alone();
    if (!applied) return this.rows.run(locks, alone);
    return new Promise((resolve, reject) => {
      const run = async (sql: Sql, onDone?: () => void): Promise<() => void> => {
        const result = await work(sql);
        onDone?.();
        applied(result);
        return () => resolve(result);
      };
      const followers = follows ? this.followers.get(locks) : undefined;
      if (followers && followers.length < MAX_FOLLOWERS) followers.push({ run, reject });
      else void this.rows.run(locks, () => this.lead(locks, { run, reject }));
    });
  }

  private async lead(row: string, first: Write): Promise<void> {
    const followers: Write[] = [];
    const runAll = async (sql: Sql): Promise<(() => void)[]> => {
      try {
        const outcomes = [await first.run(sql, () => this.followers.set(row, followers))];
        await setImmediate();
        for (const follower of followers) {
          outcomes.push(await attempt(sql, follower));
          await setImmediate();
        }
        return outcomes;
      } finally {
        this.followers.delete(row);
      }
    };
    try {
      for (const settle of await this.queries.transaction().execute(runAll)) settle();
    } catch (error) {
      for (const write of [first, ...followers]) write.reject(error);
      // Whoever built on these hears of their failure before another write of the row begins.
      await setImmediate();
    }
  }
}

/** One that fails before it has changed anything fails alone. */
async function attempt(sql: Sql, write: Write): Promise<() => void> {
  const connection = await sql.getExecutor().provideConnection(async (own) => own);
  if (!(connection instanceof PostgresConnection)) throw new Error('This is no connection of the store.');
  const before = connection.changes;
  return write.run(sql).catch((error: unknown) => {
    if (connection.changes !== before) throw error;
    return () => write.reject(error);
  });
}
