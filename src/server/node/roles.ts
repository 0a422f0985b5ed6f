// The three roles of a node: `harness` runs turns, `hands` runs sandboxes, and `api` serves clients and holds the keys.

import type { Services } from '../../api/routes/index.js';
import { startChores } from '../../base/chores.js';
import { CredentialGateway, throughGateway } from '../../cluster/gateway.js';
import { HandsHost } from '../../cluster/hands-host.js';
import { HarnessHost } from '../../cluster/harness-host.js';
import { RemoteHands } from '../../cluster/remote-hands.js';
import { workerHandlers } from '../../cluster/worker-host.js';
import type { SandboxProvider } from '../../hands/sandbox/provider.js';
import { Scheduler } from '../../services/deployments/scheduler.js';
import { HOST_SYSTEM, STANDARD_SYSTEM } from '../../wire/systems.js';
import { type Chores, openApi, SWEEP_MS } from '../api.js';
import type { Trusted } from '../core.js';
import type { HttpParts } from '../http.js';
import type { Proxies } from '../proxies.js';
import { openOrchestrator } from '../runtime.js';
import { openSandboxPool } from '../sandboxes.js';
import type { RuntimeControl } from '../services.js';
import type { ClusterNode } from './connect.js';

/** A role that is ready, and begins once the node has joined. */
export interface StartedRole {
  begin(): unknown;
  /** Hands its work to other nodes, as far as it can by the deadline. */
  drain(deadline: AbortSignal): Promise<unknown>;
}

/** A node with no proxies of its own goes through those of an api node. */
export function harnessRole(
  { core, peers, holdings, wakes, tokens, workers }: ClusterNode,
  ownProxies: Proxies | undefined,
): StartedRole {
  const { membership } = peers;
  const remote = new RemoteHands({ peers, tokens, sql: core.database.read });
  const { provider, proxy } = ownProxies ?? throughGateway(peers, tokens);
  const orchestrator = openOrchestrator(core, {
    provider,
    proxy,
    tokens,
    workers,
    handOf: remote.of.bind(remote),
    node: membership.self.id,
    async destroy(ids) {
      if (ids.length > 0) await peers.askAll(['hands'], 'hands.destroy', ids);
    },
  });
  const { config, log, logger } = core;
  const [maxSessions, leaseMs] = [config.cluster.max_sessions, config.cluster.lease_seconds * 1000];
  const host = new HarnessHost({ orchestrator, holdings, wakes, membership, logger, maxSessions, leaseMs });
  peers.serve(host.handlers);
  log.firstHolder = () => (host.takesMore ? membership.self.id : undefined);
  wakes.runHere = (session, claimed) => host.wake(session, claimed);
  return host;
}

export function handsRole(
  { core, peers, tokens }: ClusterNode,
  trusted: Trusted,
  provider: SandboxProvider,
): StartedRole {
  const { config, database, log, logger } = core;
  const { membership } = peers;
  const node = { id: membership.self.id, holdsLease: () => membership.holdsLease };
  const hands = openSandboxPool(core, trusted, provider, node);
  const graceMs = config.cluster.grace_seconds * 1000;
  const host = new HandsHost({ database, log, logger, peers, tokens, hands, provider, graceMs });
  peers.serve(host.handlers);
  return host;
}

interface ApiParts {
  trusted: Trusted;
  proxies: Proxies;
  http: HttpParts;
  uploadFolder: string;
}

export function apiRole(
  node: ClusterNode,
  { trusted, proxies, http, uploadFolder }: ApiParts,
): StartedRole & { services: Services } {
  const { core, peers, holdings, tokens, workers } = node;
  const { config, database, feed, logger } = core;
  const gateway = new CredentialGateway({ config, tokens, provider: proxies.provider, proxy: proxies.proxy });
  peers.serve(gateway.handlers);
  peers.serve(workerHandlers({ workers, tokens }));
  const control = remoteControl(node);
  const { services, chores } = openApi(core, { trusted, proxies, http, control, workers, uploadFolder });
  let stops: (() => void)[] = [];
  return {
    services,
    begin() {
      stops = [
        startSharedChores(node, SWEEP_MS, { orphans: () => holdings.releaseOrphans() }),
        startSharedChores(node, SWEEP_MS, services.sweeps),
        startSharedChores(node, config.checkpoints.collect_every_seconds * 1000, chores),
      ];
      stops.push(new Scheduler({ database, feed, logger, runs: services.runs }).start());
      stops.push(services.dreamDriver.start(), services.driveEvals());
    },
    drain(deadline) {
      for (const stop of stops) stop();
      return gateway.drain(deadline);
    },
  };
}

function remoteControl({ core, peers, wakes, tokens }: ClusterNode): RuntimeControl {
  const remote = new RemoteHands({ peers, tokens, sql: core.database.read });
  return {
    reach: (hand, visit, signal) => remote.visit(hand, visit, signal),
    wake: (id, claimed) => wakes.wake(id, claimed),
    handOf: remote.of.bind(remote),
    async observe({ id, definition }) {
      const [holders, waits] = await Promise.all([
        peers.askAll(['harness'], 'session.holding', id),
        peers.askAll(['hands'], 'hands.waiting', definition.hands),
      ]);
      const holding = holders.map(([, each]) => each).find(({ held, failure }) => held || failure);
      return {
        held: holding?.held ?? false,
        failure: holding?.failure,
        waitsForRoom: waits.find(([, name]) => name)?.[1],
      };
    },
    refusalOf: async (wanted) =>
      (await peers.askAll(['hands'], 'sandbox.refusal', wanted)).find(([, why]) => why)?.[1],
    async systemFor(wanted) {
      const offers = (await peers.askAll(['hands'], 'sandbox.system', wanted)).map(([, system]) => system);
      if (offers.length === 0) return wanted.image ?? STANDARD_SYSTEM;
      // Any node may get the hand, and every node has the host's programs.
      return offers.includes(HOST_SYSTEM) ? HOST_SYSTEM : offers[0];
    },
    async sandboxDiskUse() {
      const asked = peers.reachable('hands').length;
      const answers = (await peers.askAll(['hands'], 'sandbox.disk', null)).flatMap(([, use]) =>
        use ? [use] : [],
      );
      return answers.length < asked ? undefined : answers.flat();
    },
    rest: async (held) => void (await peers.askAll(['hands'], 'hands.rest', held)),
    async destroy(ids) {
      if (ids.length === 0) return;
      await Promise.all([
        peers.askAll(['hands'], 'hands.destroy', ids),
        peers.askAll(['api'], 'workers.erase', ids),
      ]);
    },
  };
}

/** Every api node times each chore, and the first of them does it. Gives the way to stop. */
function startSharedChores({ core, peers }: ClusterNode, everyMs: number, chores: Chores): () => void {
  const ifFirst = Object.entries(chores).map(([name, work]) => [
    name,
    async () => (peers.membership.isFirst('api') ? work() : undefined),
  ]);
  return startChores(everyMs, core.logger, Object.fromEntries(ifFirst));
}
