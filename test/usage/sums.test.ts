// The sums of usage against the sessions' own folds, on each database.

import Registry from 'prom-client/lib/registry.js';
import { expect, test } from 'vitest';
import { UsageMetrics } from '../../src/base/usage-metrics.js';
import { UsageReports } from '../../src/services/usage/reports.js';
import { SessionLog } from '../../src/session/log/log.js';
import { goIdle, goRunning, settleStatus } from '../../src/session/rules/turns.js';
import { costOfTime } from '../../src/session/state/budget.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { countPastUsage } from '../../src/store/migrations/002/past-usage.js';
import { addCharge, countsOf } from '../../src/store/usage-rows.js';
import { gate } from '../support/conversation.js';
import { forEachDatabase } from '../support/databases.js';
import { definition } from '../support/store.js';

const EVER = { from: '2000-01-01', to: '9999-01-01' };
const GROUPS = ['day', 'agent', 'model', 'actor', 'deployment'];

function diceOf(seed: number) {
  let state = seed;
  return (sides: number) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % sides;
  };
}

function turn(draft, roll) {
  goRunning(draft.thread());
  for (let left = roll(3); left >= 0; left--) {
    const usage = {
      input_tokens: roll(9000),
      output_tokens: roll(900),
      cache_read_input_tokens: roll(90_000),
      cache_creation_input_tokens: roll(900),
    };
    const cost = roll(8) === 0 ? undefined : roll(5_000_000) / 1e6;
    const response = { model: 'dated', content: [], stop_reason: 'end_turn', usage };
    draft.append(
      roll(2) === 0
        ? { type: 'model.response', response, cost }
        : { type: 'model.usage', model: `side\0${roll(2)}`, usage, cost, searches: roll(3) },
    );
  }
  goIdle(draft.thread(), { type: 'end_turn' });
  settleStatus(draft);
}

function totalOf(states) {
  const sum = (each) => states.reduce((total, state) => total + each(state), 0);
  return {
    input_tokens: sum(({ tokens }) => tokens.input),
    output_tokens: sum(({ tokens }) => tokens.output),
    cache_read_input_tokens: sum(({ tokens }) => tokens.cacheRead),
    cache_creation_input_tokens: sum(({ tokens }) => tokens.cacheWrite5m + tokens.cacheWrite1h),
    web_search_requests: sum(({ searches }) => searches),
    known_cost_microcents: sum(
      ({ spent, searches, activeSeconds }) =>
        Math.round((spent + searches) * 1e6) + Math.round(costOfTime(activeSeconds) * 1e6),
    ),
  };
}

forEachDatabase((store, _, engine) => {
  async function newWorkspace(id: string) {
    const row = { id, name: '"test"', created_at: '9999' };
    await store.database.write((sql) => sql.insertInto('workspaces').values(row).execute());
    return id;
  }
  const report = (workspaceId, group_by) =>
    new UsageReports(store.database).report(workspaceId, { group_by, ...EVER });

  test.for([1, 2, 3])(
    'totals equal the sum over sessions, with forks and deletions (seed %i)',
    async (seed) => {
      const { log, database } = store;
      const roll = diceOf(seed * 7919);
      const workspaceId = await newWorkspace(`wrkspc_${seed}`);
      const [live, deleted] = [[], []];
      for (let step = 0; step < 60; step++) {
        const [move, id] = [roll(10), live[roll(live.length || 1)]];
        const own = { ...definition(), deploymentId: [undefined, 'depl_1'][roll(2)] };
        own.agent.id = `agent_${roll(3)}`;
        if (!id || move === 0) {
          live.push((await log.create({ workspaceId, definition: own }, () => {})).head.id);
        } else if (move <= 2) {
          const prefix = { sessionId: id, length: roll((await log.getHead(id, AS_SYSTEM)).state.length + 1) };
          const forked = (draft) => draft.append({ type: 'session.forked', session_id: id, event_id: null });
          live.push((await log.create({ workspaceId, definition: own, prefix }, forked)).head.id);
        } else if (move === 3) {
          deleted.push((await log.getHead(id, AS_SYSTEM)).state);
          await log.delete(live.splice(live.indexOf(id), 1)[0], AS_SYSTEM);
        } else {
          const play = (each) => {
            const payer = { actor: { type: 'user', id: `user_${roll(3)}`, name: 'name' }, keyIds: [] };
            const dice = diceOf(roll(1e6) + 1);
            return log.commit(each, (draft) => turn(draft, dice), { workspaceId, payer });
          };
          await Promise.all(live.slice(-3).map(play));
        }
      }
      const states = await Promise.all(live.map(async (id) => (await log.getHead(id, AS_SYSTEM)).state));
      expect(totalOf(deleted).input_tokens).toBeGreaterThan(0);
      for (const group of GROUPS) {
        const { total, data } = await report(workspaceId, group);
        expect(total, group).toMatchObject({ ...totalOf([...states, ...deleted]), list_cost: null });
        expect(data.reduce((sum, row) => sum + row.known_cost_microcents, 0)).toBe(
          total.known_cost_microcents,
        );
      }

      // The migration finds the same in the sessions that are left.
      await database.write(async (sql) => {
        await sql.deleteFrom('usage').execute();
        await countPastUsage(sql);
      });
      expect((await report(workspaceId, 'day')).total).toMatchObject(totalOf(states));
    },
  );

  test('with no limit, starting a session and a turn asks nothing more of the database', async () => {
    const workspaceId = await newWorkspace('wrkspc_free');
    const asked = [];
    const spy = {
      transformQuery({ node }) {
        if (JSON.stringify(node).includes('limit_spend')) asked.push(node);
        return node;
      },
      transformResult: async ({ result }) => result,
    };
    const write = (work, options) => store.database.write((sql) => work(sql.withPlugin(spy)), options);
    const log = new SessionLog({ ...store.database, write }, store.feed);
    const begin = async (keyIds) => {
      const payer = { actor: { type: 'api_key', id: keyIds[0], name: 'name' }, keyIds };
      const { head } = await log.create({ workspaceId, definition: { ...definition(), payer } }, () => {});
      await log.commit(head.id, (draft) => goRunning(draft.thread()), { workspaceId });
    };
    await begin(['apikey_1']);
    expect(asked).toEqual([]);
    const limit = { id: workspaceId, workspace_id: workspaceId, name: '"test"', cents: 1 };
    await store.database.write((sql) => sql.insertInto('spend_limits').values(limit).execute());
    await begin(['apikey_1']);
    expect(asked).not.toEqual([]);
  });

  test.runIf(engine === 'postgres')(
    'a commit does not wait for another that adds to the same sum',
    async () => {
      const account = { workspaceId: await newWorkspace('wrkspc_hot') };
      const charge = { day: '2027-01-01', model: 'model', counts: countsOf(() => 1) };
      const add = (sql) => addCharge(sql, account, charge, [{ id: account.workspaceId }]);
      const [holding, mayCommit] = [gate(), gate()];
      await store.database.write(add);
      const slow = store.database.write(async (sql) => {
        await add(sql);
        // The write goes to the database, and takes its lock, with the next query.
        await sql.selectFrom('usage').selectAll().execute();
        holding.open();
        await mayCommit.opened;
      });
      await holding.opened;
      await store.database.write(add);
      mayCommit.open();
      await slow;
      await store.database.write(add);
      expect((await report(account.workspaceId, 'day')).total.input_tokens).toBe(4);
      const rows = store.database.read.selectFrom('usage').selectAll();
      expect(await rows.where('workspace_id', '=', account.workspaceId).execute()).toHaveLength(2);
    },
  );
});

test('a label of the metrics takes a bounded number of values, and loses nothing', async () => {
  const registry = new Registry();
  const metrics = new UsageMetrics(registry);
  for (let n = 0; n < 150; n++)
    metrics.add(
      { model: 'model', agent: `agent_${n}` },
      countsOf(() => 1e6),
    );
  const text = await registry.metrics();
  expect(text.match(/^cuttle_agent_cost_cents_total/gm)).toHaveLength(101);
  expect(text).toContain('cuttle_agent_cost_cents_total{agent="other"} 50\n');
  expect(text).toContain('cuttle_deployment_cost_cents_total{deployment="none"} 150\n');
});
