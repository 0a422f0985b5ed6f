// How a node with no key reaches models, MCP servers and the web: through an api node, with a token for one session.

import { LRUCache } from 'lru-cache';
import { settledBy } from '../base/deadline.js';
import type { Config } from '../config/config.js';
import { capabilitiesOf } from '../model/capabilities.js';
import { ModelError, type Provider, type SpentSoFar } from '../model/model.js';
import { withFallbacks } from '../model/provider-config.js';
import { type SessionTokens, TokenError } from '../proxies/session-tokens.js';
import type { ToolProxy } from '../proxies/tool-proxy.js';
import { messageOf } from '../wire/errors.js';
import { failure } from '../wire/tool-result.js';
import { ElsewhereError, type Handlers, type ModelFacts, type ModelOutcome } from './methods.js';
import type { Peers } from './peers.js';

const FACTS_MS = 60_000;
/** In characters. */
const SPENT_STEP = 400;

interface ModelsAndTools {
  provider: Provider;
  proxy: ToolProxy;
}

/** The side that holds the keys. */
export class CredentialGateway {
  private readonly requests = new Set<Promise<unknown>>();
  private isDraining = false;

  constructor(
    private readonly parts: ModelsAndTools & {
      tokens: SessionTokens;
      config: Pick<Config, 'judge' | 'models'>;
    },
  ) {}

  readonly handlers: Handlers = {
    'model.describe': async (id) => ({
      window: this.parts.provider.windowOf(id),
      canSearch: await this.parts.proxy.canSearch(id),
    }),
    'model.respond': ({ token, model, request }, { signal, report }) =>
      this.serve(async () => {
        const { provider, tokens, config } = this.parts;
        const { id, epoch, definition } = await tokens.verify(token);
        const allowed = [...withFallbacks(config.models, definition.agent.model.id), config.judge.model];
        if (!allowed.includes(model.id)) throw new TokenError('This session token is not for that model.');
        const spending = sparingly((spent) => report({ type: 'spent', spent }));
        const holder = { id, epoch, threadId: definition.primaryThreadId };
        const outcome = await provider
          .respond(model, request, { signal, holder, onProgress: report, onSpent: spending.update })
          .then((response) => ({ response }), outcomeOf);
        if (!('response' in outcome)) spending.flush();
        return { ...outcome, window: provider.windowOf(model.id) };
      }),
    'tools.list': ({ token }) => this.serve(() => this.parts.proxy.listMcpTools(token)),
    'tools.call': ({ token, call }, { signal }) =>
      this.serve(() => this.parts.proxy.call(token, call, signal)),
  };

  /** Takes no more requests, and resolves when those in flight have ended. */
  async drain(deadline: AbortSignal): Promise<void> {
    this.isDraining = true;
    await settledBy(deadline, this.requests);
  }

  private serve<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.isDraining) throw new ElsewhereError('This node is shutting down.');
    const request = work();
    this.requests.add(request);
    return request.finally(() => this.requests.delete(request));
  }
}

/** Passes on the first word of what is spent, and then only as that grows by a paragraph. */
function sparingly(tell: (spent: SpentSoFar) => void): { update(spent: SpentSoFar): void; flush(): void } {
  let [latest, told]: [SpentSoFar?, SpentSoFar?] = [];
  const flush = (): void => {
    if (latest && latest !== told) tell(latest);
    told = latest;
  };
  return {
    flush,
    update(spent) {
      latest = spent;
      if (!told || spent.characters - told.characters >= SPENT_STEP) flush();
    },
  };
}

function outcomeOf(error: unknown): ModelOutcome {
  if (!(error instanceof ModelError)) throw error;
  const { failure, summary, message, retryAfterMs } = error;
  return { failure, summary, message, retryAfterMs };
}

/** The side that holds none. */
export function throughGateway(peers: Peers, tokens: SessionTokens): ModelsAndTools {
  const facts = new LRUCache<string, ModelFacts>({
    max: 1000,
    ttl: FACTS_MS,
    allowStale: true,
    noDeleteOnStaleGet: true,
    fetchMethod: (id) => insist(peers, () => peers.askAny('api', 'model.describe', id)),
  });
  const provider: Provider = {
    windowOf: (id) => (facts.peek(id) ?? capabilitiesOf(id)).window,
    async respond(model, request, { signal, onProgress, onSpent, holder }) {
      const input = { token: holder ? tokens.issue(holder) : '', model, request };
      const outcome = await peers
        .askAny('api', 'model.respond', input, {
          signal,
          onStep: (step) => (step.type === 'spent' ? onSpent?.(step.spent) : onProgress(step)),
        })
        .catch((error: unknown) => {
          signal.throwIfAborted();
          throw new ModelError(
            'unavailable',
            `The node that holds the model's key failed: ${messageOf(error)}`,
          );
        });
      Object.assign(facts.peek(model.id) ?? {}, { window: outcome.window });
      if ('response' in outcome) return outcome.response;
      throw Object.assign(new ModelError(outcome.failure, outcome.summary, outcome), {
        message: outcome.message,
      });
    },
  };
  const proxy: ToolProxy = {
    canSearch: async (id) => (await facts.forceFetch(id)).canSearch,
    listMcpTools: (token) => insist(peers, () => peers.askAny('api', 'tools.list', { token })),
    call: (token, call, signal) =>
      peers.askAny('api', 'tools.call', { token, call }, { signal }).catch((error: unknown) => {
        signal.throwIfAborted();
        return failure(
          `The node that made this call failed, so its outcome is unknown. It was not sent again. ${messageOf(error)}`,
        );
      }),
  };
  return { provider, proxy };
}

/** For a request that is harmless to repeat. */
async function insist<Result>(peers: Peers, ask: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      if (error instanceof TokenError) throw error;
      await peers.changed();
    }
  }
}
