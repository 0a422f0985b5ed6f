import { hash } from 'node:crypto';
import type { PriceConfig } from '../../model/prices.js';
import type { McpListing, ProxyResult, ToolProxy } from '../../proxies/tool-proxy.js';
import type { CallEvent } from '../../session/events.js';
import { closeCall } from '../../session/rules/turns.js';
import type { Bearer } from '../../session/session.js';
import type { OpenCall } from '../../session/state/open-calls.js';
import { failure } from '../../wire/tool-result.js';
import { builtInConfig } from '../../wire/tools.js';
import type { Run } from '../run.js';
import { chargeFor } from './charges.js';
import { wasShown } from './url-sources.js';

export interface ProxyParts {
  proxy: ToolProxy;
  config: PriceConfig;
  /** A short-lived token for this thread and epoch. It is all that the proxy is shown. */
  tokenFor(bearer: Bearer): string;
}

const UNKNOWN =
  'The server stopped while this call was under way, so its outcome is unknown. It was not sent again.';
const STOPPED = 'Its task was stopped.';

/** A run's MCP and web calls. Nothing can be re-attached to, so a call that had started before a crash is never sent again. */
export class ProxyCalls {
  /** By the ids of the calls that have been sent. */
  private readonly inFlight = new Map<string, AbortController>();

  constructor(
    private readonly run: Run,
    private readonly parts: ProxyParts,
  ) {}

  /** The turn goes on without a server that fails, and the client is told once a turn. Of tools that were left out it is told once. */
  async listMcpTools(): Promise<McpListing[]> {
    const { run, parts } = this;
    if (run.agent.mcp_servers.length === 0) return [];
    const listings = await parts.proxy.listMcpTools(parts.tokenFor(run.bearer));
    for (const { server, error } of listings) {
      if (!error) continue;
      const failed = 'mcp_server_name' in error;
      const key = failed ? `mcp error ${server}` : `mcp omission ${hash('sha256', error.message)}`;
      if (!(failed ? run.logged(key) : run.everLogged(key)))
        await run.stage((thread) => thread.append({ type: 'session.error', error, key }));
    }
    return listings;
  }

  async execute(event: CallEvent, call: OpenCall): Promise<void> {
    const { error, usage, ...result }: ProxyResult = call.started
      ? failure(UNKNOWN)
      : await this.start(event);
    await this.run.stage((thread) => {
      if (usage) thread.append(chargeFor(this.run, this.parts.config, usage));
      if (error) thread.append({ type: 'session.error', error });
      closeCall(thread, call, result);
    });
  }

  /** Gives up a call that has been sent. Its result is in the log already. */
  cancel(callId: string): void {
    this.inFlight.get(callId)?.abort();
  }

  private async start(event: CallEvent): Promise<ProxyResult> {
    const { run, parts } = this;
    const { id, name, input } = event;
    const server = event.type === 'agent.mcp_tool_use' ? event.mcp_server_name : undefined;
    const sources =
      server === undefined && name === 'web_fetch' && builtInConfig(run.agent.tools, name)?.url_sources;
    if (sources && !(await wasShown(String(input.url), sources, run))) {
      return failure(
        'web_fetch: url_not_allowed. This agent may fetch only URLs that it was given or has found.',
      );
    }
    const isWanted = await run.commit(
      (thread) =>
        thread.state.calls.some((call) => call.id === id) &&
        thread.append({ type: 'call.sent', call_id: id }),
    );
    if (!isWanted || !run.thread.calls.some((call) => call.id === id)) return failure(STOPPED);
    const cancelling = new AbortController();
    this.inFlight.set(id, cancelling);
    const signal = AbortSignal.any([run.signal, cancelling.signal]);
    return parts.proxy
      .call(parts.tokenFor(run.bearer), { server, name, input }, signal)
      .catch((error: unknown) => (cancelling.signal.aborted ? failure(STOPPED) : Promise.reject(error)))
      .finally(() => this.inFlight.delete(id));
  }
}
