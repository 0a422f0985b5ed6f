import { type Dialect, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from 'kysely';
import type pg from 'pg';
import { PostgresConnection } from './postgres-connection.js';

/** Kysely's own dialect, but for its connections. */
export function dialectOn(pool: pg.Pool): Dialect {
  const connections = new WeakMap<pg.PoolClient, PostgresConnection>();
  return {
    createAdapter: () => new PostgresAdapter(),
    createIntrospector: (sql) => new PostgresIntrospector(sql),
    createQueryCompiler: () => new PostgresQueryCompiler(),
    createDriver: () => ({
      init: async () => {},
      async acquireConnection() {
        const client = await pool.connect();
        const connection = connections.get(client) ?? new PostgresConnection(client);
        connections.set(client, connection);
        return connection;
      },
      beginTransaction: async (connection: PostgresConnection) => connection.begin(),
      commitTransaction: (connection: PostgresConnection) => connection.commit(),
      rollbackTransaction: (connection: PostgresConnection) => connection.rollback(),
      releaseConnection: async (connection: PostgresConnection) => connection.release(),
      destroy: () => pool.end(),
    }),
  };
}
