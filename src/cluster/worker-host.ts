// A `cuttle worker` is connected to one api node, and serves the harnesses of all through that.

import { anyOf } from '../base/deadline.js';
import type { OtherNodes, Workers } from '../hands/workers/workers.js';
import { carryStream } from '../net/link-streams.js';
import type { SessionTokens } from '../proxies/session-tokens.js';
import { ElsewhereError, type Handlers, relayedSteps } from './methods.js';
import type { Peers } from './peers.js';

export function workerHandlers({ workers, tokens }: { workers: Workers; tokens: SessionTokens }): Handlers {
  return {
    'worker.serves': (hand) => workers.serves(hand),
    async 'worker.execute'({ token, handId, name, input, call }, answering) {
      const hand = await tokens.handOf(token, handId);
      // The worker may come back at another node, so the call does not wait for it here.
      const watch = new AbortController();
      workers.untilAway(hand, watch.signal).then(
        () => watch.abort(new ElsewhereError('Its worker has left this node.')),
        () => {},
      );
      return anyOf([answering.signal, watch.signal], (either) =>
        workers.of(hand).execute(name, input, { ...call, signal: either, ...relayedSteps(answering) }),
      ).finally(() => watch.abort());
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
