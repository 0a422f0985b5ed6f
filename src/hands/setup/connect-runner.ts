import type { Config } from '../../config/config.js';
import type { Recipe } from '../../session/held-hand.js';
import type { HandNetwork } from '../network.js';
import type { Sandbox, SandboxProvider } from '../sandbox/provider.js';
import { RunnerClient } from '../sandbox/runner-client.js';
import { gitSettingsOf } from './git-settings.js';
import { packageLists } from './managers.js';
import { withSearchPaths } from './search-paths.js';

/** Claims a sandbox, and gives it its settings and its network. Gives nothing if it is dead. */
export async function connectRunner(
  sandbox: Sandbox,
  recipe: Recipe,
  network: HandNetwork,
  { unresponsive_seconds, unclaimed_seconds }: Config['sandboxes'],
): Promise<RunnerClient | undefined> {
  const channel = await sandbox.connect();
  if (!channel) return undefined;
  const runner = new RunnerClient(channel, unresponsive_seconds * 1000);
  try {
    const { files, env } = withSearchPaths(network, packageLists(recipe));
    await runner.hello({
      unclaimedMs: unclaimed_seconds * 1000,
      files: { ...files, ...gitSettingsOf(recipe) },
      env,
    });
    runner.forward(network.accept, network.mayPass);
    return runner;
  } catch {
    runner.close('it stopped');
    return undefined;
  }
}

/** Holds a sandbox to its limits during `work`, when no hand has it yet to do so. */
export async function withinLimits<Result>(
  provider: SandboxProvider,
  { sandbox, runner }: { sandbox: Sandbox; runner: RunnerClient },
  work: () => Promise<Result>,
): Promise<Result> {
  const stop = provider.watch((id, reason) => id === sandbox.id && runner.close(reason));
  try {
    return await work();
  } finally {
    stop();
  }
}
