// For the few queries that every turn runs. Kysely takes longer to build one, and to pass it on, than SQLite takes to run it.

import type { Compilable, CompiledQuery } from 'kysely';
import type { Sql } from './database.js';

/** With more rows than this, a query is rare enough to be built each time. */
const MAX_ROWS = 32;

/** Stands for a value while a query is compiled. */
class Slot {
  constructor(
    readonly row: number,
    readonly name: string,
  ) {}
}

/** A query as it is compiled for so many rows, with these names in each. */
interface Variant<Row> {
  count: number;
  names: string[];
  compiled: CompiledQuery<Row>;
}

type RunStatement = <Row>(text: string, parameters: unknown[]) => Row[];

const direct = new WeakMap<Sql, RunStatement>();

/** For a database with one connection, which answers at once: there is no pool for Kysely to manage. */
export function runPreparedDirectly(sql: Sql, run: RunStatement): void {
  direct.set(sql, run);
}

/**
 * A query that is compiled once for each database, each number of rows, and each set of names in them.
 * So `build` may only pass the values on, and never look at one.
 */
export function prepared<Values extends object, Row>(
  build: (sql: Sql, ...rows: [Values, ...Values[]]) => Compilable<Row>,
): (sql: Sql, ...rows: Values[]) => Promise<Row[]> {
  const byDialect = new WeakMap<object, Variant<Row>[]>();

  const compiledFor = (sql: Sql, names: string[], count: number): CompiledQuery<Row> => {
    const { adapter } = sql.getExecutor();
    const variants = byDialect.get(adapter) ?? [];
    const known = variants.find((each) => each.count === count && areSame(each.names, names));
    if (known) return known.compiled;
    const slots = (row: number): Values =>
      Object(Object.fromEntries(names.map((name) => [name, new Slot(row, name)])));
    const more = Array.from({ length: count - 1 }, (_, index) => slots(index + 1));
    const compiled = build(sql, slots(0), ...more).compile();
    if (count <= MAX_ROWS) byDialect.set(adapter, [...variants, { count, names, compiled }]);
    return compiled;
  };

  return async (sql, ...rows) => {
    const compiled = compiledFor(sql, Object.keys(rows[0] ?? {}), rows.length);
    const parameters = compiled.parameters.map((each) =>
      each instanceof Slot ? Object(rows[each.row])[each.name] : each,
    );
    const run = direct.get(sql);
    if (run) return run<Row>(compiled.sql, parameters);
    const { query, queryId } = compiled;
    return (await sql.executeQuery<Row>({ query, queryId, sql: compiled.sql, parameters })).rows;
  };
}

function areSame(names: string[], others: string[]): boolean {
  return names.length === others.length && names.every((name, index) => name === others[index]);
}
