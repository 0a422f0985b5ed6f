import { Kysely, sql } from 'kysely';
import type pg from 'pg';
import type { Database, Sql } from './database.js';
import { migrate } from './migrate.js';
import { dialectOn } from './postgres-dialect.js';
import { PostgresPool } from './postgres-pool.js';
import { PostgresWrites } from './postgres-writes.js';
import type { Schema } from './schema.js';

const MIGRATION_LOCK = 4747;

export function queriesOn(url: string, options: pg.PoolConfig): Sql {
  const pool = new PostgresPool(url, options);
  return new Kysely<Schema>({ dialect: dialectOn(pool) });
}

export async function openPostgres(url: string, options: pg.PoolConfig = {}): Promise<Database> {
  const queries = queriesOn(url, { ...options, pipeline: true });
  const writes = new PostgresWrites(queries);
  const database: Database = {
    read: queries,
    write: (work, options) => writes.add(work, options),
    locking: (query) => query.forUpdate(),
    close: () => queries.destroy(),
  };
  try {
    await database.write(async (transaction) => {
      await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`.execute(transaction);
      await migrate(transaction);
    });
  } catch (error) {
    await database.close();
    throw error;
  }
  return database;
}
