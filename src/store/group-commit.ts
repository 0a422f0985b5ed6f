import { setImmediate } from 'node:timers/promises';
import type Sqlite from 'better-sqlite3';
import type { WriteAheadLog } from './write-ahead-log.js';

interface Write {
  /** Does the work, and returns the way to acknowledge it. */
  run(): Promise<() => void>;
  reject(error: unknown): void;
}

/**
 * Shares one transaction, and so one sync, among all the writes of one turn of the event loop, or of the time that
 * the last sync takes. Each runs as it arrives, under a savepoint, so it fails alone. None waits for company.
 */
export class GroupCommit {
  private readonly waiting: Write[] = [];
  private readonly statements = new Map<string, Sqlite.Statement>();
  private running: Promise<void> | undefined;
  private arrived: (() => void) | undefined;
  /** Resolves when every group that has been committed has had its answer. */
  private answered: Promise<void> = Promise.resolve();

  constructor(
    private readonly connection: Sqlite.Database,
    private readonly log: WriteAheadLog,
  ) {}

  add<Result>(work: () => Promise<Result>, applied?: (result: Result) => void): Promise<Result> {
    return new Promise((resolve, reject) => {
      const run = async (): Promise<() => void> => {
        const result = await work();
        applied?.(result);
        return () => resolve(result);
      };
      this.waiting.push({ run, reject });
      this.arrived?.();
      this.running ??= this.commitAll();
    });
  }

  async drain(): Promise<void> {
    await this.running;
    await this.answered;
  }

  private async commitAll(): Promise<void> {
    while (this.waiting.length > 0) {
      const group: Write[] = [];
      await this.commit(group).catch(async (error: unknown) => {
        await this.answered;
        for (const write of [...group, ...this.waiting.splice(0)]) write.reject(error);
        // Whoever built on this group hears of its failure before another begins.
        await setImmediate();
      });
    }
    this.running = undefined;
  }

  private async commit(group: Write[]): Promise<void> {
    if (this.log.needsMending) await this.log.mend();
    const outcomes: (() => void)[] = [];
    let open = true;
    const closes = Promise.all([setImmediate(), this.answered]).then(() => {
      open = false;
    });
    try {
      this.run('BEGIN IMMEDIATE');
      while (open) {
        const arrivals = this.waiting.splice(0);
        group.push(...arrivals);
        for (const write of arrivals) outcomes.push(await this.attempt(write));
        if (this.waiting.length === 0) await Promise.race([closes, this.arrival()]);
      }
      this.answered = this.log.commit().then(
        () => {
          for (const settle of outcomes) settle();
        },
        (error: unknown) => {
          for (const write of group) write.reject(error);
        },
      );
    } finally {
      if (this.connection.inTransaction) this.run('ROLLBACK');
    }
    if (this.log.isFull) await this.makeRoom();
  }

  /** The answers go out first, so that none waits for this. */
  private async makeRoom(): Promise<void> {
    await this.answered;
    await setImmediate();
    this.log.copyBack();
  }

  private run(text: string): void {
    const statement = this.statements.get(text) ?? this.connection.prepare(text);
    this.statements.set(text, statement);
    statement.run();
  }

  private arrival(): Promise<void> {
    return new Promise((resolve) => {
      this.arrived = resolve;
    });
  }

  private async attempt(write: Write): Promise<() => void> {
    this.run('SAVEPOINT write');
    try {
      const acknowledge = await write.run();
      this.run('RELEASE write');
      return acknowledge;
    } catch (error) {
      // A full disk rolls back the whole transaction, and the writes before this one with it.
      if (!this.connection.inTransaction) throw error;
      this.run('ROLLBACK TO write');
      this.run('RELEASE write');
      return () => write.reject(error);
    }
  }
}
