import { setTimeout as sleep } from 'node:timers/promises';
import { ALL_ROLES, type TestCluster } from '../../test/support/cluster.js';
import { message } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import { cpuMillis, type Figure, median, percentile, residentMegabytes } from '../support/measure.js';

const SPLIT = ['api,hands', 'harness'];

/** Samples of each in turn, so that all meet the same machine. */
export async function clusterLatency(): Promise<Figure[]> {
  const [warmUp, count] = [200, 200];
  const names = ['embedded', 'one node', 'api and harness apart'];
  const rigs = await Promise.all(
    [undefined, [ALL_ROLES], SPLIT].map((nodes) => startRig({}, undefined, nodes)),
  );
  const samples: number[][] = rigs.map(() => []);
  try {
    for (let round = -warmUp; round < count; round++) {
      for (const [index, rig] of rigs.entries()) {
        const conversation = await rig.open();
        const { output } = await rig.turn(conversation);
        conversation.close();
        if (round >= 0) samples[index].push(output);
      }
    }
  } finally {
    await Promise.all(rigs.map((rig) => rig.stop()));
  }
  return samples.map((each, index) => [
    `First agent output, ${names[index]}`,
    `${median(each).toFixed(1)} ms (+${(median(each) - median(samples[0])).toFixed(1)}); p95 ${percentile(each, 95).toFixed(1)} ms`,
  ]);
}

/** Text turns as fast as they go, and what each costs. */
export function clusterCost(): Promise<Figure[]> {
  const [sessions, each] = [100, 20];
  return onCluster([ALL_ROLES], {}, async (rig) => {
    await rig.cluster.query('create extension pg_stat_statements');
    await (await loadOf(rig, sessions))(each / 2);
    const run = await loadOf(rig, sessions);
    const before = await countersOf(rig.cluster);
    const rate = await run(each);
    const after = await countersOf(rig.cluster);
    const costs = Object.keys(after).map((name): Figure => {
      const cost = (after[name] - before[name]) / (sessions * each);
      return [`A turn: ${name}`, cost.toFixed(cost < 100 ? 1 : 0)];
    });
    return [[`Text turns a second, ${sessions} sessions`, rate.toFixed(0)], ...costs];
  });
}

export function clusterWaiting(): Promise<Figure[]> {
  const [sessions, atOnce, seconds] = [2000, 20, 10];
  return onCluster(SPLIT, {}, async ({ cluster, create }) => {
    const started = async (): Promise<number> =>
      (await cluster.query("select from events where type = 'span.model_request_start'")).length;
    await cluster.query('create extension pg_stat_statements');
    for (let made = 0; made < sessions; made += atOnce)
      await Promise.all(
        Array.from({ length: atOnce }, () => create({ initial_events: [message('Wait 600000.')] })),
      );
    while ((await started()) < sessions) await sleep(500);
    // Each new session is indexed for search once, which is no cost of waiting.
    while ((await cluster.query('select from sessions where index_due is not null')).length > 0)
      await sleep(500);
    // A backend that has gone idle reports its rows late.
    await sleep(11_000);
    const before = await countersOf(cluster);
    await sleep(seconds * 1000);
    const after = await countersOf(cluster);
    if ((await started()) !== sessions) throw new Error('A model request was made again.');
    return [
      ...cluster.nodes.map(
        ({ roles, process }): Figure => [
          `Memory of the ${roles} node, ${sessions} sessions waiting`,
          `${residentMegabytes(process.pid).toFixed(0)} MB`,
        ],
      ),
      ...Object.keys(after).map(
        (name): Figure => [`A second of that: ${name}`, ((after[name] - before[name]) / seconds).toFixed(0)],
      ),
    ];
  });
}

export function clusterScaling(): Promise<Figure[]> {
  const [cap, wait] = [10, 'Wait 500.'];
  return onCluster(SPLIT, { max_sessions: cap }, async (rig) => {
    const rateWith = async (nodes: number): Promise<number> => {
      await (await loadOf(rig, 2 * cap * nodes))(5);
      return (await loadOf(rig, 2 * cap * nodes))(10, wait);
    };
    const one = await rateWith(1);
    await Promise.all([rig.cluster.add('harness'), rig.cluster.add('harness')]);
    const three = await rateWith(3);
    return [
      [`Turns a second, one harness node of ${cap} sessions, 500 ms model`, one.toFixed(1)],
      ['The same, three nodes', `${three.toFixed(1)} (${(three / one).toFixed(2)} x)`],
    ];
  });
}

async function onCluster(nodes: string[], cluster: object, measure: (rig: Rig) => Promise<Figure[]>) {
  const rig = await startRig({}, { cluster }, nodes);
  return measure(rig).finally(rig.stop);
}

/** Opens sessions, and gives a way to run some turns in each, which tells the turns a second. */
async function loadOf(rig: Rig, sessions: number) {
  const conversations = await Promise.all(Array.from({ length: sessions }, () => rig.open()));
  return async (turns: number, content?: string): Promise<number> => {
    const start = performance.now();
    await Promise.all(
      conversations.map(async (conversation) => {
        for (let turn = 0; turn < turns; turn++) await rig.turn(conversation, content);
        conversation.close();
      }),
    );
    return (sessions * turns * 1000) / (performance.now() - start);
  };
}

/** Totals so far. */
async function countersOf(cluster: TestCluster): Promise<Record<string, number>> {
  const [totals] = await cluster.query(`select
    pg_snapshot_xmax(pg_current_snapshot())::text::float8 as "transactions that write",
    (select sum(calls)::float8 from pg_stat_statements) as "statements",
    (select (tup_inserted + tup_updated + tup_deleted)::float8 from pg_stat_database where datname = current_database()) as "rows written",
    (pg_current_wal_insert_lsn() - '0/0')::float8 as "bytes of WAL",
    (pg_total_relation_size('events'))::float8 as "bytes of log kept"`);
  return {
    ...totals,
    'CPU ms, PostgreSQL': cpuMillis(cluster.postgres.pid()),
    'CPU ms, nodes': cluster.nodes.reduce((sum, { process }) => sum + cpuMillis(process.pid), 0),
    'CPU ms, the client': (process.cpuUsage().user + process.cpuUsage().system) / 1000,
  };
}
