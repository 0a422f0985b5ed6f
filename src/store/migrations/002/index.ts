// Format 2. Every statement means the same to SQLite and PostgreSQL.

import type { Sql } from '../../database.js';
import { runStatements } from '../statements.js';
import { CONTENTS } from './contents.js';
import { HANDS } from './hands.js';
import { MEMORY } from './memory.js';
import { SESSIONS } from './sessions.js';

const PARTS = [CONTENTS, HANDS, MEMORY, SESSIONS];

export function second(sql: Sql): Promise<void> {
  return runStatements(sql, PARTS);
}
