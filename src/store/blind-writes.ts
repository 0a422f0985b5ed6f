// Writes whose results nobody reads. PostgreSQL gets those of one transaction together, as one statement.

import type { Compilable, CompiledQuery, RootOperationNode } from 'kysely';
import type { Sql } from './database.js';
import { prepared } from './prepared.js';
import type { Schema } from './schema.js';

const tables = new WeakMap<RootOperationNode, keyof Schema>();

/**
 * A prepared write that changes `table`, and depends on no other table that is written blindly. Every later query of
 * the transaction sees it. If it fails, the transaction fails, though the error may come from a later query.
 */
export function blindWrite<Values extends object>(
  table: keyof Schema,
  build: (sql: Sql, ...rows: [Values, ...Values[]]) => Compilable,
): (sql: Sql, ...rows: Values[]) => Promise<unknown> {
  return prepared((sql, ...rows: [Values, ...Values[]]) => {
    const compiled = build(sql, ...rows).compile();
    tables.set(compiled.query, table);
    return { compile: () => compiled };
  });
}

/** Nothing, unless it is a blind write. */
export function tableOf({ query }: CompiledQuery): keyof Schema | undefined {
  return tables.get(query);
}
