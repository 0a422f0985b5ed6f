import { randomBytes } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { V1Pod } from '@kubernetes/client-node';
import type { Config } from '../../../config/config.js';
import type { Recipe } from '../../../session/held-hand.js';
import type { CloudConfig } from '../../../wire/environments.js';
import type { MountPoint } from '../../mounts/mount.js';
import { allowanceRefusal, limitsFor } from '../allowance.js';
import { keeperOver } from '../container/channels.js';
import {
  containerFiles,
  INSTALLATION_LABEL,
  imageOf,
  imageRefusal,
  KEEPER_COMMAND,
  readPrograms,
  SANDBOX_LABEL,
} from '../container/container.js';
import type { Sandbox, SandboxProvider } from '../provider.js';
import { CONFLICT, hasStatus, kubeConfigOf, NOT_FOUND, Pods, reasonOf } from './api.js';
import { DEFAULT_CPUS, folderOf, KEEPER, podSpec, relayFor, SANDBOX } from './pod.js';
import {
  CLAIM,
  claimOf,
  EXPIRES,
  expiryOf,
  flawInPolicies,
  hasEnded,
  isDeleted,
  sandboxIdOf,
} from './status.js';
import { openChannel, startRunner } from './streams.js';

/** In multiples of `unclaimed_seconds`. A pod that loses its node always has time to end by itself first. */
const [SWEEP_EVERY, RENEW_BELOW, RENEW_FOR] = [0.1, 1.2, 1.5];
const CHANGE_ATTEMPTS = 5;
const SEE_DOCS = 'See docs/reference/server/kubernetes.md.';

/** Sandboxes as pods. Any node can take one over, and the node that had it can then neither use it nor delete it. */
export class Kubernetes implements SandboxProvider {
  readonly isShared = true;
  private readonly programs = readPrograms();
  private readonly limits: Config['sandboxes'];
  private readonly pods: Pods;
  /** The open channels, by sandbox. */
  private readonly attached = new Map<string, Duplex>();
  private watchers = 0;
  private sweeping: NodeJS.Timeout | undefined;

  constructor(
    limits: Config['sandboxes'],
    env: NodeJS.ProcessEnv,
    private readonly holdsLease = (): boolean => true,
  ) {
    this.limits = { ...limits, cpus: limits.kubernetes.cpus ?? limits.cpus ?? DEFAULT_CPUS };
    this.pods = new Pods(kubeConfigOf(env), limits.kubernetes.namespace);
  }

  async check(): Promise<void> {
    const { namespace, image } = this.limits.kubernetes;
    try {
      await this.checkNetwork();
      await this.pods.create(this.podOf('check', image, 0, []), 'All').catch((error: unknown) => {
        // A namespace that is full of sandboxes needs nodes to look after them.
        if (!reasonOf(error).includes('exceeded quota')) throw error;
      });
    } catch (error) {
      throw new Error(
        `Cuttle cannot make sandboxes in the namespace ${namespace}: ${reasonOf(error)}\n${SEE_DOCS}`,
      );
    }
  }

  refusalOf(config: CloudConfig): string | undefined {
    if (Object.values(config.packages).some((names) => Array.isArray(names) && names.length > 0))
      return `config.packages: Kubernetes sandboxes keep no packages. Put them in an image and name that in config.image, or install them in config.setup. ${SEE_DOCS}`;
    return imageRefusal(config.image, 'kubernetes', this.limits) ?? allowanceRefusal(config, this.limits);
  }

  async provision(recipe: Recipe, _layer?: string, points: MountPoint[] = []): Promise<Sandbox> {
    const image = imageOf(recipe, 'kubernetes', this.limits);
    const sandbox = this.sandbox(`sbx-${randomBytes(12).toString('hex')}`);
    try {
      await this.checkNetwork();
      const archive = await containerFiles('sandbox', this.programs, points.map(folderOf));
      await this.pods.create(this.podOf(sandbox.id, image, archive.length, points, recipe));
      const { start_seconds } = this.limits.kubernetes;
      await startRunner(this.pods, this.nameOf(sandbox.id), archive, start_seconds);
      return sandbox;
    } catch (error) {
      // If this fails too, the pod expires.
      await sandbox.destroy().catch(() => {});
      throw new Error(`A pod of the image ${image} did not start: ${reasonOf(error)}\n${SEE_DOCS}`);
    }
  }

  sandbox(id: string): Sandbox {
    let claim: number | undefined;
    return {
      id,
      connect: async () => {
        claim = await this.change(id, (pod) => this.claim(pod));
        return claim === undefined ? undefined : this.attach(id, claim);
      },
      keeper: async () => keeperOver(await openChannel(this.pods, this.nameOf(id), KEEPER, KEEPER_COMMAND)),
      destroy: () =>
        this.change(id, (pod) => {
          if (claim !== undefined && claimOf(pod) > claim)
            throw new Error('Another node has taken this sandbox over.');
          return this.pods.delete(pod);
        }),
    };
  }

  async list(): Promise<string[]> {
    return (await this.ours()).map(sandboxIdOf);
  }

  /** The kubelet enforces every limit, so there is nothing to report. Orphans are collected while anyone watches. */
  watch(): () => void {
    const again = (): void => {
      const timer = setTimeout(async () => {
        await this.sweep().catch(() => {});
        if (this.sweeping === timer) again();
      }, this.unclaimedMs * SWEEP_EVERY).unref();
      this.sweeping = timer;
    };
    if (this.watchers++ === 0) again();
    return () => {
      if (--this.watchers > 0) return;
      clearTimeout(this.sweeping);
      this.sweeping = undefined;
    };
  }

  /** Renews the pods that this node is attached to, and deletes those that nobody has renewed, or that ran and ended. */
  private async sweep(): Promise<void> {
    const tend = async (pod: V1Pod): Promise<void> => {
      const leftMs = expiryOf(pod) - Date.now();
      if (hasEnded(pod)) return this.pods.delete(pod);
      if (!this.attached.has(sandboxIdOf(pod))) return leftMs < 0 ? this.pods.delete(pod) : undefined;
      if (leftMs < this.unclaimedMs * RENEW_BELOW) await this.pods.annotate(pod, this.expiry());
    };
    // What fails is tried again in the next sweep.
    for (const pod of await this.ours()) await tend(pod).catch(() => {});
  }

  /** The lease is checked between the read and the write, so a node that froze cannot overwrite a later claim. */
  private async claim(pod: V1Pod): Promise<number | undefined> {
    if (hasEnded(pod)) return undefined;
    if (!this.holdsLease()) throw new Error('This node has lost its lease.');
    const claim = claimOf(pod) + 1;
    await this.pods.annotate(pod, { ...this.expiry(), [CLAIM]: String(claim) });
    return claim;
  }

  private async attach(id: string, claim: number): Promise<Duplex | undefined> {
    try {
      const channel = await openChannel(this.pods, this.nameOf(id), SANDBOX, relayFor(claim));
      this.attached.set(id, channel);
      return channel.once('close', () => this.attached.get(id) === channel && this.attached.delete(id));
    } catch (error) {
      // A cluster that cannot be reached says nothing of whether the sandbox lives.
      const pod = await this.pods.read(this.nameOf(id));
      if (pod && !hasEnded(pod)) throw error;
      return undefined;
    }
  }

  /** Gives nothing if the pod is gone. If it changes under `action`, that is done again. */
  private async change<Result>(
    id: string,
    action: (pod: V1Pod) => Promise<Result>,
  ): Promise<Result | undefined> {
    for (let attempt = 1; ; attempt++) {
      try {
        const pod = await this.pods.read(this.nameOf(id));
        return pod && (await action(pod));
      } catch (error) {
        if (!hasStatus(error, CONFLICT, NOT_FOUND) || attempt === CHANGE_ATTEMPTS)
          throw new Error(reasonOf(error));
      }
    }
  }

  private async checkNetwork(): Promise<void> {
    const opening = flawInPolicies(await this.pods.policies());
    if (opening)
      throw new Error(
        `${opening}. Apply deploy/kubernetes/sandboxes.yaml, to a namespace that holds nothing else.`,
      );
  }

  private podOf(
    id: string,
    image: string,
    archiveBytes: number,
    points: MountPoint[],
    recipe?: Recipe,
  ): V1Pod {
    const { installation, start_seconds } = this.limits.kubernetes;
    return {
      metadata: {
        name: this.nameOf(id),
        labels: { [INSTALLATION_LABEL]: installation, [SANDBOX_LABEL]: id },
        annotations: this.expiry(start_seconds * 1000),
      },
      spec: podSpec(image, archiveBytes, points, limitsFor(recipe, this.limits)),
    };
  }

  private async ours(): Promise<V1Pod[]> {
    const pods = await this.pods.list(`${INSTALLATION_LABEL}=${this.limits.kubernetes.installation}`);
    return pods.filter((pod) => !isDeleted(pod));
  }

  private expiry(extraMs = 0): Record<string, string> {
    return { [EXPIRES]: new Date(Date.now() + this.unclaimedMs * RENEW_FOR + extraMs).toISOString() };
  }

  private nameOf(id: string): string {
    return `${this.limits.kubernetes.installation}-${id}`;
  }

  private get unclaimedMs(): number {
    return this.limits.unclaimed_seconds * 1000;
  }
}
