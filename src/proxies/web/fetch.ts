import { withDeadline } from '../../base/deadline.js';
import type { Audit } from '../../catalog/audit.js';
import { type Outbound, RefusedError } from '../../net/outbound.js';
import type { SessionHead } from '../../session/session.js';
import { networkingOf } from '../../wire/environments.js';
import { messageOf } from '../../wire/errors.js';
import { failure, type ToolResult, toolResult } from '../../wire/tool-result.js';
import { builtInConfig } from '../../wire/tools.js';
import { refusalOf, webUrl } from './domains.js';
import { readWebPage } from './page.js';

const TIMEOUT_SECONDS = 60;
const MAX_REDIRECTS = 10;
const HEADERS = {
  'user-agent': 'Mozilla/5.0 (compatible; Cuttle)',
  accept: 'text/markdown, text/html, */*;q=0.8',
  'accept-encoding': 'gzip, br',
};

/** The `web_fetch` tool. It sends no credential, and every redirect must pass the same checks as the first URL. */
export class WebFetch {
  constructor(private readonly parts: { outbound: Outbound; audit: Audit }) {}

  async run(head: SessionHead, input: Record<string, unknown>, stop: AbortSignal): Promise<ToolResult> {
    const url = typeof input.url === 'string' && webUrl(input.url);
    if (!url) return failure('web_fetch: url must be an http or https URL.');
    try {
      return await withDeadline(TIMEOUT_SECONDS, stop, (signal) => this.follow(head, url, signal));
    } catch (error) {
      stop.throwIfAborted();
      return failure(
        `web_fetch: ${error instanceof RefusedError ? 'url_not_allowed. ' : ''}${messageOf(error)}`,
      );
    }
  }

  private async follow(head: SessionHead, first: URL, signal: AbortSignal): Promise<ToolResult> {
    const { agent, hands } = head.definition;
    const networking = networkingOf(hands[0].recipe.config);
    const config = builtInConfig(agent.tools, 'web_fetch');
    const get = async (url: URL) => {
      try {
        const refusal = refusalOf(url, config, networking);
        if (refusal) throw new RefusedError(refusal);
        return await this.parts.outbound.send(url, { headers: HEADERS, signal });
      } catch (error) {
        const actor = { workspaceId: head.workspaceId, sessionId: head.id, via: 'web_fetch' } as const;
        if (error instanceof RefusedError) await this.parts.audit.refused(actor, url, error.message);
        throw error;
      }
    };

    for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await get(url);
      const { statusCode = 0, headers } = response;
      if (statusCode < 300)
        return toolResult(
          await readWebPage(response, url, config?.max_content_tokens ?? Infinity, signal),
          false,
        );
      response.destroy();
      if (statusCode >= 400 || !headers.location) throw new Error(`${url.href} answered ${statusCode}.`);
      // Node reads a header as Latin-1, and servers write this one in UTF-8.
      const next = webUrl(Buffer.from(headers.location, 'latin1').toString(), url);
      if (!next) throw new Error(`${url.href} redirects to something that is not an http or https URL.`);
      url = next;
    }
    throw new Error(`There were more than ${MAX_REDIRECTS} redirects.`);
  }
}
