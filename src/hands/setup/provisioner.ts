import type { Logger } from 'pino';
import type { Metrics } from '../../base/metrics.js';
import type { Config } from '../../config/config.js';
import { traitsOf } from '../../session/held-hand.js';
import type { Database } from '../../store/database.js';
import { type SessionError, sessionWarning } from '../../wire/events.js';
import type { Checkpoints } from '../checkpoint/checkpoints.js';
import type { HandRecord } from '../hand.js';
import { readHand, recordSandbox } from '../hand-rows.js';
import { type Mount, type MountSource, pointsFor } from '../mounts/mount.js';
import { SandboxMounts } from '../mounts/sandbox-mounts.js';
import type { HandNetwork, Network } from '../network.js';
import type { Capacity } from '../sandbox/capacity.js';
import type { Sandbox, SandboxProvider } from '../sandbox/provider.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import type { Spares } from '../sandbox/spares.js';
import { runSetup } from './commands.js';
import { connectRunner, withinLimits } from './connect-runner.js';
import { packageLists } from './managers.js';
import type { PackageCache } from './package-cache.js';
import { type BeginStep, describeInstall } from './preparation.js';
import { cloneRepositories } from './repositories.js';
import { variablesOf } from './search-paths.js';

const STARTING = 'Starting a sandbox';

export interface ProvisionerParts {
  database: Database;
  provider: SandboxProvider;
  checkpoints: Checkpoints;
  network: Network;
  mounts?: MountSource[];
  config: Config['sandboxes'];
  /** Set in a cluster. */
  node?: { id: string; holdsLease(): boolean };
  metrics: Metrics;
  logger: Logger;
}

/** A sandbox whose runner has answered, and the hand as of that sandbox. */
export interface ConnectedSandbox {
  hand: HandRecord;
  sandbox: Sandbox;
  runner: RunnerClient;
  network: HandNetwork;
  mounted: SandboxMounts;
  /** When a call asked for it, by `performance.now()`. Cleared once the first call has started. */
  orderedAt?: number;
  /** Whether it was made with a checkpoint's files. */
  isRestored?: boolean;
}

/** Makes a hand's next sandbox: with its packages, the files of its last checkpoint, its mounts and its repositories. */
export class Provisioner {
  constructor(
    private readonly parts: ProvisionerParts,
    private readonly capacity: Capacity,
    private readonly packages: PackageCache,
    private readonly spares: Spares,
  ) {}

  /** Waits for a place first. `beforeStarting` may throw, to call it off before any process starts. */
  async provision(
    handId: string,
    signal: AbortSignal,
    begin: BeginStep,
    beforeStarting: () => void,
  ): Promise<ConnectedSandbox> {
    const { database, provider, checkpoints, config, node, metrics, logger } = this.parts;
    const orderedAt = performance.now();
    const admitted = this.capacity.acquire(await readHand(database.read, handId), signal);
    if (this.capacity.isWaiting(handId)) begin('room', 'Waiting for a free place for a sandbox');
    await admitted;
    begin('start', STARTING);
    let sandbox: Sandbox | undefined;
    try {
      return await metrics.time('provision', async () => {
        const before = await readHand(database.read, handId);
        const network = await this.parts.network.of(before);
        const problems: SessionError[] = [];
        const mounts = await this.mountsOf(before);
        const points = pointsFor(mounts);
        const latest = await checkpoints.latest(handId);
        const files = provider.kept
          ?.list()
          .find((kept) => kept.handId === handId && kept.root === latest?.root);
        beforeStarting();
        const spare = await (files
          ? this.spares.makeWay()
          : this.spares.take(before.recipe, points, network));
        sandbox = spare?.sandbox;
        const lists = packageLists(before.recipe);
        if (!spare && lists.length > 0) begin('packages', describeInstall(lists));
        sandbox ??= await this.packages.provide(before, signal, (installed) => {
          if (lists.length > 0) begin('start', STARTING);
          problems.push(...installed.problems);
          return provider.provision(before.recipe, installed.layer, points, files);
        });
        if (sandbox.warning) problems.push(sessionWarning(sandbox.warning));
        const runner = spare?.runner ?? (await connectRunner(sandbox, before.recipe, network, config));
        if (!runner) throw new Error('It stopped as soon as it had started.');
        if (!sandbox.isResumed) {
          if (latest) begin('restore', 'Restoring files');
          problems.push(...(await checkpoints.restore(before, runner)));
        }
        // Any that are left are outdated, or do not fit. What cannot be removed goes at the server's next start.
        provider.kept?.remove((kept) => kept.handId === handId).catch(() => {});
        const made = { hand: before, sandbox, runner, network, mounted: new SandboxMounts(sandbox, true) };
        if (mounts.length > 0) begin('mount', 'Mounting files');
        problems.push(...(await made.mounted.update(mounts, signal, points)));
        problems.push(...(await withinLimits(provider, made, () => cloneAndSetUp(made, begin, signal))));
        const generation = await recordSandbox(database, { ...before, problems }, sandbox.id, node?.id);
        logger.info({ hand: handId, sandbox: sandbox.id, generation }, 'sandbox provisioned');
        return {
          ...made,
          orderedAt,
          isRestored: latest !== undefined,
          hand: { ...before, generation, problems },
        };
      });
    } catch (error) {
      this.capacity.release(handId);
      await sandbox?.destroy();
      throw error;
    }
  }

  /** What a hand is to have mounted at this moment. */
  async mountsOf(hand: HandRecord): Promise<Mount[]> {
    return (await Promise.all((this.parts.mounts ?? []).map((source) => source(hand)))).flat();
  }
}

/** Clones the repositories into a new sandbox, and then runs the environment's setup commands. */
async function cloneAndSetUp(
  made: ConnectedSandbox,
  begin: BeginStep,
  signal: AbortSignal,
): Promise<SessionError[]> {
  const { hand, runner, network } = made;
  const { resources } = hand.recipe;
  const setup = traitsOf(hand.recipe).sandbox?.setup;
  return [
    ...(await cloneRepositories(made, resources, begin, signal)),
    ...(await network.warnings()),
    ...(setup
      ? await runSetup(runner, setup, begin, {
          env: await commandVariables(made),
          signal,
        })
      : []),
  ];
}

/** What a hand's commands are given. A vault's placeholder wins over a plain variable of the same name. */
export async function commandVariables({ hand, network }: ConnectedSandbox): Promise<Record<string, string>> {
  return { ...variablesOf(hand.recipe), ...(await network.placeholders()) };
}
