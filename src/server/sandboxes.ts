// The sandboxes of this machine, with their network and their mounts.

import { startChores } from '../base/chores.js';
import { storesIn } from '../hands/memory/hand-stores.js';
import { memoryMounts } from '../hands/memory/mounts.js';
import { uploadMounts } from '../hands/mounts/uploads.js';
import type { Network } from '../hands/network.js';
import type { SandboxParts } from '../hands/sandbox/lifecycle.js';
import { openProvider } from '../hands/sandbox/open-provider.js';
import { SandboxPool } from '../hands/sandbox/pool.js';
import type { SandboxProvider } from '../hands/sandbox/provider.js';
import { skillMounts } from '../hands/skills/mounts.js';
import { Egress } from '../proxies/egress/egress.js';
import { holdersIn } from '../runtime/hand-holders.js';
import type { Core, Startup, Trusted } from './core.js';

export async function openSandboxProvider(
  { settings, config, sandboxProvider }: Startup,
  dataDir: string,
  holdsLease?: () => boolean,
): Promise<SandboxProvider> {
  const builtIn = (): Promise<SandboxProvider> => openProvider({ ...settings, dataDir }, config, holdsLease);
  if (!sandboxProvider) return builtIn();
  const provider = await sandboxProvider(builtIn);
  await provider.check();
  return provider;
}

/** `node` is set in a cluster. */
export function openSandboxPool(
  { config, database, log, metrics, logger, defaultWorkspaceId: workspaceId, onClose }: Core,
  { secrets, cipher, outbound, audit, checkpoints, contents }: Trusted,
  provider: SandboxProvider,
  node?: SandboxParts['node'],
): SandboxPool {
  const egress = new Egress({ database, secrets, cipher, outbound, audit, workspaceId, env: process.env });
  const leasedNetwork: Network = {
    async of(hand) {
      const network = await egress.of(hand);
      network.mayPass = node?.holdsLease;
      return network;
    },
  };
  const pool = new SandboxPool({
    database,
    provider,
    checkpoints,
    node,
    metrics,
    logger,
    network: leasedNetwork,
    config: config.sandboxes,
    holders: holdersIn(database, log),
    // Every feature that mounts something in sandboxes is listed here.
    mounts: [
      uploadMounts(database, contents),
      skillMounts(contents),
      memoryMounts((hand) => storesIn(database, hand)),
    ],
  });
  onClose(() => pool.close());
  // Packages are kept on the node that installed them.
  const everyMs = config.checkpoints.collect_every_seconds * 1000;
  onClose(startChores(everyMs, logger, { packages: () => pool.packages.collect() }));
  return pool;
}
