// Which of the AI SDK's packages speaks to each vendor, and what it must be told. Each is loaded when it is first used.

import type {
  JSONObject,
  LanguageModelV3,
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import type { Effort } from '../../../wire/agents.js';
import type { VendorName } from '../../vendors.js';
import type { Target } from '../upstream.js';
import { withLlamaResponses } from './llama-responses.js';

export type SdkVendor = Exclude<VendorName, 'anthropic'>;

/** The key is there only so that no package looks for one. The transport sends the real one. */
export interface SdkSettings {
  baseURL: string;
  apiKey: string;
  fetch: typeof fetch;
}

export type SdkReply = Extract<LanguageModelV3Message, { role: 'assistant' }>;

export interface Protocol {
  model(target: Target, settings: SdkSettings): Promise<LanguageModelV3>;
  options(target: Target, threadId: string | undefined): SharedV3ProviderOptions;
  takes: {
    pdfs?: boolean;
    /** After the first. Many open models' templates refuse those. */
    systemTurns?: boolean;
    /** Otherwise a result's media follows it in a user message. */
    resultMedia?: boolean;
    /** It hands them on to the models that need them. */
    cacheMarks?: boolean;
  };
  /** Changes the data of each event of the stream, before the package reads it. */
  chunk?(data: string): string;
  /** Changes each of the model's earlier replies, on its way back. */
  reply?(reply: SdkReply): SdkReply;
  /** For a protocol that holds calls to their schemas unless told not to, which makes every parameter required. */
  strictTools?: false;
  /** The request's `tools`, for a protocol whose package is not to write them. */
  ownTools?(tools: LanguageModelV3FunctionTool[]): object[];
  /** The request's `messages`, for a protocol that writes each by itself. Those of earlier requests are then not written again. */
  ownMessages?(prompt: LanguageModelV3Message[]): object[];
  /** The options that turn reasoning off, and that allow only one call in a reply, where it has them. */
  unthinking?: JSONObject;
  oneCall?: JSONObject;
  /** How the reasoning so far must go back, for a protocol whose package says that only at the end. */
  reasoningSoFar?(): JSONObject | undefined;
  /** From a request for a response to the one that counts its tokens. */
  counting?(path: string, body: Record<string, unknown>, target: Target): { path: string; body: object };
}

/** An effort for a vendor whose scale ends at `high`. */
function atMostHigh(effort: Effort): 'low' | 'medium' | 'high' {
  return effort === 'low' || effort === 'medium' ? effort : 'high';
}

const GEMINI_2_BUDGETS = { low: 1024, medium: 8192, high: 24_576 };

const countingResponses: Protocol['counting'] = (
  path,
  { model, input, tools, tool_choice, text, reasoning },
) => ({
  path: `${path}/input_tokens`,
  body: { model, input, tools, tool_choice, text, reasoning },
});

/** Nothing is stored at the vendor. Its reasoning comes encrypted, and goes back from the log. */
export function responses(vendor: SdkVendor, { quirks }: Target): Protocol {
  const isHosted = vendor === 'openai' || vendor === 'azure';
  return {
    async model({ name }, settings) {
      const fetch = vendor === 'llama.cpp' ? withLlamaResponses(settings.fetch) : settings.fetch;
      return (await import('@ai-sdk/openai')).createOpenAI({ ...settings, fetch }).responses(name);
    },
    options: ({ effort }, threadId) => ({
      openai: {
        store: false,
        // The package knows by its name whether a model reasons, but a deployment can have any name.
        include: quirks.has('noReasoning') ? undefined : ['reasoning.encrypted_content'],
        forceReasoning: effort && true,
        reasoningEffort: effort?.type,
        systemMessageMode: isHosted ? undefined : 'system',
        promptCacheKey: isHosted ? threadId : undefined,
      },
    }),
    takes: { pdfs: isHosted, systemTurns: isHosted, resultMedia: isHosted },
    strictTools: false,
    unthinking: quirks.has('noReasoning') ? {} : { reasoningEffort: 'none', forceReasoning: true },
    oneCall: { parallelToolCalls: false },
    counting: vendor === 'openai' ? countingResponses : undefined,
  };
}

/** The vendors that have a package of their own. */
export const OWN_PROTOCOLS: Partial<Record<SdkVendor, Protocol>> = {
  google: {
    model: async ({ name }, settings) =>
      (await import('@ai-sdk/google')).createGoogleGenerativeAI(settings)(name),
    options({ effort, name }) {
      if (!effort) return { google: {} };
      const level = atMostHigh(effort.type);
      const isOld = name.includes('gemini-2');
      return {
        google: {
          thinkingConfig: isOld ? { thinkingBudget: GEMINI_2_BUDGETS[level] } : { thinkingLevel: level },
        },
      };
    },
    takes: { pdfs: true, resultMedia: true },
    unthinking: { thinkingConfig: { thinkingBudget: 0 } },
    counting: (path, body, { name }) => ({
      path: path.replace(/:\w+$/, ':countTokens'),
      body: { generateContentRequest: { model: name.includes('/') ? name : `models/${name}`, ...body } },
    }),
    // The package turns each schema into OpenAPI's, and fails the request over one that it cannot. Gemini takes them as they are.
    ownTools: (tools) => [
      {
        functionDeclarations: tools.map(({ name, description, inputSchema: { $schema, ...schema } }) => ({
          name,
          description,
          parametersJsonSchema: schema,
        })),
      },
    ],
  },
  deepseek: {
    model: async ({ name }, settings) => (await import('@ai-sdk/deepseek')).createDeepSeek(settings)(name),
    options: ({ effort }) => ({ deepseek: { reasoningEffort: effort?.type } }),
    takes: { systemTurns: true },
    unthinking: { thinking: { type: 'disabled' } },
  },
  mistral: {
    model: async ({ name }, settings) => (await import('@ai-sdk/mistral')).createMistral(settings)(name),
    // Its reasoning is either on or off.
    options: ({ effort }) => ({ mistral: { reasoningEffort: effort && 'high', strictJsonSchema: true } }),
    takes: { pdfs: true },
    unthinking: { reasoningEffort: 'none' },
    oneCall: { parallelToolCalls: false },
  },
  xai: {
    model: async ({ name }, settings) => (await import('@ai-sdk/xai')).createXai(settings).responses(name),
    options: ({ effort }) => ({
      xai: { store: false, reasoningEffort: effort?.type === 'max' ? 'xhigh' : effort?.type },
    }),
    takes: { systemTurns: true },
  },
  groq: {
    model: async ({ name }, settings) => (await import('@ai-sdk/groq')).createGroq(settings)(name),
    options: ({ effort }) => ({ groq: { reasoningEffort: effort && atMostHigh(effort.type) } }),
    takes: {},
    unthinking: { reasoningEffort: 'none' },
    oneCall: { parallelToolCalls: false },
  },
};
