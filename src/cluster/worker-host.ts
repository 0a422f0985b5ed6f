// A `cuttle worker` is connected to one api node, and serves the harnesses of all through that.

import { anyOf } from '../base/deadline.js';
import type { OtherNodes, Workers } from '../hands/workers/workers.js';
import { carryStream } from '../net/link-streams.js';
import type { SessionTokens } from '../proxies/session-tokens.js';
import type { HeldHand } from '../session/held-hand.js';
import { ElsewhereError, type Handlers, relayedSteps } from './methods.js';
import type { Peers } from './peers.js';

export function workerHandlers({ workers, tokens }: { workers: Workers; tokens: SessionTokens }): Handlers {
  /** The worker may come back at another node, so a request does not wait for it here. */
  const whileHere = <Result>(
    hand: HeldHand,
    asked: AbortSignal,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> => {
    const watch = new AbortController();
    workers.untilAway(hand, watch.signal).then(
      () => watch.abort(new ElsewhereError('Its worker has left this node.')),
      () => {},
    );
    return anyOf([asked, watch.signal], work).finally(() => watch.abort());
  };
  return {
    'worker.serves': (hand) => workers.serves(hand),
    async 'worker.execute'({ token, handId, name, input, call }, answering) {
      const hand = await tokens.handOf(token, handId);
      return whileHere(hand, answering.signal, (signal) =>
        workers.of(hand).execute(name, input, { ...call, signal, ...relayedSteps(answering) }),
      );
    },
    async 'worker.output'({ token, handId, request }, answering) {
      const hand = await tokens.handOf(token, handId);
      return whileHere(hand, answering.signal, async (signal) => ({
        piece: await workers.of(hand).output?.(request, signal),
      }));
    },
    'worker.cancel': async ({ token, handId, call }) =>
      workers.of(await tokens.handOf(token, handId)).cancel(call),
    'worker.checkpoint': async ({ token, handId, generation, calls }) =>
      workers.of(await tokens.handOf(token, handId)).checkpoint(generation, calls),
    'worker.visit': async ({ hand, visit }, answering) =>
      carryStream(await workers.of(hand).visit(visit, answering.signal), answering),
    'workers.connected': (environmentId) => workers.connectedHere(environmentId),
    'workers.dismiss': ({ environmentId, id }) => void workers.dismissHere(environmentId, id),
    'workers.erase': (handIds) => void workers.erase(handIds),
  };
}

export function otherWorkers(peers: Peers): OtherNodes {
  return {
    connected: async (environmentId) =>
      (await peers.askAll(['api'], 'workers.connected', environmentId)).flatMap(([, ids]) => ids),
    dismiss: (environmentId, id) => peers.askAll(['api'], 'workers.dismiss', { environmentId, id }),
  };
}
