// Format 2. Apart from the index of words and those of a cluster's queue, every statement means the same to SQLite and PostgreSQL.

import type { Sql } from '../../database.js';
import { runStatements } from '../statements.js';
import { audit } from './audit.js';
import { CONTENTS } from './contents.js';
import { DREAMS } from './dreams.js';
import { EVALS } from './evals.js';
import { HANDS } from './hands.js';
import { holders } from './holders.js';
import { createWordIndex, listings } from './listings.js';
import { MEMORY } from './memory.js';
import { countPastUsage } from './past-usage.js';
import { PEOPLE } from './people.js';
import { SESSIONS } from './sessions.js';
import { USAGE } from './usage.js';

const PARTS = [CONTENTS, DREAMS, EVALS, HANDS, MEMORY, PEOPLE, SESSIONS, USAGE];

export async function second(sql: Sql): Promise<void> {
  await runStatements(sql, [...PARTS, audit(sql), holders(sql), listings(sql)]);
  await createWordIndex(sql);
  await countPastUsage(sql);
}
