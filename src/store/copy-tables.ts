// Copies a SQLite database into an empty PostgreSQL one of the same format. It knows no table by name.

import { hash } from 'node:crypto';
import type Sqlite from 'better-sqlite3';
import { sql as raw } from 'kysely';
import { messageOf } from '../wire/errors.js';
import type { Database, Sql } from './database.js';

const BATCH = { values: 20_000, characters: 4 * 1024 * 1024 };
/** A checksum is the sum of so many hex digits of each row's hash, so the order of rows does not matter. */
const DIGITS = 15;

type Row = (string | number | null)[];
type Progress = (table: string, done: number, total: number) => void;

/** Each comes after those that it refers to. The format's own is left out, and so is the index of words, which PostgreSQL builds for itself. */
function tablesOf(source: Sqlite.Database): string[] {
  const names = source.prepare<[], string>(
    "select name from pragma_table_list where schema = 'main' and type = 'table' and name not glob 'sqlite_*' and name != 'format_versions'",
  );
  const parents = source.prepare<[string], string>('select "table" from pragma_foreign_key_list(?)');
  const ordered = new Set<string>();
  const add = (table: string): void => {
    for (const parent of parents.pluck().all(table)) if (parent !== table) add(parent);
    ordered.add(table);
  };
  for (const table of names.pluck().all()) add(table);
  return [...ordered];
}

export async function checkEmpty(source: Sqlite.Database, target: Sql): Promise<void> {
  for (const table of tablesOf(source)) {
    if ((await raw`select 1 from ${raw.table(table)} limit 1`.execute(target)).rows.length === 0) continue;
    throw new Error(
      `The database at CUTTLE_DATABASE_URL already holds data, in the table ${table}. Name an empty one, on which no node has started.`,
    );
  }
}

/** One transaction, which commits only if every table reads back the same. Gives the number of rows. */
export function copyTables(source: Sqlite.Database, target: Database, progress: Progress): Promise<number> {
  const tables = tablesOf(source);
  return target.write(async (sql) => {
    await raw`set local idle_in_transaction_session_timeout = '2min'`.execute(sql);
    await raw`set local statement_timeout = 0`.execute(sql);
    // A node that starts meanwhile waits, and then finds everything.
    await raw`lock table ${raw.join(tables.map(raw.table))} in exclusive mode`.execute(sql);
    await checkEmpty(source, sql);
    let rows = 0;
    for (const table of tables) {
      rows += await copyTable(source, sql, table, progress).catch((error: unknown) => {
        throw new Error(`The table ${table} could not be copied: ${messageOf(error)}`);
      });
    }
    return rows;
  });
}

async function copyTable(
  source: Sqlite.Database,
  sql: Sql,
  table: string,
  progress: Progress,
): Promise<number> {
  const total = Number(source.prepare(`select count(*) from "${table}"`).pluck().get());
  const select = source.prepare<[], Row>(`select * from "${table}" order by rowid`).raw();
  const columns = select.columns().map(({ name }) => raw.id(name));
  let [done, checksum] = [0, 0n];
  for (const batch of batchesOf(select.iterate())) {
    const values = raw.join(batch.map((row) => raw`(${raw.join(row)})`));
    await raw`insert into ${raw.table(table)} (${raw.join(columns)}) values ${values}`.execute(sql);
    for (const row of batch) checksum += checksumOf(row);
    done += batch.length;
    progress(table, done, total);
  }

  const fields = columns.map(
    (column) => raw`coalesce(octet_length(${column}::text) || ':' || ${column}, '-')`,
  );
  const digest = raw`encode(sha256(convert_to(concat(${raw.join(fields)}), 'UTF8')), 'hex')`;
  const { rows } = await raw<{ count: string; sum: string | null }>`
    select count(*), sum(('x' || left(${digest}, ${raw.lit(DIGITS)}))::bit(${raw.lit(DIGITS * 4)})::bigint)
    from ${raw.table(table)}`.execute(sql);
  if (Number(rows[0]?.count) !== total || BigInt(rows[0]?.sum ?? 0) !== checksum)
    throw new Error('It reads back differently. The encoding of the database must be UTF8.');
  return total;
}

function checksumOf(row: Row): bigint {
  const fields = row.map((value) => (value === null ? '-' : `${Buffer.byteLength(String(value))}:${value}`));
  return BigInt(`0x${hash('sha256', fields.join('')).slice(0, DIGITS)}`);
}

function* batchesOf(rows: Iterable<Row>): Generator<Row[]> {
  let batch: Row[] = [];
  let characters = 0;
  for (const row of rows) {
    for (const value of row) characters += String(value).length;
    if (batch.push(row) * row.length < BATCH.values && characters < BATCH.characters) continue;
    yield batch;
    [batch, characters] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
