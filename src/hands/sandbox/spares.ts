import { buffer } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { Config } from '../../config/config.js';
import type { Recipe } from '../../session/held-hand.js';
import { type MountPoint, pointsFor } from '../mounts/mount.js';
import type { HandNetwork, NetworkSettings } from '../network.js';
import { gitSettingsOf } from '../setup/git-settings.js';
import { packageLists } from '../setup/managers.js';
import { limitsFor } from './allowance.js';
import type { Capacity } from './capacity.js';
import type { Sandbox, SandboxProvider } from './provider.js';
import { RunnerClient } from './runner-client.js';

/** Starting a process holds up the event loop. By this time a quick call is over, and the model has its result. */
const REFILL_MS = 50;
const BARE = pointsFor([]);

interface Parts {
  provider: SandboxProvider;
  config: Config['sandboxes'];
  logger: Logger;
}

type SpareSettings = NetworkSettings & Pick<Recipe, 'system'>;

interface Spare {
  sandbox: Sandbox;
  runner: RunnerClient;
}

/**
 * Sandboxes that are started ahead of need. Until a hand takes one it is nobody's, has run nobody's command, and has
 * no way out. None ever comes back. They are kept from the second time that one is wanted, until a quiet time.
 */
export class Spares {
  /** Oldest first. One that could not be started gives nothing. */
  private readonly stock: Promise<Spare | undefined>[] = [];
  private readonly endings = new Set<Promise<void>>();
  /** What every spare in stock was made with. Unset while there is no demand. */
  private settings: SpareSettings | undefined;
  private refilling: NodeJS.Timeout | undefined;
  private quiet: NodeJS.Timeout | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly capacity: Capacity,
  ) {}

  /** For a hand that has just got a place. If no spare will do, they leave room for the sandbox that it must make. */
  async take(recipe: Recipe, points: MountPoint[], network: HandNetwork): Promise<Spare | undefined> {
    const { config } = this.parts;
    const hasUsualLimits = isDeepStrictEqual(limitsFor(recipe, config), config);
    if (hasUsualLimits && packageLists(recipe).length === 0 && isDeepStrictEqual(points, BARE)) {
      this.noteDemand({ files: network.files, env: network.env, system: recipe.system });
      while (this.stock.length > 0) {
        const spare = await this.stock.shift();
        if (spare && (await this.claim(spare, recipe, network))) return spare;
        this.end(spare);
      }
    }
    return this.makeWay();
  }

  /** Leaves room for a sandbox that a hand must make. */
  async makeWay(): Promise<undefined> {
    await Promise.all(this.stock.splice(this.wanted).map((spare) => this.end(spare)));
  }

  /** Ends them all, and forgets the demand. */
  async clear(): Promise<void> {
    clearTimeout(this.quiet);
    clearTimeout(this.refilling);
    [this.settings, this.refilling] = [undefined, undefined];
    for (const spare of this.stock.splice(0)) this.end(spare);
    await Promise.all(this.endings);
  }

  /** They have only the places that no hand has. */
  private get wanted(): number {
    const { spares, max_live } = this.parts.config;
    return Math.max(Math.min(spares, max_live - this.capacity.taken), 0);
  }

  private noteDemand(settings: SpareSettings): void {
    if (isDeepStrictEqual(this.settings, settings)) this.refillSoon();
    else void this.clear();
    this.settings = settings;
    clearTimeout(this.quiet);
    this.quiet = setTimeout(() => this.clear(), this.parts.config.idle_seconds * 1000).unref();
  }

  /** One at a time, so that they take one core at most. After a failure, only new demand tries again. */
  private refillSoon(): void {
    if (this.refilling) return;
    const timer = setTimeout(async () => {
      const { settings } = this;
      const starting = settings && this.stock.length < this.wanted ? this.start(settings) : undefined;
      if (starting) this.stock.push(starting);
      const spare = await starting;
      if (this.refilling !== timer) return;
      this.refilling = undefined;
      if (spare) this.refillSoon();
    }, REFILL_MS);
    this.refilling = timer.unref();
  }

  private async start({ system, ...settings }: SpareSettings): Promise<Spare | undefined> {
    const { provider, config, logger } = this.parts;
    let sandbox: Sandbox | undefined;
    try {
      sandbox = await provider.spare?.(BARE, system);
      if (!sandbox) return undefined;
      const channel = await sandbox.connect();
      if (!channel) throw new Error('It stopped as soon as it had started.');
      const runner = new RunnerClient(channel, config.unresponsive_seconds * 1000);
      await runner.hello({ unclaimedMs: config.unclaimed_seconds * 1000, spare: true, ...settings });
      runner.forward((connection) => connection.destroy());
      // Only so that the code of a checkpoint is compiled.
      await runner.scan(null, buffer);
      logger.debug({ sandbox: sandbox.id }, 'spare sandbox ready');
      return { sandbox, runner };
    } catch (error) {
      logger.warn({ err: error }, 'could not start a spare sandbox');
      if (sandbox) await this.destroy(sandbox);
      return undefined;
    }
  }

  /** Says whether it answered. */
  private async claim({ runner }: Spare, recipe: Recipe, network: HandNetwork): Promise<boolean> {
    const unclaimedMs = this.parts.config.unclaimed_seconds * 1000;
    try {
      await runner.hello({ unclaimedMs, files: gitSettingsOf(recipe), env: {} });
      runner.forward(network.accept, network.mayPass);
      return true;
    } catch {
      return false;
    }
  }

  /** Its channel ends with it. */
  private end(spare: Spare | undefined | Promise<Spare | undefined>): Promise<void> {
    const ending = Promise.resolve(spare)
      .then((started) => started && this.destroy(started.sandbox))
      .finally(() => this.endings.delete(ending));
    this.endings.add(ending);
    return ending;
  }

  private destroy(sandbox: Sandbox): Promise<void> {
    return sandbox
      .destroy()
      .catch((error: unknown) =>
        this.parts.logger.error({ sandbox: sandbox.id, err: error }, 'could not end a spare sandbox'),
      );
  }
}
