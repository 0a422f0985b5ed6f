import type { Duplex } from 'node:stream';
import { Mutex } from '../../base/mutex.js';
import type { HeldHand } from '../../session/held-hand.js';
import { hasWork } from '../../session/state/state.js';
import type { Hand, Visit } from '../hand.js';
import { type HolderStatus, handOfSandbox } from '../hand-rows.js';
import { PackageCache } from '../setup/package-cache.js';
import { Provisioner } from '../setup/provisioner.js';
import { Capacity } from './capacity.js';
import { SandboxLifecycle, type SandboxParts } from './lifecycle.js';
import { type Lifecycles, SandboxHand } from './sandbox-hand.js';
import { Spares } from './spares.js';
import { hostVisit } from './visits.js';

/** When every sandbox has processes running, a hand waits this long for them to finish before one is ended for it. */
const JOBS_GRACE_MS = 5000;
const SWEEP_MS = 30_000;

/** The sandboxes of every hand on this node. Only a hand that has one, or is being used, takes any memory. */
export class SandboxPool implements Lifecycles {
  private readonly open = new Map<string, SandboxLifecycle>();
  readonly packages: PackageCache;
  private readonly capacity: Capacity;
  private readonly spares: Spares;
  private readonly provisioner: Provisioner;
  private readonly evictions = new Mutex();
  private nextEviction: NodeJS.Timeout | undefined;
  private readonly sweeping = setInterval(() => this.sweep(), SWEEP_MS).unref();
  private readonly stopWatching: () => void;

  constructor(private readonly parts: SandboxParts) {
    this.packages = new PackageCache(parts);
    this.capacity = new Capacity(parts.config.max_live, () => this.makeRoom());
    this.spares = new Spares(parts, this.capacity);
    this.provisioner = new Provisioner(parts, this.capacity, this.packages, this.spares);
    parts.metrics.gauge('sandboxes_live', 'Sandboxes that are running', () => this.capacity.taken);
    parts.metrics.gauge(
      'sandboxes_waiting',
      'Hands that wait for room for a sandbox',
      () => this.capacity.waiting,
    );
    this.stopWatching = parts.provider.watch((sandboxId, reason) => {
      for (const lifecycle of this.open.values())
        if (lifecycle.live?.sandbox.id === sandboxId) lifecycle.live.runner.close(reason);
    });
  }

  /** Nothing is read or started until it is given a call. */
  of({ id }: HeldHand): Hand {
    return new SandboxHand(id, this, this.parts);
  }

  async use<Result>(id: string, action: (lifecycle: SandboxLifecycle) => Promise<Result>): Promise<Result> {
    const lifecycle =
      this.open.get(id) ??
      new SandboxLifecycle(id, this.parts, this.capacity, this.provisioner, () => this.forget(id));
    this.open.set(id, lifecycle);
    lifecycle.users += 1;
    try {
      return await action(lifecycle);
    } finally {
      lifecycle.users -= 1;
      lifecycle.touch();
      this.forget(id);
      this.makeRoom();
    }
  }

  /** Gives nothing if the hand has no sandbox, and none is to be woken. `signal` ends only the wait. */
  async visit(id: string, visit: Visit, signal: AbortSignal): Promise<Duplex | undefined> {
    if (visit.presence === 'peeks') {
      const runner = this.open.get(id)?.live?.runner;
      return runner?.alive ? runner.visit(visit.request, signal) : undefined;
    }
    return new Promise((resolve, reject) => {
      const hosting = this.use(id, (lifecycle) => hostVisit(lifecycle, this.parts, visit, signal, resolve));
      hosting.then(() => resolve(undefined), reject);
    });
  }

  noteIdle(id: string): void {
    this.open.get(id)?.touch();
    this.makeRoom();
  }

  /** The ids of the hands that have a sandbox here, or are being used. */
  get inUse(): string[] {
    return [...this.open.keys()];
  }

  has(id: string): boolean {
    return this.open.has(id);
  }

  /** How many more sandboxes there are places for. */
  get room(): number {
    return Math.max(this.parts.config.max_live - this.capacity.taken, 0);
  }

  /** The name of one of these that waits for a place. */
  waitingForRoom(hands: HeldHand[]): string | undefined {
    return hands.find(({ id }) => this.capacity.isWaiting(id))?.name;
  }

  async destroy(handIds: string[]): Promise<void> {
    for (const id of handIds) if (this.has(id)) await this.use(id, (lifecycle) => lifecycle.destroy());
    await this.parts.provider.kept?.remove(({ handId }) => handIds.includes(handId));
  }

  /** Saves and ends a hand's sandbox, unless a call is using it or one of its sessions cannot do without. */
  async reap(
    id: string,
    reason: string,
    mayEnd = async (_session: HolderStatus): Promise<boolean> => true,
  ): Promise<void> {
    const lifecycle = this.open.get(id);
    if (lifecycle?.users === 0)
      await lifecycle.reap({
        reason,
        mayEnd: async (session) => (await mayEnd(session)) && lifecycle.users === 0,
      });
  }

  /** For a worker, which keeps the idle time itself. */
  async expire(id: string): Promise<void> {
    const lifecycle = this.open.get(id);
    if (lifecycle?.users === 0) await lifecycle.expire(async () => lifecycle.users === 0);
  }

  /** Saves and ends those sandboxes whose sessions are all over. */
  async rest(hands: HeldHand[]): Promise<void> {
    for (const { id } of hands)
      await this.open
        .get(id)
        ?.reap({ reason: 'its session was archived', mayEnd: async ({ status }) => status === 'terminated' });
  }

  /** Claims the sandboxes that were left running, and clears away those that no hand of this node has. */
  async recover(): Promise<void> {
    const { provider, database, node, logger } = this.parts;
    const claim = async (sandboxId: string, handId: string | undefined): Promise<unknown> => {
      if (handId !== undefined) return this.use(handId, (lifecycle) => lifecycle.find());
      return provider.isShared ? undefined : provider.sandbox(sandboxId).destroy();
    };
    void this.sweep();
    for (const sandboxId of await provider.list()) {
      claim(sandboxId, await handOfSandbox(database.read, sandboxId, node?.id)).catch((error: unknown) =>
        logger.error({ sandbox: sandboxId, err: error }, 'could not recover a sandbox'),
      );
    }
  }

  /** Leaves every hand's sandbox running, with no way out, for `recover` or the next server. */
  detach(): void {
    void this.spares.clear();
    for (const [id, lifecycle] of this.open) {
      lifecycle.detach();
      this.capacity.release(id);
    }
    this.open.clear();
  }

  async close(): Promise<void> {
    this.stopWatching();
    clearInterval(this.sweeping);
    this.detach();
    await this.spares.clear();
  }

  /** Removes the kept files of hands that were deleted or have moved on, of which only another node may have heard. */
  private async sweep(): Promise<void> {
    const { provider, checkpoints, logger } = this.parts;
    try {
      for (const { handId, root } of provider.kept?.list() ?? [])
        if ((await checkpoints.latest(handId))?.root !== root)
          await provider.kept?.remove((kept) => kept.handId === handId && kept.root === root);
    } catch (error) {
      logger.warn({ err: error }, 'could not remove the kept files of a sandbox');
    }
  }

  private forget(id: string): void {
    const lifecycle = this.open.get(id);
    if (lifecycle?.users === 0 && lifecycle.isOver) this.open.delete(id);
  }

  /**
   * While hands wait for a place, sandboxes give theirs up, the longest idle first. Empty ones go before any in which
   * processes run. Those of idle sessions go before those of a session that itself waits, which could otherwise wait for its own.
   */
  private makeRoom(): void {
    if (this.capacity.waiting === 0 || this.evictions.length > 1) return;
    void this.evictions.run(async () => {
      const graceMs = Math.min(JOBS_GRACE_MS, this.parts.config.idle_seconds * 1000);
      for (const jobsGraceMs of [Number.POSITIVE_INFINITY, graceMs]) {
        for (const mayEnd of [undefined, (holder: HolderStatus) => this.isIdleOrWaiting(holder)]) {
          for (const lifecycle of [...this.open.values()].sort((a, b) => a.lastUsed - b.lastUsed))
            if (this.capacity.waiting > 0 && lifecycle.users === 0 && lifecycle.reapable)
              await lifecycle.reap({ reason: 'another sandbox needed its place', mayEnd, jobsGraceMs });
        }
      }
      clearTimeout(this.nextEviction);
      if (this.capacity.waiting > 0) this.nextEviction = setTimeout(() => this.makeRoom(), graceMs).unref();
    });
  }

  private async isIdleOrWaiting(session: HolderStatus): Promise<boolean> {
    const held = this.parts.database.read.selectFrom('session_hands').select('hand_id');
    return (
      !hasWork(session) ||
      (await held.where('session_id', '=', session.id).execute()).some(({ hand_id }) =>
        this.capacity.isWaiting(hand_id),
      )
    );
  }
}
