// What runs harnesses. It is handed ways to call models and tools, and no key to any of them.

import { DisposableHands } from '../hands/disposable-hands.js';
import type { HandEnds } from '../hands/hand-records.js';
import type { Workers } from '../hands/workers/workers.js';
import type { SessionTokens } from '../proxies/session-tokens.js';
import { modelJudge } from '../runtime/effects/judge.js';
import { Orchestrator } from '../runtime/orchestrator.js';
import { PausedScripts } from '../runtime/scripts/paused-scripts.js';
import { ScriptProcesses } from '../runtime/scripts/processes.js';
import type { RuntimeParts } from '../runtime/turn.js';
import type { Core } from './core.js';

interface Parts extends Pick<RuntimeParts, 'provider' | 'proxy' | 'handOf'> {
  tokens: SessionTokens;
  workers: Workers;
  /** In a cluster, this node's id. */
  node?: string;
  destroy: HandEnds['destroy'];
}

export function openOrchestrator(
  { config, database, feed, log, metrics, logger, harnesses, ownHands, onClose }: Core,
  { provider, proxy, handOf, tokens, workers, node, destroy }: Parts,
): Orchestrator {
  const scripts = new ScriptProcesses();
  onClose(() => scripts.close());
  const orchestrator = new Orchestrator(log, {
    config,
    feed,
    metrics,
    logger,
    harnesses,
    provider,
    proxy,
    node,
    handOf: (hand, bearer) => ownHands.of(hand) ?? handOf(hand, bearer),
    copies: new DisposableHands(database, destroy),
    toolsOf: async (hand) => {
      const tools = ownHands.toolsOf(hand);
      return tools ? { tools } : workers.toolsOf(hand);
    },
    openScript: scripts.open,
    pausedScripts: new PausedScripts(),
    checkSchema: scripts.check,
    tokenFor: (holder) => tokens.issue(holder),
    judge: modelJudge(provider, config.judge.model, logger),
  });
  onClose(() => orchestrator.close());
  return orchestrator;
}
