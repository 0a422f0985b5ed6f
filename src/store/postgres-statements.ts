// Named statements, which PostgreSQL parses and plans once for each connection.

import type { PostgresCursor, PostgresPool, PostgresPoolClient, PostgresQueryResult } from 'kysely';
import pg from 'pg';

/** Each takes memory in every connection. A long list of values makes a text that is seldom seen again. */
const [MAX_STATEMENTS, MAX_VALUES] = [500, 100];
/** What a statement fails with once a newer node has added a column to its table. */
const PLAN_OUTDATED = '0A000';

export function withPreparedStatements(pool: pg.Pool): PostgresPool {
  const clients = new WeakMap<pg.PoolClient, PreparingClient>();
  return {
    async connect() {
      const client = await pool.connect();
      const known = clients.get(client) ?? new PreparingClient(client);
      clients.set(client, known);
      return known;
    },
    end: () => pool.end(),
  };
}

class PreparingClient implements PostgresPoolClient {
  private readonly names = new Map<string, string>();
  private isOutdated = false;

  constructor(private readonly client: pg.PoolClient) {}

  query<Row>(text: string, values: readonly unknown[]): Promise<PostgresQueryResult<Row>>;
  query<Row>(cursor: PostgresCursor<Row>): PostgresCursor<Row>;
  query(text: unknown, values: readonly unknown[] = []): unknown {
    if (typeof text !== 'string') throw new Error('The store has no cursors.');
    const name = values.length > 0 && values.length <= MAX_VALUES ? this.nameOf(text) : undefined;
    return this.client.query({ name, text, values: [...values] }).catch((error: unknown) => {
      this.isOutdated ||= error instanceof pg.DatabaseError && error.code === PLAN_OUTDATED;
      throw error;
    });
  }

  /** A connection that is full of statements starts afresh, so that rare ones keep no common one out. */
  release(destroy = false): void {
    this.client.release(destroy || this.isOutdated || this.names.size >= MAX_STATEMENTS);
  }

  private nameOf(text: string): string {
    const name = this.names.get(text) ?? `s${this.names.size}`;
    this.names.set(text, name);
    return name;
  }
}
