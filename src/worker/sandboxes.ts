// A worker's sandboxes. They are run by the server's own parts, over a store that never leaves this machine.

import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import { startChores } from '../base/chores.js';
import { Metrics } from '../base/metrics.js';
import { Mutex } from '../base/mutex.js';
import { Audit } from '../catalog/audit.js';
import { unlock } from '../catalog/vaults/master-key.js';
import { defaultWorkspace } from '../catalog/workspaces.js';
import type { Config } from '../config/config.js';
import type { Settings } from '../config/settings.js';
import { Checkpoints } from '../hands/checkpoint/checkpoints.js';
import type { Hand, Visit } from '../hands/hand.js';
import { insertHand, readHand, releaseHands, saveRecipe } from '../hands/hand-rows.js';
import { memoryMounts } from '../hands/memory/mounts.js';
import type { MountSource } from '../hands/mounts/mount.js';
import { openProvider } from '../hands/sandbox/open-provider.js';
import { SandboxPool } from '../hands/sandbox/pool.js';
import type { SandboxProvider } from '../hands/sandbox/provider.js';
import { Outbound } from '../net/outbound.js';
import { Egress } from '../proxies/egress/egress.js';
import type { HeldHand, Recipe } from '../session/held-hand.js';
import { FolderBlobs } from '../store/blobs.js';
import { DATA } from '../store/data-dir.js';
import type { Database, Sql } from '../store/database.js';
import { openSqlite } from '../store/sqlite.js';
import { DEFAULT_CLOUD_CONFIG } from '../wire/environments.js';
import { now } from '../wire/time.js';
import type { LocalHands } from './local-hands.js';
import type { ServersMemory } from './memory.js';

/** Holds every hand here. It is never idle, so only `Sandboxes` says when a sandbox has been unused for long enough. */
const HOLDER = 'sesn_worker';

export interface SandboxOptions {
  settings: Settings;
  config: Config;
  environmentId: string;
  /** While the server is away, a sandbox may hold a result that it has yet to collect. */
  isLinked(): boolean;
  mounts: MountSource[];
  memory: ServersMemory;
  logger: Logger;
}

interface Parts extends SandboxOptions {
  database: Database;
  workspaceId: string;
  provider: SandboxProvider;
  hands: SandboxPool;
  checkpoints: Checkpoints;
  stopChores(): void;
}

export async function openSandboxes(options: SandboxOptions): Promise<LocalHands> {
  const { settings, config, logger } = options;
  const { dataDir } = settings;
  const provider = await openProvider(settings, config);
  const shortfall = await provider.shortfall?.();
  if (shortfall) logger.warn(shortfall);
  const database = await openSqlite(join(dataDir, DATA.database));
  const workspaceId = await defaultWorkspace(database);
  await database.write((sql) => insertHolder(sql, workspaceId));

  const audit = new Audit(database);
  const { secrets, cipher } = await unlock({ database, dataDir, workspaceId });
  const network = new Egress({
    secrets,
    cipher,
    outbound: new Outbound(settings.allowPrivateHosts),
    env: process.env,
    database,
    workspaceId,
    audit,
  });
  // Nothing is forked from these, so only a hand's latest is of use.
  const checkpoints = new Checkpoints(database, new FolderBlobs(join(dataDir, DATA.blobs)), {
    ...config,
    checkpoints: { ...config.checkpoints, expire_days: 0, history_mb: 256 },
  });
  const hands = new SandboxPool({
    config: config.sandboxes,
    metrics: new Metrics(),
    database,
    provider,
    checkpoints,
    network,
    mounts: [...options.mounts, memoryMounts(options.memory.storesOf)],
    storesOf: options.memory.storesOf,
    logger,
  });
  const stopChores = startChores(config.checkpoints.collect_every_seconds * 1000, logger, {
    checkpoints: () => checkpoints.collect(),
    audit: () => audit.expire(0),
  });
  await hands.recover();
  const sandboxes = new Sandboxes({
    ...options,
    database,
    workspaceId,
    provider,
    hands,
    checkpoints,
    stopChores,
  });
  for (const id of await sandboxes.list()) await sandboxes.of(id);
  return sandboxes;
}

class Sandboxes implements LocalHands {
  private readonly idleTimers = new Map<string, NodeJS.Timeout>();
  /** The hands whose recipes here are known to name their memory stores. */
  private readonly knowStores = new Set<string>();
  private readonly changes = new Mutex();
  private readonly recipe: Recipe;

  constructor(private readonly parts: Parts) {
    this.recipe = {
      environmentId: parts.environmentId,
      description: '',
      config: { type: 'self_hosted' },
      mcpHosts: [],
      vaultIds: [],
      resources: [],
    };
  }

  async of(id: string): Promise<Omit<Hand, 'idle'>> {
    const held = { id, name: id, recipe: this.recipe };
    if (!this.idleTimers.has(id)) await this.changes.run(() => this.adopt(held));
    const hand = this.parts.hands.of(held);
    const touch = (): unknown => this.idleTimers.get(id)?.refresh();
    touch();
    return {
      execute: async (name, input, call) => {
        await this.learnStores(id);
        return hand.execute(name, input, call).finally(touch);
      },
      cancel: (call) => hand.cancel(call),
      output: async (request, signal) => hand.output?.(request, signal),
      checkpoint: (generation, calls) => hand.checkpoint(generation, calls),
    };
  }

  async visit(id: string, visit: Visit, signal: AbortSignal): Promise<Duplex | undefined> {
    const { hands } = this.parts;
    if (visit.presence === 'peeks') return hands.visit(id, visit, signal);
    await this.of(id);
    await this.learnStores(id);
    const touch = (): unknown => this.idleTimers.get(id)?.refresh();
    return (await hands.visit(id, visit, signal))?.once('close', touch);
  }

  async list(): Promise<string[]> {
    return (await this.parts.database.read.selectFrom('hands').select('id').execute()).map(({ id }) => id);
  }

  async erase(id: string): Promise<void> {
    const { database, hands, checkpoints } = this.parts;
    await this.changes.run(async () => {
      clearTimeout(this.idleTimers.get(id));
      this.idleTimers.delete(id);
      this.knowStores.delete(id);
      await hands.destroy(await database.write((sql) => releaseHands(sql, HOLDER, id)));
    });
    await checkpoints.collect();
  }

  async saveMemory(): Promise<void> {
    const { hands } = this.parts;
    await Promise.allSettled(
      hands.inUse.map((id) => hands.use(id, async ({ live }) => live?.memory.saveJobsWork())),
    );
  }

  /** A sandbox with a call under way, or perhaps a result to collect, is left for the worker's next start. */
  async close(): Promise<void> {
    const { hands, database, stopChores, isLinked } = this.parts;
    stopChores();
    for (const timer of this.idleTimers.values()) clearTimeout(timer);
    if (isLinked())
      await Promise.all([...this.idleTimers.keys()].map((id) => hands.reap(id, 'its worker was stopped')));
    await hands.close();
    await database.close();
  }

  private async learnStores(id: string): Promise<void> {
    if (this.knowStores.has(id)) return;
    const { database, memory } = this.parts;
    const memoryStores = await memory.attachedTo(id);
    if (memoryStores.length > 0) {
      const { recipe } = await readHand(database.read, id);
      await database.write((sql) => saveRecipe(sql, { id, name: id, recipe: { ...recipe, memoryStores } }));
    }
    this.knowStores.add(id);
  }

  private async adopt(held: HeldHand): Promise<void> {
    const { database, provider, hands, workspaceId, config, isLinked } = this.parts;
    const { id } = held;
    if (this.idleTimers.has(id)) return;
    if (!(await database.read.selectFrom('hands').select('id').where('id', '=', id).executeTakeFirst())) {
      const recipe = { ...held.recipe, system: await provider.systemFor?.(DEFAULT_CLOUD_CONFIG) };
      await database.write((sql) => insertHand(sql, { id: HOLDER, workspaceId }, { ...held, recipe }));
    }
    const timer: NodeJS.Timeout = setTimeout(async () => {
      if (isLinked()) await hands.expire(id);
      if (hands.has(id)) timer.refresh();
    }, config.sandboxes.idle_seconds * 1000);
    this.idleTimers.set(id, timer);
  }
}

async function insertHolder(sql: Sql, workspaceId: string): Promise<void> {
  await sql
    .insertInto('sessions')
    .values({
      id: HOLDER,
      workspace_id: workspaceId,
      created_at: now(),
      status: 'running',
      agent_id: '',
      agent_version: 0,
      epoch: 0,
      tail_start: 0,
      length: 0,
      inbox_size: 0,
      inbox_next: 0,
      state: '{}',
      body: '{}',
    })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}
