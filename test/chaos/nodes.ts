import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import { ALL_ROLES, TestCluster } from '../support/cluster.js';
import { API_KEY, MODEL_KEY, type TestServer } from '../support/server.js';
import type { Dice } from './dice.js';
import { auditHolds, type Fault, RECORD_HOLDS } from './holds.js';
import { DATABASE, type Machine, type Network } from './network.js';
import { end, type Target } from './service.js';

/** Each role twice: once alone, and once beside the others. */
const ROLES = [ALL_ROLES, 'api', 'harness', 'hands'];
/** Shorter than a lease, about as long, and long enough that only another node can take over in time. */
const OUTAGES_MS = [500, 4000, 5000, 6000, 8500, 8500];
const MAX_CALM_MS = 2000;

interface Node {
  server: TestServer & { roles: string };
  machine: Machine;
}

/** Each does its harm, and gives the way to undo it. */
const NODE_FAULTS: Record<string, (node: Node) => unknown> = {
  'Node, SIGKILL': ({ server }) => end(server, 'SIGKILL').then(() => () => server.start()),
  'Node, frozen and thawed': ({ server }) => {
    server.process.kill('SIGSTOP');
    return () => server.process.kill('SIGCONT');
  },
  'Node, cut off from the database': ({ machine }) => machine.cutFromDatabase(),
  'Node, cut off from everything': ({ machine }) => machine.cutFromAll(),
  'Node, SIGTERM': ({ server }) => end(server, 'SIGTERM').then(() => () => server.start()),
};
const DATABASE_FAULTS = { 'PostgreSQL, crashed': 'SIGQUIT', 'PostgreSQL, restarted': 'SIGINT' };
/** In turn, so that the first four are one of each kind. */
const FAULTS = Object.keys(NODE_FAULTS).toSpliced(3, 0, ...Object.keys(DATABASE_FAULTS));

/** A cluster with default timings and a network namespace for each node, behind a balancer that avoids the one that is down. */
export class Nodes implements Target {
  readonly sandboxKillMs = 4000;
  readonly client = new Anthropic({
    baseURL: 'http://127.0.0.1',
    apiKey: API_KEY,
    maxRetries: 20,
    fetch: (url, init) => {
      const up = this.nodes.filter((node) => node.server.roles.includes('api') && node !== this.victim);
      const { pathname, search } = new URL(String(url));
      return fetch(up[this.requests++ % up.length].server.url + pathname + search, init);
    },
  });
  private readonly cluster: TestCluster;
  private readonly nodes: Node[] = [];
  private readonly faults: Fault[] = [];
  private victim: Node | undefined;
  private requests = 0;

  constructor(
    modelUrl: string,
    private readonly network: Network,
  ) {
    this.cluster = new TestCluster({
      postgres: { host: DATABASE },
      env: { CUTTLE_MODEL_BASE_URL: modelUrl, CUTTLE_MODEL_API_KEY: MODEL_KEY, CUTTLE_LOG_LEVEL: 'warn' },
    });
  }

  async start() {
    await this.cluster.start();
    await Promise.all(
      ROLES.map(async (roles, index) => {
        const machine = await this.network.addMachine();
        const env = { CUTTLE_HOST: machine.address };
        this.nodes[index] = {
          machine,
          server: await this.cluster.add(roles, { env, wrapper: machine.wrapper }),
        };
      }),
    );
    await this.cluster.query(RECORD_HOLDS);
  }

  dataDirs() {
    return this.cluster.withRole('hands').map(({ dataDir }) => dataDir);
  }

  async strike(dice: Dice, begun: (fault: string) => void) {
    await sleep(MAX_CALM_MS / 2 + dice.below(MAX_CALM_MS / 2));
    const name = FAULTS[this.faults.length % FAULTS.length];
    const outage = dice.pick(OUTAGES_MS);
    this.victim = name in NODE_FAULTS ? dice.pick(this.nodes) : undefined;
    this.faults.push({
      name: `${name} (${this.victim?.server.roles ?? 'database'}, ${outage} ms)`,
      node: this.victim?.machine.address,
      at: Date.now(),
    });
    begun(name);
    if (!this.victim) return this.cluster.postgres.restart(() => sleep(outage), DATABASE_FAULTS[name]);
    const undo = await NODE_FAULTS[name](this.victim);
    await sleep(outage);
    await undo();
    this.victim = undefined;
  }

  async findings() {
    const { load, breaches } = auditHolds(
      await this.cluster.query('select * from holds order by number'),
      this.faults,
    );
    const dead = this.cluster.nodes.filter(
      ({ process }) => process.exitCode !== null || process.signalCode !== null,
    );
    return {
      load,
      breaches: {
        ...breaches,
        'Nodes that ended by themselves': dead.map(({ stderr }) => stderr.slice(-2000)),
      },
    };
  }

  async destroy() {
    await this.cluster.destroy();
    for (const node of this.nodes) node?.machine.close();
  }
}
