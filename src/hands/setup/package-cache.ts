import { hash, randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import type { Config } from '../../config/config.js';
import type { Recipe } from '../../session/held-hand.js';
import type { Database } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import type { Environment } from '../../wire/environments.js';
import { messageOf } from '../../wire/errors.js';
import type { SessionError } from '../../wire/events.js';
import type { HandRecord } from '../hand.js';
import type { Network } from '../network.js';
import type { Layers, SandboxProvider } from '../sandbox/provider.js';
import { setupProblem } from './commands.js';
import { connectRunner, withinLimits } from './connect-runner.js';
import { install } from './install.js';
import { packageLists } from './managers.js';

interface Parts {
  database: Database;
  provider: SandboxProvider;
  network: Network;
  config: Config['sandboxes'];
  logger: Logger;
}

export interface Installed {
  layer?: string;
  problems: SessionError[];
}

const OWNER_LENGTH = 16;
const KEY_LENGTH = 48;

/**
 * Each environment's packages, installed once. A whole layer is named by its key. One that lacks something has
 * a longer name, which nobody looks up, so it serves only the sandboxes that waited for it.
 */
export class PackageCache {
  private readonly builds = new Map<string, SharedWork<Installed>>();
  /** Keys whose layers are about to be given to a sandbox, which the provider cannot know. */
  private readonly claims = new Set<{ key: string }>();
  private readonly removals = new Map<string, Promise<void>>();

  constructor(private readonly parts: Parts) {}

  /**
   * Has `start` make a sandbox with the hand's packages. A builder takes no place among the live sandboxes:
   * it runs only while a hand waits for it, and that hand has a place which is as yet empty.
   */
  async provide<Result>(
    hand: HandRecord,
    signal: AbortSignal,
    start: (installed: Installed) => Promise<Result>,
  ): Promise<Result> {
    if (packageLists(hand.recipe).length === 0) return start({ problems: [] });
    const { layers } = this.parts.provider;
    if (!layers) return start(nothingInstalled("This server's sandboxes cannot have packages."));
    const key = await keyOf(layers, hand.workspaceId, hand.recipe).catch(nothingInstalled);
    if (typeof key !== 'string') return start(key);

    const claim = { key };
    this.claims.add(claim);
    try {
      return await start(await this.buildOf(key, layers, hand).wait(signal));
    } finally {
      this.claims.delete(claim);
    }
  }

  /** Removes the layers that no environment would get today, unless a sandbox has them. */
  async collect(): Promise<void> {
    const { layers } = this.parts.provider;
    if (!layers) return;
    const present = await layers.list();
    const wanted = await this.currentKeys(layers, present);
    for (const layer of present) {
      if (wanted.has(layer) || this.removals.has(layer)) continue;
      if ([...this.claims].some(({ key }) => layer.startsWith(key))) continue;
      const removal = layers.remove(layer).finally(() => this.removals.delete(layer));
      this.removals.set(layer, removal);
      await removal;
    }
  }

  private buildOf(key: string, layers: Layers, hand: HandRecord): SharedWork<Installed> {
    const running = this.builds.get(key);
    if (running && !running.calledOff) return running;
    const build: SharedWork<Installed> = new SharedWork(async (signal) => {
      try {
        await Promise.allSettled([running?.result, this.removals.get(key)]);
        if ((await layers.list()).includes(key)) return { layer: key, problems: [] };
        signal.throwIfAborted();
        return await this.build(key, layers, hand, signal);
      } catch (error) {
        return nothingInstalled(error);
      } finally {
        if (this.builds.get(key) === build) this.builds.delete(key);
      }
    });
    this.builds.set(key, build);
    return build;
  }

  private async build(
    key: string,
    layers: Layers,
    hand: HandRecord,
    signal: AbortSignal,
  ): Promise<Installed> {
    const { provider, config, logger } = this.parts;
    this.collect().catch((error: unknown) => logger.warn({ err: error }, 'could not remove old packages'));
    // Other sessions get the layer, so nothing of this one's may reach it.
    const recipe = bareRecipe(hand.recipe);
    const network = await this.parts.network.of({ ...hand, recipe });
    const sandbox = await layers.builder(recipe);
    try {
      const runner = await connectRunner(sandbox, recipe, network, config);
      if (!runner) throw new Error('The sandbox for installing them stopped as soon as it had started.');
      const problems = await withinLimits(provider, { sandbox, runner }, () =>
        install(runner, packageLists(recipe), signal),
      );
      // The channel ends with the sandbox. Closing it here, as an answer is still being read, corrupts Node's heap.
      const layer = problems.length === 0 ? key : key + randomBytes(8).toString('hex');
      await sandbox.keep(layer);
      logger.info(
        { environment: recipe.environmentId, layer, failures: problems.length },
        'packages installed',
      );
      return { layer, problems };
    } finally {
      await sandbox.destroy();
    }
  }

  private async currentKeys(layers: Layers, present: string[]): Promise<Set<string>> {
    const keys = new Set<string>();
    if (present.length === 0) return keys;
    const owners = new Set(present.map((layer) => layer.slice(0, OWNER_LENGTH)));
    const environments = this.parts.database.read.selectFrom('environments').where('archived_at', 'is', null);
    for (const { workspace_id, id } of await environments.select(['workspace_id', 'id']).execute()) {
      if (!owners.has(ownerOf(workspace_id, id))) continue;
      const row = await environments.select('body').where('id', '=', id).executeTakeFirst();
      if (!row) continue;
      const { config } = fromJson<Environment>(row.body);
      const system = config.type === 'cloud' ? await this.parts.provider.systemFor?.(config) : undefined;
      const recipe = bareRecipe({ environmentId: id, config, system });
      // With no base to stand on, it wants no layer.
      keys.add(await keyOf(layers, workspace_id, recipe).catch(() => ''));
    }
    return keys;
  }
}

function ownerOf(workspaceId: string, environmentId: string): string {
  return hash('sha256', `${workspaceId} ${environmentId}`).slice(0, OWNER_LENGTH);
}

async function keyOf(layers: Layers, workspaceId: string, recipe: Recipe): Promise<string> {
  const content = hash('sha256', JSON.stringify([packageLists(recipe), await layers.baseOf(recipe)]));
  return (ownerOf(workspaceId, recipe.environmentId) + content).slice(0, KEY_LENGTH);
}

function bareRecipe({
  environmentId,
  config,
  system,
}: Pick<Recipe, 'environmentId' | 'config' | 'system'>): Recipe {
  return { environmentId, description: '', config, system, mcpHosts: [], vaultIds: [], resources: [] };
}

function nothingInstalled(cause: unknown): Installed {
  return {
    problems: [setupProblem("None of the environment's packages could be installed.", messageOf(cause))],
  };
}

/** Work that several wait for. Any of them may leave, and it is called off when the last has. */
class SharedWork<Result> {
  readonly result: Promise<Result>;
  private readonly unwanted = new AbortController();
  private waiters = 0;

  constructor(work: (signal: AbortSignal) => Promise<Result>) {
    this.result = work(this.unwanted.signal);
  }

  get calledOff(): boolean {
    return this.unwanted.signal.aborted;
  }

  wait(signal: AbortSignal): Promise<Result> {
    this.waiters += 1;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        if (--this.waiters === 0) this.unwanted.abort();
        reject(signal.reason);
      };
      this.result.then(resolve, reject).finally(() => signal.removeEventListener('abort', leave));
      if (signal.aborted) leave();
      else signal.addEventListener('abort', leave, { once: true });
    });
  }
}
