import * as z from 'zod';
import { bodyOf } from './body.js';
import { fetchJson, postForEvents } from './exchange.js';
import { asksForNotes, betaHeader, countBody, messagesBody, tokenCount } from './messages-request.js';
import { ResponseBuilder } from './messages-response.js';
import { type ProviderConnection, type Upstream, urlUnder } from './upstream.js';

interface Account {
  baseUrl: string;
  apiKey: string | undefined;
  auth: 'x-api-key' | 'bearer';
}

const tokens = z.int().positive().optional().catch(undefined);
const modelInfo = z.object({ max_input_tokens: tokens, max_tokens: tokens });

/** The Messages API, at Anthropic or behind a compatible gateway. */
export function anthropic({ baseUrl, apiKey, auth }: Account, connection: ProviderConnection): Upstream {
  const url = urlUnder(baseUrl, 'v1/messages');
  const key: Record<string, string> =
    auth === 'bearer' ? { authorization: `Bearer ${apiKey}` } : { 'x-api-key': `${apiKey}` };
  const common = {
    ...connection,
    headers: { ...(apiKey && key), 'anthropic-version': '2023-06-01' },
  };
  return {
    needsMaxTokens: true,

    async respond(target, request, options) {
      const { signal, onSpent } = options;
      const headers = { ...common.headers, ...betaHeader(target) };
      const body = bodyOf(messagesBody(target, request));
      const response = new ResponseBuilder(target.id, options, asksForNotes(target));
      await postForEvents({ url, body, signal, onSpent, ...common, headers }, (data) => {
        // Some gateways end the stream as OpenAI does.
        if (data !== '[DONE]') response.push(JSON.parse(data));
      });
      return response.finish();
    },

    async countTokens(target, request, signal) {
      const url = urlUnder(baseUrl, 'v1/messages/count_tokens');
      const headers = { ...common.headers, ...betaHeader(target) };
      const body = bodyOf(countBody(target, request));
      return tokenCount.safeParse(await fetchJson({ ...common, url, headers, body, signal })).data
        ?.input_tokens;
    },

    async describe(name, signal) {
      const url = urlUnder(baseUrl, `v1/models/${encodeURIComponent(name)}`);
      const info = modelInfo.parse(await fetchJson({ ...common, url, signal }));
      return { window: info.max_input_tokens, maxOutputTokens: info.max_tokens };
    },
  };
}
