// Searching and sizing many sessions, on each database.

import { hash } from 'node:crypto';
import { join } from 'node:path';
import { sql as raw } from 'kysely';
import { metadataTerm } from '../../src/session/listing/words.js';
import { inBatches } from '../../src/store/batches.js';
import { DATA } from '../../src/store/data-dir.js';
import type { Database } from '../../src/store/database.js';
import { openPostgres } from '../../src/store/postgres.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { ALL_ROLES } from '../../test/support/cluster.js';
import { startRig } from '../rig.js';
import { type Figure, median, timed } from '../support/measure.js';

const SESSIONS = 100_000;
const VOCABULARY = Array.from({ length: 50_000 }, (_, rank) => `w${hash('md5', String(rank)).slice(0, 7)}`);

/** Thirty words by Zipf's law, some that every session has, one that only the oldest tenth has, and one of its own. */
function wordsOf(n: number) {
  const drawn = Array.from({ length: 30 }, () => VOCABULARY[Math.floor(VOCABULARY.length ** Math.random())]);
  const own = [
    `ticket${n}x`,
    metadataTerm(`customer=${n % 1000}`).word,
    ...(n < SESSIONS / 10 ? ['legacy'] : []),
  ];
  return [...new Set(['please', 'check', 'report', ...own, ...drawn])].join(' ');
}

/** Stores older copies of the only session, as the indexer would leave them. They have no events. */
async function storeSessions(database: Database) {
  const original = await database.read.selectFrom('sessions').selectAll().executeTakeFirstOrThrow();
  const { id, workspace_id, agent_id } = original;
  const at = (n: number) => new Date(Date.UTC(2025, 0, 1, 0, 0, n)).toISOString().replace('Z', '000Z');
  const owner = (n: number) => ({ workspace_id, session_id: `${id}${n}` });
  await database.write(async (sql) => {
    for (const batch of inBatches([...Array(SESSIONS).keys()])) {
      const listings = batch.map((n) => ({
        ...owner(n),
        agent_id,
        created_at: at(n),
        updated_at: at((n * 7919) % SESSIONS),
        indexed_length: 0,
        active_at: at((n * 7919) % SESSIONS),
        log_bytes: n,
        bytes: n,
      }));
      await sql.insertInto('session_listings').values(listings).execute();
      const words = batch.map((n) => ({ ...owner(n), part: 1, words: wordsOf(n) }));
      await sql.insertInto('session_words').values(words).execute();
    }
    const changed = {
      id: 'l.session_id',
      created_at: 'l.created_at',
      index_due: 'null',
      attention: "case when l.session_id like '%777' then 'failed' end",
    };
    const columns = Object.keys(original);
    await raw
      .raw(
        `insert into sessions (${columns}) select ${columns.map((name) => changed[name] ?? `s.${name}`)}
         from sessions s, session_listings l where s.id = '${id}' and l.session_id != s.id`,
      )
      .execute(sql);
  });
}

const SEARCHES = {
  'A word of one session': '?query=ticket4711x',
  'A word of none': '?query=absent',
  'A word of every session': '?query=please',
  'Three words of every session': '?query=please check report',
  'A word of the oldest tenth': '?query=legacy',
  'Two words of 3% each': `?query=${VOCABULARY[90]} ${VOCABULARY[91]}`,
  'The beginning of 100,000 words': '?query=tick',
  'A common word, idle, by last activity': '?query=please&statuses=idle&order_by=updated_at',
  'Running, by last activity': '?statuses=running&order_by=updated_at',
  Metadata: '?metadata=customer=7',
  Failed: '?attention=failed',
  'Needs a person': '?attention=approval&attention=budget',
  'Needs a person, by last activity': '?attention=approval&attention=budget&order_by=updated_at',
  'The counts': '/attention',
};

const STORAGE = {
  'Storage, once measured': '/v1/storage',
  'A dry run of retention that takes every session': '/v1/retention?days=1',
};

async function searchOn(name: string, nodes?: string[]): Promise<Figure[]> {
  const rig = await startRig({}, undefined, nodes);
  try {
    await rig.create();
    if (!nodes) await rig.server.stop();
    const database = await (nodes
      ? openPostgres(rig.cluster.postgres.url)
      : openSqlite(join(rig.server.dataDir, DATA.database)));
    await storeSessions(database);
    await database.close();
    // PostgreSQL would have done this by itself while the sessions came.
    await (nodes ? rig.cluster.query('vacuum analyze') : rig.server.start());

    const figures: Figure[] = [];
    for (const [search, rest] of Object.entries(SEARCHES)) {
      const path = `/v1/sessions${rest}`;
      const { data } = await rig.client.get(path);
      const samples = [];
      for (let round = 0; round < 7; round++) samples.push(await timed(() => rig.client.get(path)));
      figures.push([
        `${name}: ${search}`,
        `${median(samples).toFixed(0)} ms${data ? ` (${data.length} shown)` : ''}`,
      ]);
    }
    const get = (path: string) => timed(() => rig.client.get(path));
    figures.push([`${name}: Storage, as it measures`, `${(await get('/v1/storage')).toFixed(0)} ms`]);
    for (const [what, path] of Object.entries(STORAGE)) {
      const samples = [];
      for (let round = 0; round < 7; round++) samples.push(await get(path));
      figures.push([`${name}: ${what}`, `${median(samples).toFixed(0)} ms`]);
    }
    return figures;
  } finally {
    await rig.stop();
  }
}

export async function search(): Promise<Figure[]> {
  return [...(await searchOn('SQLite')), ...(await searchOn('PostgreSQL', [ALL_ROLES]))];
}
