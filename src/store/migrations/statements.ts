import { sql as raw } from 'kysely';
import type { Sql } from '../database.js';

/** Each part is some statements, with a semicolon after each. */
export async function runStatements(sql: Sql, parts: string[]): Promise<void> {
  const statements = parts.join('').split(';');
  for (const statement of statements.filter((each) => each.trim() !== ''))
    await raw.raw(statement).execute(sql);
}
