import type { McpTool } from '../hands/mcp-tools.js';
import type { SideUsage } from '../model/model.js';
import type { SessionError } from '../wire/events.js';
import type { ToolResult } from '../wire/tool-result.js';

export interface McpListing {
  server: string;
  tools: McpTool[];
  instructions?: string;
  error?: SessionError;
}

export interface ProxyResult extends ToolResult {
  /** For the client, beside the result. */
  error?: SessionError;
  usage?: SideUsage;
}

/** The tools that the server runs for a session: those of its MCP servers, and the web tools. */
export interface ToolProxy {
  canSearch(modelId: string): Promise<boolean>;
  listMcpTools(token: string): Promise<McpListing[]>;
  /** A call with no `server` is of a web tool. */
  call(
    token: string,
    call: { server?: string; name: string; input: Record<string, unknown> },
    signal: AbortSignal,
  ): Promise<ProxyResult>;
}
