import type { Agent } from 'node:http';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { prefixAdvice } from '../../wire/model-sources.js';
import { type Account, Accounts, type ModelSources } from '../accounts.js';
import { SCRIPTED_MODEL } from '../capabilities.js';
import { ModelError, type Provider } from '../model.js';
import { type Endpoint, ModelRoute } from '../route.js';
import { ANTHROPIC_URL, isAtVendor } from '../vendors.js';
import { anthropic } from './anthropic.js';
import { scriptedProvider } from './scripted.js';
import type { ProviderConnection, Upstream } from './upstream.js';

/** Clients choose model ids, so there is no end to them. */
const MAX_ROUTES = 1000;

export interface ModelRouting extends ModelSources {
  config: ModelSources['config'] & { model: { idle_timeout_seconds: number; max_response_seconds: number } };
  /** Providers of the embedding program's own, by model id. */
  models?: Record<string, Provider>;
  /** For HTTPS. It is how requests reach the operator's proxy. */
  agent?: Agent;
  logger: Logger;
}

/** Sends each request to the provider that serves its model. */
export function routeModels(routing: ModelRouting): Provider {
  const { config, logger } = routing;
  const accounts = new Accounts(routing);
  const endpoints = new Map<Account, Endpoint>();
  const routes = new LRUCache<string, ModelRoute>({
    max: MAX_ROUTES,
    memoMethod(id) {
      const { account, entry } = accounts.destinationOf(id);
      const endpoint = endpoints.get(account) ?? endpointOf(account, routing);
      endpoints.set(account, endpoint);
      return new ModelRoute(id, entry, endpoint, logger);
    },
  });
  const routeTo = (id: string): ModelRoute => {
    const route = routes.memo(id);
    route.limits.refreshIfStale();
    return route;
  };
  for (const id of Object.keys(config.models)) if (!id.endsWith('*')) routeTo(id);

  const own = new Map<string, Provider>(
    Object.entries({ [SCRIPTED_MODEL]: scriptedProvider, ...routing.models }),
  );
  for (const [id, { fallbacks = [] }] of Object.entries(config.models)) {
    for (const fallback of fallbacks.filter((each) => !own.has(each))) {
      const { fix } = accounts.destinationOf(fallback).account;
      if (fix) throw new Error(`CUTTLE_CONFIG: models.${id}.fallbacks: ${fallback} cannot be used. ${fix}.`);
    }
  }
  return {
    takesStreamedText: (id) => !own.has(id) && routeTo(id).takesStreamedText,
    windowOf: (id) => own.get(id)?.windowOf(id) ?? routeTo(id).window,
    hasSearch: (id) => (own.has(id) ? (own.get(id)?.hasSearch?.(id) ?? false) : routes.memo(id).hasSearch),
    countTokens: async (model, request, signal) =>
      (own.get(model.id) ?? routeTo(model.id)).countTokens?.(model, request, signal),
    respond: (model, request, options) =>
      (own.get(model.id) ?? routeTo(model.id)).respond(model, request, options),
  };
}

/** A gateway may or may not pass the search tool on, so only Anthropic's own address is taken to have it. */
function hasSearch({ provider }: Account): boolean {
  return provider.type === 'anthropic' && isAtVendor('anthropic', provider.base_url ?? ANTHROPIC_URL);
}

function endpointOf(account: Account, { config, agent }: ModelRouting): Endpoint {
  const { type, base_url = '' } = account.provider;
  const connection = {
    idleTimeoutMs: config.model.idle_timeout_seconds * 1000,
    timeLimitMs: config.model.max_response_seconds * 1000,
    extraHeaders: account.headers,
    secrets: account.secrets,
    agent,
  };
  let upstream: Promise<Upstream> | undefined;
  return {
    type,
    host: URL.parse(base_url)?.host,
    hasSearch: hasSearch(account),
    identity: `${type} ${base_url === ANTHROPIC_URL ? '' : base_url}`,
    upstream() {
      upstream ??= load(account, connection);
      return upstream;
    },
  };
}

/** A server loads only the protocols that it uses. */
async function load({ provider, apiKey, fix }: Account, connection: ProviderConnection): Promise<Upstream> {
  if (fix) return notSetUp(fix);
  switch (provider.type) {
    case 'anthropic':
      return anthropic(
        { baseUrl: provider.base_url ?? ANTHROPIC_URL, auth: provider.auth, apiKey },
        connection,
      );
    case 'bedrock':
      return (await import('./bedrock.js')).bedrock({ ...provider, apiKey }, connection);
    case 'vertex':
      return (await import('./vertex.js')).vertex(provider, connection);
    default:
      return (await import('./ai-sdk/upstream.js')).aiSdk({ ...provider, apiKey }, connection);
  }
}

function notSetUp(fix: string): Upstream {
  return {
    needsMaxTokens: false,
    async respond({ id }) {
      throw new ModelError(
        'misconfigured',
        `This server has no key for ${id}. ${fix}, or give the model a provider in the config file, ` +
          `and restart it.${prefixAdvice(id)} ` +
          'Or try the model "scripted", which needs no key.',
      );
    },
  };
}
