// The parts that hold a key.

import { setTimeout as sleep } from 'node:timers/promises';
import { Audit } from '../catalog/audit.js';
import { type Unlocked, unlock } from '../catalog/vaults/master-key.js';
import type { Provider } from '../model/model.js';
import { routeModels } from '../model/providers/providers.js';
import { Outbound } from '../net/outbound.js';
import { toolProxy } from '../proxies/local-tool-proxy.js';
import { OAuth } from '../proxies/mcp/oauth.js';
import { McpProxy } from '../proxies/mcp/proxy.js';
import type { SessionTokens } from '../proxies/session-tokens.js';
import type { ToolProxy } from '../proxies/tool-proxy.js';
import { WebFetch } from '../proxies/web/fetch.js';
import { WebSearch } from '../proxies/web/search.js';
import { type Base, FLUSH_MS } from './base.js';

export interface Vault extends Unlocked {
  outbound: Outbound;
  audit: Audit;
}

/** The ways out to models, MCP servers and the web. */
export interface Proxies {
  provider: Provider;
  proxy: ToolProxy;
  mcp: McpProxy;
}

export async function openVault({ settings, database, workspaceId }: Base): Promise<Vault> {
  return {
    ...(await unlock({ ...settings, database, workspaceId })),
    outbound: new Outbound(settings.allowPrivateHosts),
    audit: new Audit(database),
  };
}

export function openProxies(
  { settings, config, database, logger, models, onClose }: Base,
  vault: Vault,
  tokens: SessionTokens,
): Proxies {
  if (config.web_search.engine === 'brave' && !settings.searchApiKey)
    throw new Error("Brave's search needs CUTTLE_SEARCH_API_KEY.");
  /** For addresses that the operator chose. */
  const trusted = new Outbound('any');
  const provider = routeModels({ settings, config, models, agent: trusted.agents['https:'], logger });
  const outward = { ...vault, database };
  const oauth = new OAuth(outward);
  onClose(() => Promise.race([oauth.settled(), sleep(FLUSH_MS)]));
  const mcp = new McpProxy({ ...outward, oauth, config: config.mcp });
  const search = new WebSearch({
    config: config.web_search,
    apiKey: settings.searchApiKey,
    outbound: trusted,
    provider,
  });
  return { provider, mcp, proxy: toolProxy({ tokens, mcp, search, fetch: new WebFetch(outward) }) };
}
