// Every vendor but Anthropic, through the AI SDK's provider packages.

import { text } from 'node:stream/consumers';
import type {
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3StreamPart,
} from '@ai-sdk/provider';
import * as z from 'zod';
import { withSignal } from '../../../base/deadline.js';
import { messageOf } from '../../../wire/errors.js';
import { ModelError, type ModelRequest, type ModelResponse, type RespondOptions } from '../../model.js';
import { isAtVendor, VENDORS } from '../../vendors.js';
import { bodyOf, chunksOf } from '../body.js';
import { type Exchange, explained, fetchJson, modelErrorIn } from '../exchange.js';
import { malformed } from '../response.js';
import {
  type ProviderConnection,
  refuseAnthropicOptions,
  type Target,
  type Upstream,
  urlUnder,
} from '../upstream.js';
import { chatCompletions } from './chat.js';
import { refuseLosses, withControls, withThinkingAsEffort } from './controls.js';
import { type PromptWriter, promptWriter, withToolNames } from './prompt.js';
import { OWN_PROTOCOLS, type Protocol, responses, type SdkVendor } from './protocols.js';
import { failureFrom, SdkResponse } from './response.js';
import { markedFunctions, toFunction } from './tools.js';
import { Transport } from './transport.js';
import { type Ask, windowAt } from './windows.js';

interface SdkAccount {
  type: SdkVendor;
  base_url?: string;
  api?: 'chat' | 'responses';
  apiKey: string | undefined;
}

type SendOptions = Pick<RespondOptions, 'signal' | 'holder' | 'onSpent'>;

/** One request, which the package makes through whatever `fetch` it is started with. */
interface Prepared {
  protocol: Protocol;
  transport: Transport;
  start(through: typeof fetch): Promise<ReadableStream<LanguageModelV3StreamPart>>;
}

/** A request's messages as the packages take them, and as they are sent if the protocol writes its own. */
interface Conversation {
  prompt: LanguageModelV3Message[];
  ownMessages: object[] | undefined;
}

const tokens = z.int().min(0).optional();
const tokenCount = z.object({ input_tokens: tokens, totalTokens: tokens });

export function aiSdk(account: SdkAccount, connection: ProviderConnection): Upstream {
  const { type } = account;
  const base = baseOf(account);
  const common = { ...connection, headers: keyHeader(account) };
  const baseURL = base.origin + base.pathname.replace(/\/$/, '');
  /** A model's quirks decide its protocol, and are the same set until it shows another. */
  const writers = new WeakMap<Target['quirks'], PromptWriter>();

  function prepare(asked: Target, request: ModelRequest, options: SendOptions): Prepared {
    const { signal, holder, onSpent } = options;
    const { tools = [], controls } = request;
    const target = withThinkingAsEffort(asked);
    const protocol = protocolFor(account, target);
    const functions = tools.length > 0 ? tools.map((tool) => toFunction(tool, protocol)) : undefined;
    const ownTools = functions && (protocol.ownTools?.(functions) ?? markedFunctions(tools, protocol));
    const { prompt, ownMessages } = conversationOf(request, protocol, target);
    const transport = new Transport({ ...common, signal, onSpent }, base.searchParams, target, {
      tools: ownTools,
      messages: ownMessages,
      chunk: protocol.chunk,
    });
    const start: Prepared['start'] = async (fetch) => {
      const model = await protocol.model(target, { baseURL, apiKey: 'unused', fetch });
      const call: LanguageModelV3CallOptions = {
        prompt: ownMessages ? [] : withToolNames(prompt),
        // A package writes the choice of a tool only if it knows of some. The transport puts the real ones in their place.
        tools: ownTools ? controls && functions?.map((each) => ({ ...each, inputSchema: {} })) : functions,
        maxOutputTokens: target.maxTokens,
        providerOptions: protocol.options(target, holder?.threadId),
        includeRawChunks: true,
        abortSignal: signal,
      };
      return (await model.doStream(controls ? withControls(call, target, controls, protocol) : call)).stream;
    };
    return { protocol, transport, start };
  }

  function conversationOf(request: ModelRequest, protocol: Protocol, { quirks }: Target): Conversation {
    const write = writers.get(quirks) ?? promptWriter(protocol, quirks);
    writers.set(quirks, write);
    try {
      const prompt = write(request);
      return { prompt, ownMessages: protocol.ownMessages?.(prompt) };
    } catch (error) {
      throw unsendable(error);
    }
  }

  /**
   * Has the package write a request, and sends nothing. A package says what it had to leave out only in the stream of
   * the answer, so it is given an empty one.
   */
  async function rehearse(
    { id }: Target,
    request: ModelRequest,
    { protocol, transport, start }: Prepared,
  ): Promise<() => Exchange> {
    let written: Parameters<typeof fetch> = [''];
    const stream = await start(async (...given) => {
      written = given;
      return new Response('', { headers: { 'content-type': 'text/event-stream' } });
    }).catch((error: unknown) => Promise.reject(unsendable(error)));
    for await (const part of stream)
      if (part.type === 'stream-start') refuseLosses(id, request, protocol, part.warnings);
    return () => transport.exchangeFor(written[0], written[1]);
  }

  function unsendable(error: unknown): ModelError {
    const said = messageOf(error);
    return (
      modelErrorIn(error) ??
      new ModelError('invalid_request', `The request cannot be put to ${type}`, { said })
    );
  }

  async function send(
    target: Target,
    request: ModelRequest,
    options: RespondOptions,
  ): Promise<ModelResponse> {
    const prepared = prepare(target, request, options);
    const { protocol, transport, start } = prepared;
    const response = new SdkResponse(target.id, request.tools ?? [], options, protocol.reasoningSoFar);
    try {
      if (request.controls) await rehearse(target, request, prepared);
      for await (const part of await start(transport.fetch)) response.push(part);
      const whole = response.finish(transport.isSealed);
      // A session has the model try again. Any other caller would wait for a call that is not there.
      if (request.controls && whole.cut_call === '')
        throw malformed('has a call that its vendor could not read.');
      return whole;
    } catch (error) {
      const { signal } = options;
      throw explained(transport.wasUsed ? failureFrom(error) : unsendable(error), { ...common, signal });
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

    async countTokens(target, request, signal) {
      const prepared = prepare(target, request, { signal });
      const written = await rehearse(target, request, prepared);
      if (!prepared.protocol.counting) return undefined;
      const { url, body: whole = [], ...exchange } = written();
      const { path, body } = prepared.protocol.counting(
        url.pathname,
        JSON.parse(await text(chunksOf(whole))),
        target,
      );
      url.pathname = path;
      url.searchParams.delete('alt');
      const count = tokenCount.safeParse(
        await fetchJson({ ...exchange, url, body: bodyOf({ ...body }) }),
      ).data;
      return count?.input_tokens ?? count?.totalTokens;
    },

    async describe(name, signal) {
      const ask: Ask = (path, body) =>
        fetchJson({ ...common, url: urlUnder(base.href, path), body: body && bodyOf({ ...body }), signal });
      return { window: await windowAt(type, name, ask), binding: type === 'ollama' };
    },
  };
}

function protocolFor({ type, base_url, api }: SdkAccount, target: Target): Protocol {
  const { quirks } = target;
  if (api === 'chat') return chatCompletions(type, target);
  const own = OWN_PROTOCOLS[type];
  if (own || api === 'responses') return own ?? responses(type, target);
  // What stands in for OpenAI at another address is surest to speak Chat Completions, as an Azure deployment's address does.
  const isUsual =
    type === 'azure'
      ? !base_url?.match(/\/deployments\/|\/chat\/completions/)
      : type === 'openai' && (!base_url || isAtVendor(type, base_url));
  const isNeeded = quirks.has('needsResponses') && !quirks.has('lacksResponses');
  return isUsual || isNeeded ? responses(type, target) : chatCompletions(type, target);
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
