// The hands and the brains.

import { startChores } from '../base/chores.js';
import type { Checkpoints } from '../hands/checkpoint/checkpoints.js';
import { DisposableHands } from '../hands/disposable-hands.js';
import type { HandEnds } from '../hands/hand-records.js';
import type { Network } from '../hands/network.js';
import type { SandboxParts } from '../hands/sandbox/lifecycle.js';
import { openProvider } from '../hands/sandbox/open-provider.js';
import { SandboxPool } from '../hands/sandbox/pool.js';
import type { SandboxProvider } from '../hands/sandbox/provider.js';
import type { Workers } from '../hands/workers/workers.js';
import { Egress } from '../proxies/egress/egress.js';
import type { SessionTokens } from '../proxies/session-tokens.js';
import { modelJudge } from '../runtime/effects/judge.js';
import { holdersIn } from '../runtime/hand-holders.js';
import { Orchestrator } from '../runtime/orchestrator.js';
import type { RuntimeParts } from '../runtime/turn.js';
import type { Contents } from '../store/contents.js';
import type { Base, Start } from './base.js';
import { mountSources } from './mounts.js';
import type { Vault } from './vault.js';

export async function openSandboxes(
  base: Start,
  dataDir: string,
  holdsLease?: () => boolean,
): Promise<SandboxProvider> {
  const builtIn = (): Promise<SandboxProvider> =>
    openProvider({ ...base.settings, dataDir }, base.config.sandboxes, holdsLease);
  if (!base.sandboxProvider) return builtIn();
  const provider = await base.sandboxProvider(builtIn);
  await provider.check();
  return provider;
}

export function openHands(
  base: Base,
  vault: Vault,
  parts: { provider: SandboxProvider; checkpoints: Checkpoints; contents: Contents } & Pick<
    SandboxParts,
    'node'
  >,
): SandboxPool {
  const egress = new Egress({ ...base, ...vault, env: process.env });
  const network: Network = {
    of: async (...given) => ({ ...(await egress.of(...given)), mayPass: parts.node?.holdsLease }),
  };
  const hands = new SandboxPool({
    ...base,
    ...parts,
    network,
    holders: holdersIn(base.database, base.log),
    mounts: mountSources(base, parts.contents),
    config: base.config.sandboxes,
  });
  base.onClose(() => hands.close());
  // Packages are kept on the node that installed them.
  const everyMs = base.config.checkpoints.collect_every_seconds * 1000;
  base.onClose(startChores(everyMs, base.logger, { packages: () => hands.packages.collect() }));
  return hands;
}

interface Reach extends Pick<RuntimeParts, 'provider' | 'proxy' | 'handOf'> {
  tokens: SessionTokens;
  workers: Workers;
  hasTimers: boolean;
  destroy: HandEnds['destroy'];
}

export function openOrchestrator(base: Base, { tokens, workers, destroy, ...reach }: Reach): Orchestrator {
  const { log, config, logger, ownHands, onClose } = base;
  const orchestrator = new Orchestrator(log, {
    ...base,
    ...reach,
    handOf: (hand, bearer) => ownHands.of(hand) ?? reach.handOf(hand, bearer),
    copies: new DisposableHands(base.database, destroy),
    toolsOf: async (hand) => ownHands.toolsOf(hand) ?? workers.toolsOf(hand),
    tokenFor: (holder) => tokens.issue(holder),
    judge: modelJudge(reach.provider, config.judge.model, logger),
  });
  onClose(() => orchestrator.close());
  return orchestrator;
}
