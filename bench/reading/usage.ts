// A month's usage over many sessions, and what recording it adds to a turn, on each database.

import { join } from 'node:path';
import { sql as raw } from 'kysely';
import { DATA } from '../../src/store/data-dir.js';
import type { Database } from '../../src/store/database.js';
import { openPostgres } from '../../src/store/postgres.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { addCharge, countsOf } from '../../src/store/usage-rows.js';
import { ALL_ROLES } from '../../test/support/cluster.js';
import { type Rig, startRig } from '../rig.js';
import { type Figure, median, timed } from '../support/measure.js';

const SESSIONS = 100_000;
const [DAYS, ACTORS, AGENTS] = [30, 100, 10];

const draw = (choices: number): number => Math.floor(Math.random() * choices);

/** Each session is of a day, an actor and an agent that are drawn evenly, which leaves the most rows. Like sessions are added together. */
async function storeMonth(database: Database, workspaceId: string) {
  const sessions = new Map<number, number>();
  for (let n = 0; n < SESSIONS; n++) {
    const kind = draw(DAYS * ACTORS * AGENTS);
    sessions.set(kind, (sessions.get(kind) ?? 0) + 1);
  }
  await database.write(async (sql) => {
    for (const [kind, count] of [...sessions].sort(([a], [b]) => a - b)) {
      const [agent, actor, day] = [
        kind % AGENTS,
        Math.floor(kind / AGENTS) % ACTORS,
        Math.floor(kind / AGENTS / ACTORS),
      ];
      const account = {
        workspaceId,
        agent: { id: `agent_${agent}`, name: `Agent ${agent}` },
        actor: { type: 'api_key' as const, id: `apikey_${actor}`, name: `Key ${actor}` },
        keyIds: [`apikey_${actor}`],
      };
      const date = `2025-01-${String(day + 1).padStart(2, '0')}`;
      await addCharge(sql, account, {
        day: date,
        model: `model-${agent % 3}`,
        counts: countsOf(() => count),
      });
    }
    await raw`analyze`.execute(sql);
  });
}

/** A turn adds two charges: its response and its running time. Each is timed as what it adds to a commit, between the turns. */
async function recording(rig: Rig, database: Database, workspaceId: string): Promise<string> {
  const conversation = await rig.open();
  const charge = { day: '2025-02-01', model: 'model', counts: countsOf(() => 1) };
  const commit = (isCharged: boolean) =>
    timed(() =>
      database.write(async (sql) => {
        await raw`update workspaces set garbage = garbage + 1`.execute(sql);
        if (isCharged) await addCharge(sql, { workspaceId }, charge);
      }),
    );
  const [turns, bare, charged] = [[], [], []];
  for (let round = 0; round < 60; round++) {
    turns.push((await rig.turn(conversation)).idle);
    await commit(false);
    for (const samples of round % 2 ? [bare, charged] : [charged, bare])
      samples.push(await commit(samples === charged));
  }
  conversation.close();
  const [added, turn] = [2 * (median(charged) - median(bare)), median(turns.slice(20))];
  return `${((100 * added) / (turn - added)).toFixed(1)}% (${added.toFixed(2)} ms of ${turn.toFixed(1)} ms)`;
}

async function measure(name: string, nodes?: string[]): Promise<Figure[]> {
  const rig = await startRig({}, undefined, nodes);
  const database = await (rig.cluster
    ? openPostgres(rig.cluster.postgres.url)
    : openSqlite(join(rig.server.dataDir, DATA.database)));
  try {
    const { workspace_id } = await rig.client.get('/v1/identity');
    const figures: Figure[] = [
      [`${name}: recording, as a share of a turn`, await recording(rig, database, workspace_id)],
    ];
    await storeMonth(database, workspace_id);
    for (const group_by of ['day', 'agent', 'model', 'actor', 'deployment']) {
      const ask = async () => {
        const { total } = await rig.client.get('/v1/usage', { query: { group_by, to: '2025-01-31' } });
        if (total.input_tokens !== SESSIONS) throw new Error(`It counted ${total.input_tokens} sessions.`);
      };
      const samples = [];
      for (let round = 0; round < 7; round++) samples.push(await timed(ask));
      figures.push([
        `${name}: a month of 100,000 sessions by ${group_by}`,
        `${median(samples).toFixed(0)} ms`,
      ]);
    }
    return figures;
  } finally {
    await database.close();
    await rig.stop();
  }
}

export async function usage(): Promise<Figure[]> {
  return [...(await measure('SQLite')), ...(await measure('PostgreSQL', [ALL_ROLES]))];
}
