import type { McpProxy } from './mcp/proxy.js';
import type { SessionTokens } from './session-tokens.js';
import type { ToolProxy } from './tool-proxy.js';
import type { WebFetch } from './web/fetch.js';
import type { WebSearch } from './web/search.js';

/** The door between harnesses and all that holds a credential. Only a session's token opens it. */
export function toolProxy(parts: {
  tokens: SessionTokens;
  mcp: McpProxy;
  fetch: WebFetch;
  search: WebSearch;
}): ToolProxy {
  const { tokens, mcp, fetch, search } = parts;
  return {
    canSearch: async (modelId) => search.serves(modelId),
    listMcpTools: async (token) => mcp.list(await tokens.verify(token)),
    async call(token, { server, name, input }, signal) {
      const head = await tokens.verify(token);
      if (server !== undefined) return mcp.call(head, server, name, input, signal);
      return (name === 'web_search' ? search : fetch).run(head, input, signal);
    },
  };
}
