// Every vendor but Anthropic, through the AI SDK's provider packages.

import { withSignal } from '../../../base/deadline.js';
import { messageOf } from '../../../wire/errors.js';
import { ModelError, type ModelRequest, type ModelResponse, type RespondOptions } from '../../model.js';
import { isAtVendor, VENDORS } from '../../vendors.js';
import { explained, fetchJson } from '../exchange.js';
import { jsonBody } from '../json-body.js';
import {
  type ProviderConnection,
  refuseAnthropicOptions,
  type Target,
  type Upstream,
  urlUnder,
} from '../upstream.js';
import { chatCompletions } from './chat.js';
import { toPrompt } from './prompt.js';
import { OWN_PROTOCOLS, type Protocol, responses, type SdkVendor } from './protocols.js';
import { failureFrom, SdkResponse } from './response.js';
import { toFunction } from './tools.js';
import { Transport } from './transport.js';
import { type Ask, windowAt } from './windows.js';

interface SdkAccount {
  type: SdkVendor;
  base_url?: string;
  api?: 'chat' | 'responses';
  apiKey: string | undefined;
}

export function aiSdk(account: SdkAccount, connection: ProviderConnection): Upstream {
  const { type } = account;
  const base = baseOf(account);
  const common = { ...connection, headers: keyHeader(account) };

  async function send(
    target: Target,
    request: ModelRequest,
    options: RespondOptions,
  ): Promise<ModelResponse> {
    const { signal, holder, onSpent } = options;
    const { tools = [] } = request;
    const protocol = protocolFor(account, target);
    const functions = tools.length > 0 ? tools.map((tool) => toFunction(tool, protocol)) : undefined;
    const ownTools = functions && protocol.ownTools?.(functions);
    const transport = new Transport({ ...common, signal, onSpent }, base.searchParams, target, {
      tools: ownTools,
      chunk: protocol.chunk,
    });
    const response = new SdkResponse(target.id, tools, options);
    try {
      const baseURL = base.origin + base.pathname.replace(/\/$/, '');
      const model = await protocol.model(target, { baseURL, apiKey: 'unused', fetch: transport.fetch });
      const { stream } = await model.doStream({
        prompt: toPrompt(target, request, protocol),
        tools: ownTools ? undefined : functions,
        maxOutputTokens: target.maxTokens,
        providerOptions: protocol.options(target, holder?.threadId),
        includeRawChunks: true,
        abortSignal: signal,
      });
      for await (const part of stream) response.push(part);
      return response.finish(transport.isSealed);
    } catch (error) {
      const refused = new ModelError('invalid_request', `The request cannot be put to ${type}`, {
        said: messageOf(error),
      });
      throw explained(transport.wasUsed ? failureFrom(error) : refused, { ...common, signal });
    }
  }

  return {
    // Left to itself, a server allows all that its window has room for.
    needsMaxTokens: false,
    truncates: type === 'ollama',

    async respond(target, request, options) {
      refuseAnthropicOptions(target);
      if (request.serverTools?.length)
        throw new ModelError(
          'misconfigured',
          `The provider of ${target.id} cannot search. Choose another engine.`,
        );
      // However the reading ends, the request ends with it.
      return withSignal(options.signal, (signal) => send(target, request, { ...options, signal }));
    },

    async describe(name, signal) {
      const ask: Ask = (path, body) =>
        fetchJson({ ...common, url: urlUnder(base.href, path), body: body && jsonBody(body), signal });
      return { window: await windowAt(type, name, ask), binding: type === 'ollama' };
    },
  };
}

function protocolFor({ type, base_url, api }: SdkAccount, target: Target): Protocol {
  const { quirks } = target;
  if (api === 'chat') return chatCompletions(type, target);
  const own = OWN_PROTOCOLS[type];
  if (own || api === 'responses') return own ?? responses(type);
  // What stands in for OpenAI at another address is surest to speak Chat Completions, as an Azure deployment's address does.
  const isUsual =
    type === 'azure'
      ? !base_url?.match(/\/deployments\/|\/chat\/completions/)
      : type === 'openai' && (!base_url || isAtVendor(type, base_url));
  const isNeeded = quirks.has('needsResponses') && !quirks.has('lacksResponses');
  return isUsual || isNeeded ? responses(type) : chatCompletions(type, target);
}

/** Azure's portal shows the address of a resource, or the whole address of one operation. Either will do. */
function baseOf({ type, base_url }: SdkAccount): URL {
  const url = new URL(base_url ?? VENDORS[type].baseUrl ?? '');
  if (type !== 'azure') return url;
  const path = url.pathname.replace(/\/(responses|chat\/completions)?$/, '');
  const isDated =
    url.searchParams.has('api-version') && !/^(v1|preview)$/.test(url.searchParams.get('api-version') ?? '');
  url.pathname = path === '' || path === '/openai' ? (isDated ? '/openai' : '/openai/v1') : path;
  return url;
}

function keyHeader({ type, apiKey }: SdkAccount): Record<string, string> {
  if (apiKey === undefined) return {};
  if (type === 'azure') return { 'api-key': apiKey };
  return type === 'google' ? { 'x-goog-api-key': apiKey } : { authorization: `Bearer ${apiKey}` };
}
