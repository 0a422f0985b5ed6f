// The ways out to models, MCP servers and the web, which hold the keys to them.

import { setTimeout as sleep } from 'node:timers/promises';
import { Accounts } from '../model/accounts.js';
import type { Provider } from '../model/model.js';
import { routeModels } from '../model/providers/providers.js';
import { listSources } from '../model/sources.js';
import { Outbound } from '../net/outbound.js';
import { toolProxy } from '../proxies/local-tool-proxy.js';
import { OAuth } from '../proxies/mcp/oauth.js';
import { McpProxy } from '../proxies/mcp/proxy.js';
import type { SessionTokens } from '../proxies/session-tokens.js';
import type { ToolProxy } from '../proxies/tool-proxy.js';
import { WebFetch } from '../proxies/web/fetch.js';
import { WebSearch } from '../proxies/web/search.js';
import type { ListedSource } from '../wire/model-sources.js';
import { type Core, FLUSH_MS, type Startup, type Trusted } from './core.js';

export interface Proxies {
  provider: Provider;
  proxy: ToolProxy;
  mcp: McpProxy;
  oauth: OAuth;
  /** Which models are set up. It names no key. */
  modelSources: ListedSource[];
  hasModelKey: boolean;
}

export function openProxies(
  { settings, config, logger, models, onClose }: Startup,
  { database }: Core,
  { secrets, outbound, audit }: Trusted,
  tokens: SessionTokens,
): Proxies {
  const { searchApiKey, modelBaseUrl, modelApiKey, modelWorkspaceId, apiKey } = settings;
  if (config.web_search.engine === 'brave' && !searchApiKey)
    throw new Error("Brave's search needs CUTTLE_SEARCH_API_KEY.");
  /** For addresses that the operator chose. */
  const anywhere = new Outbound('any');
  const modelSettings = { modelBaseUrl, modelApiKey, modelWorkspaceId, apiKey };
  const provider = routeModels({
    settings: modelSettings,
    config,
    models,
    agent: anywhere.agents['https:'],
    logger,
  });
  const { sources } = new Accounts({ settings: modelSettings, config: { providers: {}, models: {} } });

  const oauth = new OAuth({ database, secrets, outbound, audit });
  onClose(() => Promise.race([oauth.settled(), sleep(FLUSH_MS)]));
  const mcp = new McpProxy({ database, secrets, outbound, audit, oauth, config: config.mcp });
  const search = new WebSearch({
    config: config.web_search,
    apiKey: searchApiKey,
    outbound: anywhere,
    provider,
  });
  return {
    provider,
    proxy: toolProxy({ tokens, mcp, search, fetch: new WebFetch({ outbound, audit }) }),
    mcp,
    oauth,
    modelSources: listSources({ settings: modelSettings, config }, Object.keys(models ?? {})),
    hasModelKey: Object.keys(config.providers).length > 0 || sources.some(({ status }) => status === 'ready'),
  };
}
