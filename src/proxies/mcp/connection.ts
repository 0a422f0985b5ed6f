import type { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import * as z from 'zod';
import { type ToolList, usableTools } from '../../hands/mcp-tools.js';
import { messageOf } from '../../wire/errors.js';
import { type Captured, capture } from './oauth.js';
import { callTool, type McpResult } from './results.js';
import { type Challenge, HttpRefusal, McpHttp, type McpParts, type McpTarget } from './transport.js';

const STEP_MS = 30_000;
const MAX_PAGES = 100;
const STREAM_ENDED = 'Its response broke off, or was over 32 MB.';

/** The client's own schema would refuse the whole list for one bad tool. */
const toolsPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

type Method = 'initialize' | 'tools/list' | 'tools/call';

/** A step that failed, with nothing secret in its message. */
export class McpFailure extends Error {
  constructor(
    message: string,
    readonly method: Method,
    /** The HTTP error, if that is what it was. */
    readonly response?: Captured,
    /** Set if the server itself answered the request, with an error of the protocol's. */
    readonly answered = false,
    readonly challenge?: Challenge,
  ) {
    super(message);
  }

  hasStatus(...statuses: number[]): boolean {
    return statuses.includes(this.response?.status_code ?? 0);
  }

  get isAuthentication(): boolean {
    return this.hasStatus(401, 403);
  }
}

/** The server no longer knows the session, and so has not run the call. */
export class SessionExpired extends McpFailure {}

/** One MCP session with one server, by the official client. */
export class McpConnection {
  readonly http: McpHttp;
  private opened: Promise<Client> | undefined;
  private streamable: StreamableHTTPClientTransport | undefined;

  constructor(target: McpTarget, parts: McpParts) {
    this.http = new McpHttp(target, parts);
  }

  async listTools(): Promise<ToolList> {
    const client = await this.client();
    if (!client.getServerCapabilities()?.tools) return usableTools([]);
    return this.step('tools/list', async () => {
      let listed: unknown[] = [];
      let cursor: string | undefined;
      for (let pages = 0; pages < MAX_PAGES; pages++) {
        const page = await listPage(client, cursor);
        listed = listed.concat(page.tools);
        if (!page.nextCursor) return usableTools(listed, client.getInstructions());
        cursor = page.nextCursor;
      }
      throw new Error(`Its list of tools has over ${MAX_PAGES} pages.`);
    });
  }

  async callTool(
    name: string,
    input: Record<string, unknown>,
    options: { signal: AbortSignal; timeout: number },
  ): Promise<McpResult> {
    const client = await this.client();
    try {
      return await this.step('tools/call', () => callTool(client, { name, arguments: input }, options));
    } catch (error) {
      // A gateway may pass on the 400 or 404 of a tool that ran. A session that is gone refuses a harmless request too.
      const expired =
        mayBeExpiry(error) &&
        (await this.step('tools/list', () => listPage(client)).then(() => false, mayBeExpiry));
      throw expired ? new SessionExpired(error.message, error.method, error.response) : error;
    }
  }

  async close(): Promise<void> {
    const client = await this.opened?.catch(() => undefined);
    const giveUp = setTimeout(() => client?.close(), STEP_MS).unref();
    await this.streamable?.terminateSession().catch(() => {});
    clearTimeout(giveUp);
    await client?.close().catch(() => {});
  }

  private client(): Promise<Client> {
    this.opened ??= this.open();
    return this.opened;
  }

  /** Streamable HTTP as most servers speak it; then its newer revisions, which have no `initialize`; then the old SSE transport. */
  private async open(): Promise<Client> {
    let first: McpFailure | undefined;
    for (const way of ['legacy', 'auto', 'sse'] as const) {
      try {
        return await this.step('initialize', () => this.connect(way));
      } catch (error) {
        if (!(error instanceof McpFailure) || error.isAuthentication) throw error;
        first ??= error;
        if (!first.answered && !first.hasStatus(400, 404, 405, 406)) break;
      }
    }
    throw first;
  }

  private async connect(way: 'legacy' | 'auto' | 'sse'): Promise<Client> {
    const mcp = await import('@modelcontextprotocol/client');
    const { fetch, target } = this.http;
    const client = new mcp.Client(
      { name: 'cuttle', version: '1' },
      { versionNegotiation: { mode: way === 'auto' ? way : 'legacy' } },
    );
    this.streamable =
      way === 'sse'
        ? undefined
        : failingOnBrokenStreams(
            new mcp.StreamableHTTPClientTransport(target.url, { fetch: withoutListening(fetch) }),
          );
    const transport = this.streamable ?? new mcp.SSEClientTransport(target.url, { fetch });
    // The old transport has its session in its one stream, and is over when that is.
    if (way === 'sse') client.onerror = (error) => void (error instanceof mcp.SseError && client.close());
    let timer: NodeJS.Timeout | undefined;
    const timedOut = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error('It did not answer in time.')), STEP_MS).unref();
    });
    try {
      await Promise.race([client.connect(transport), timedOut]);
      client.onclose = () => {
        this.opened = undefined;
      };
      return client;
    } catch (error) {
      await transport.close().catch(() => {});
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private async step<Result>(method: Method, work: () => Promise<Result>): Promise<Result> {
    const { scrubber } = this.http;
    try {
      const result = await work();
      return method === 'initialize' ? result : scrubber.value(result);
    } catch (error) {
      const { ProtocolError, SseError } = await import('@modelcontextprotocol/client');
      const streamStatus = error instanceof SseError ? (error.code ?? 0) : 0;
      if (error instanceof HttpRefusal)
        throw new McpFailure(error.message, method, error.response, false, error.challenge);
      const message = scrubber.text(messageOf(error)).slice(0, 2000).toWellFormed();
      const response = streamStatus >= 400 ? capture(streamStatus, '', '', scrubber) : undefined;
      const answered = error instanceof ProtocolError && !message.includes(STREAM_ENDED);
      throw new McpFailure(message, method, response, answered);
    }
  }
}

function listPage(client: Client, cursor?: string): Promise<z.output<typeof toolsPage>> {
  return client.request({ method: 'tools/list', params: { cursor } }, toolsPage, { timeout: STEP_MS });
}

/** The protocol says 404, and many servers say 400. */
function mayBeExpiry(error: unknown): error is McpFailure {
  return error instanceof McpFailure && error.hasStatus(400, 404);
}

/** Nothing here uses what a server says unasked, so no stream is held open for it. A response is still resumed. */
function withoutListening(fetch: McpHttp['fetch']): McpHttp['fetch'] {
  return async (url, init) =>
    init?.method === 'GET' && !new Headers(init.headers).has('last-event-id')
      ? new Response(null, { status: 405 })
      : fetch(url, init);
}

/** By itself the client waits out its whole timeout for a response whose stream has ended for good. */
function failingOnBrokenStreams(transport: StreamableHTTPClientTransport): StreamableHTTPClientTransport {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!('id' in message && 'method' in message && message.method.startsWith('tools/')))
      return send(message, options);
    // If the real response came first, this one is ignored.
    const onRequestStreamEnd = (): void =>
      transport.onmessage?.({
        jsonrpc: '2.0',
        id: message.id,
        error: { code: -32000, message: STREAM_ENDED },
      });
    return send(message, { ...options, onRequestStreamEnd });
  };
  return transport;
}
