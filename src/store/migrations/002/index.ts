// Format 2. Every statement means the same to SQLite and PostgreSQL.

import type { Sql } from '../../database.js';
import { runStatements } from '../statements.js';
import { HANDS } from './hands.js';
import { MEMORY } from './memory.js';

const PARTS = [HANDS, MEMORY];

export function second(sql: Sql): Promise<void> {
  return runStatements(sql, PARTS);
}
