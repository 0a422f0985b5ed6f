// One node of a cluster: the same parts as an embedded server, by role, with links and a queue between them.

import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { drain, listen } from '../api/http-server.js';
import type { Services } from '../api/routes/index.js';
import { NODE_LINK_PATH } from '../api/upgrades.js';
import { startChores } from '../base/chores.js';
import { Cipher, newCipherKey } from '../base/cipher.js';
import { onClockJump } from '../base/clock.js';
import { newKey } from '../catalog/keys.js';
import { DatabaseSockets } from '../cluster/database-sockets.js';
import { CredentialGateway, throughGateway } from '../cluster/gateway.js';
import { HandsHost } from '../cluster/hands-host.js';
import { HarnessHost } from '../cluster/harness-host.js';
import { advertisedUrl, clusterAdminKey, sharedValue, takeDataDir } from '../cluster/identity.js';
import { Membership } from '../cluster/membership.js';
import { Peers } from '../cluster/peers.js';
import { type Jobs, openQueues, type Queues } from '../cluster/queues.js';
import { RemoteHands } from '../cluster/remote-hands.js';
import { SharedFeed } from '../cluster/shared-feed.js';
import { type WakeJob, Wakes } from '../cluster/wakes.js';
import { otherWorkers, workerHandlers } from '../cluster/worker-host.js';
import type { ClusterSettings } from '../config/settings.js';
import { Checkpoints } from '../hands/checkpoint/checkpoints.js';
import { Workers } from '../hands/workers/workers.js';
import { SessionTokens } from '../proxies/session-tokens.js';
import { Scheduler } from '../services/deployments/scheduler.js';
import { Contents } from '../store/contents.js';
import { openBlobs } from '../store/open-blobs.js';
import { openPostgres, queriesOn } from '../store/postgres.js';
import { oncePerSecond, writeProbe } from '../store/readiness.js';
import { messageOf } from '../wire/errors.js';
import { newId } from '../wire/ids.js';
import { type Chores, type Door, openApi, openDoor, SWEEP_MS } from './api.js';
import { type Base, FLUSH_MS, openBase, type Serving, type Start } from './base.js';
import { openHands, openOrchestrator, openSandboxes } from './runtime.js';
import { openProxies, openVault, type Proxies, type Vault } from './vault.js';

const QUEUE_PROBE_MS = 2000;

/** What a node of any role has. */
interface Node extends Base {
  peers: Peers;
  queues: Queues;
  jobs: Jobs<WakeJob>;
  wakes: Wakes;
  tokens: SessionTokens;
  workers: Workers;
}

/** What only the roles that may see a secret or a file have. */
interface Trusted {
  vault: Vault;
  checkpoints: Checkpoints;
  contents: Contents;
}

/** A role that is ready, and begins once the node has joined. */
interface Role {
  begin(): unknown;
  /** Hands its work to other nodes, as far as it can by the deadline. */
  drain(deadline: AbortSignal): Promise<unknown>;
}

export async function startNode(start: Start, cluster: ClusterSettings): Promise<Serving> {
  const { settings, config, onClose } = start;
  const { roles } = cluster;
  const home = roles.includes('hands') ? takeDataDir(settings.dataDir, onClose) : undefined;
  const node = await connect(start, cluster, home?.nodeId ?? newId('node'));
  const { database, peers } = node;
  const { membership } = peers;

  const trusted = cluster.blobUrl === undefined ? undefined : await openTrusted(node, cluster.blobUrl);
  const api =
    roles.includes('api') && trusted
      ? { ...trusted, ...openProxies(node, trusted.vault, node.tokens) }
      : undefined;
  const admin = await clusterAdminKey(node, api?.vault.secrets);
  const probes = [writeProbe(database), oncePerSecond(() => tryQueue(node.jobs))];
  const door = openDoor(node, admin.key ?? newKey(), async () => {
    if (membership.self.draining || !membership.holdsLease)
      throw new Error('This node is draining, or has lost its lease.');
    await Promise.all(probes.map((probe) => probe()));
  });
  door.app.upgrades.set(NODE_LINK_PATH, (request, socket) => peers.upgrade(request, socket));

  const front = api && apiRole(node, api, door, home?.dataDir ?? tmpdir());
  // In the order in which they drain: each may need those after it.
  const parts = [
    roles.includes('harness') && harnessRole(node, api),
    home && trusted && (await handsRole(node, trusted, home.dataDir)),
    front,
  ].filter((role) => role !== undefined && role !== false);

  onClose(() => drain(door.app.http));
  onClose(() => peers.close());
  const url = await listen(door.app.http, settings);
  await membership.join(cluster.advertiseUrl ?? advertisedUrl(settings.host, url));
  onClose(async () => {
    const deadline = AbortSignal.timeout(config.cluster.drain_seconds * 1000);
    await membership.drain();
    for (const role of parts) await role.drain(deadline);
  });
  await peers.settled();
  for (const role of parts) await role.begin();
  return {
    url,
    roles,
    keyFile: admin.file,
    api: front && { ...node, key: admin.key ?? '', services: front.services },
  };
}

async function connect(start: Start, cluster: ClusterSettings, id: string): Promise<Node> {
  const { config, logger, onClose } = start;
  const leaseMs = config.cluster.lease_seconds * 1000;
  // With the database out of reach, closing would wait for good.
  const briefly = (close: () => Promise<unknown>) => (): unknown =>
    Promise.race([close(), sleep(2 * FLUSH_MS)]);
  const sockets = new DatabaseSockets();
  const { stream } = sockets;
  const database = await openPostgres(cluster.databaseUrl, { stream, max: config.cluster.connections }).catch(
    (error: unknown) => {
      throw new Error(`CUTTLE_DATABASE_URL: Cannot open the database: ${messageOf(error)}`);
    },
  );
  onClose(briefly(() => database.close()));

  const own = queriesOn(cluster.databaseUrl, {
    stream,
    max: 1,
    query_timeout: leaseMs / 2,
    connectionTimeoutMillis: leaseMs / 2,
  });
  const membership = new Membership(own, { id, roles: cluster.roles }, leaseMs, logger);
  membership.on('cutOff', () => sockets.drop());
  onClose(briefly(() => membership.leave().then(() => own.destroy())));
  const queues = await openQueues({ ...cluster, stream }, leaseMs, logger);
  onClose(briefly(() => queues.close()));

  const peers = new Peers(membership, leaseMs, logger);
  const feed = new SharedFeed(peers, database.read);
  onClose(() => feed.close());
  const base = await openBase(start, database, feed);
  const jobs = queues.open<WakeJob>('wakes');
  return {
    ...base,
    peers,
    queues,
    jobs,
    wakes: new Wakes({ jobs, peers, logger, sql: database.read }),
    tokens: new SessionTokens(new Cipher(await sharedValue(database, 'token_key', newCipherKey)), base.log),
    workers: new Workers(database, logger, otherWorkers(peers)),
  };
}

/** A client of Valkey waits for good while that is away, so silence is a failure too. */
async function tryQueue(jobs: Jobs<WakeJob>): Promise<void> {
  const answer = await Promise.race([jobs.upcoming(), sleep(QUEUE_PROBE_MS, undefined, { ref: false })]);
  if (!answer) throw new Error('The queue does not answer.');
}

async function openTrusted(node: Node, blobUrl: string): Promise<Trusted> {
  const blobs = await openBlobs(blobUrl);
  const checkpoints = new Checkpoints(node.database, blobs, node.config);
  return { checkpoints, contents: new Contents(node.database, blobs), vault: await openVault(node) };
}

function harnessRole(node: Node, own: Proxies | undefined): Role {
  const { peers, tokens, config, database } = node;
  const remote = new RemoteHands({ peers, tokens, sql: database.read });
  const { provider, proxy } = own ?? throughGateway(peers, tokens);
  const handOf = remote.of.bind(remote);
  const destroy = async (ids: string[]): Promise<void> => {
    if (ids.length > 0) await peers.askAll(['hands'], 'hands.destroy', ids);
  };
  const orchestrator = openOrchestrator(node, { ...node, provider, proxy, handOf, destroy, hasTimers: true });
  let host: HarnessHost | undefined;
  peers.serve({
    'session.nudge': (id) => void orchestrator.nudge(id),
    'sessions.running': () => host?.sessions ?? [],
    'session.holding': (id) => orchestrator.holding(id),
  });
  return {
    begin() {
      const maxSessions = config.cluster.max_sessions;
      host = new HarnessHost({ ...node, orchestrator, maxSessions, membership: peers.membership });
    },
    drain: async (deadline) => host?.drain(deadline),
  };
}

async function handsRole(node: Node, { vault, ...stores }: Trusted, dataDir: string): Promise<Role> {
  const { peers, config } = node;
  const { membership } = peers;
  const own = { id: membership.self.id, holdsLease: () => membership.holdsLease };
  const provider = await openSandboxes(node, dataDir, () => membership.holdsLease);
  const hands = openHands(node, vault, { ...stores, provider, node: own });
  const host = new HandsHost({ ...node, hands, provider, graceMs: config.cluster.grace_seconds * 1000 });
  peers.serve(host.handlers);
  return host;
}

function apiRole(
  node: Node,
  own: Trusted & Proxies,
  door: Door,
  folder: string,
): Role & { services: Services } {
  const { peers, wakes, workers } = node;
  const gateway = new CredentialGateway({ ...node, ...own });
  peers.serve({ ...gateway.handlers, ...workerHandlers(node) });
  const { services, chores } = openApi(node, own.vault, door, {
    wake: (id, claimed) => wakes.wake(id, claimed),
    async observe({ id, definition }) {
      const [holders, waits] = await Promise.all([
        peers.askAll(['harness'], 'session.holding', id),
        peers.askAll(['hands'], 'hands.waiting', definition.hands),
      ]);
      const holding = holders.map(([, each]) => each).find(({ held, failure }) => held || failure);
      return { held: false, ...holding, waitsForRoom: waits.find(([, name]) => name)?.[1] };
    },
    refusalOf: async (wanted) =>
      (await peers.askAll(['hands'], 'sandbox.refusal', wanted)).find(([, why]) => why)?.[1],
    rest: async (held) => void (await peers.askAll(['hands'], 'hands.rest', held)),
    async destroy(ids) {
      if (ids.length === 0) return;
      await Promise.all([
        peers.askAll(['hands'], 'hands.destroy', ids),
        peers.askAll(['api'], 'workers.erase', ids),
      ]);
    },
    checkpoints: own.checkpoints,
    contents: own.contents,
    mcp: own.mcp,
    provider: own.provider,
    workers,
    folder,
  });
  let stops: (() => void)[] = [];
  return {
    services,
    begin() {
      const frequent = { sweep: () => wakes.sweep(), workspaces: () => services.archivedWorkspaces.sweep() };
      stops = queueChores(node, chores, frequent);
      stops.push(new Scheduler({ ...node, runs: services.runs }).start());
    },
    drain(deadline) {
      for (const stop of stops) stop();
      return gateway.drain(deadline);
    },
  };
}

/** Every api node asks for each chore when it is due, and the queue has one of them do it. Gives the ways to stop. */
function queueChores({ queues, config, logger }: Node, rare: Chores, frequent: Chores): (() => void)[] {
  const jobs = queues.open<null>('chores');
  const all: Chores = { ...rare, ...frequent };
  const taker = jobs.work(Object.keys(all).length, async (chore) => {
    await all[chore]?.().catch((error: unknown) => logger.error({ chore, err: error }, 'chore failed'));
  });
  const every = (everyMs: number, chores: Chores): (() => void) => {
    const ask = async (): Promise<void> => {
      const ttl = Math.ceil(everyMs * 0.9);
      const due = Object.keys(chores).map((name) => ({
        name,
        data: null,
        opts: { deduplication: { id: name, ttl } },
      }));
      await jobs.add(due).catch(() => queues.repair());
    };
    return startChores(everyMs, logger, { queue: ask });
  };
  return [
    every(SWEEP_MS, frequent),
    every(config.checkpoints.collect_every_seconds * 1000, rare),
    taker.pause,
    // The queue goes by the clock, and would take a chore for done until the clock had caught up.
    onClockJump(() => void jobs.forget(Object.keys(all)).catch(() => {})),
  ];
}
