// Chat Completions at any server that speaks it. Besides the package's own work, this keeps what the package drops:
// the field that reasoning came in, OpenRouter's record of it, and tokens that only the total shows.

import type { MetadataExtractor } from '@ai-sdk/openai-compatible';
import { convertToOpenAICompatibleChatMessages } from '@ai-sdk/openai-compatible/internal';
import type { LanguageModelV3Message, LanguageModelV3Usage } from '@ai-sdk/provider';
import * as z from 'zod';
import { derived } from '../../../base/remembered.js';
import type { Target } from '../upstream.js';
import type { Protocol, SdkReply, SdkVendor } from './protocols.js';

/** What the package files this protocol's metadata under. */
const NAME = 'chat';
/** Google's mark for a call that no Gemini model made. */
const UNSIGNED = 'skip_thought_signature_validator';

const text = z.string().nullish();
const count = z.number().nonnegative().nullish();

/** OpenRouter's record of reasoning, which holds the signatures of the models behind it. */
const detail = z.object({ type: z.string() }).catchall(z.json());
type Detail = z.output<typeof detail>;

/** How a reply's reasoning goes back. */
export const chatReasoning = z.object({
  field: z.enum(['reasoning', 'reasoning_content']),
  details: z.array(detail),
});
type Reasoning = z.output<typeof chatReasoning>;

const delta = z.object({
  reasoning: text,
  reasoning_content: text,
  reasoning_details: z.array(detail).nullish(),
});
const chunk = z.object({ choices: z.array(z.object({ delta: delta.nullish() })) });

const counts = z
  .object({
    prompt_tokens: count,
    completion_tokens: count,
    total_tokens: count,
    prompt_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }).nullish(),
  })
  .nullish();

export function chatCompletions(vendor: SdkVendor, { quirks }: Target): Protocol {
  // Mistral refuses whatever OpenAI has added to the protocol.
  const isOpenAi = (vendor === 'openai' || vendor === 'azure') && !quirks.has('mistralTurns');
  const isHosted = isOpenAi || vendor === 'openrouter';
  const extractor = new ReasoningExtractor();
  return {
    async model(target, settings) {
      const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
      return createOpenAICompatible({
        ...settings,
        name: NAME,
        includeUsage: true,
        convertUsage: usageFrom,
        metadataExtractor: extractor,
        supportsStructuredOutputs: true,
        transformRequestBody: ({ max_tokens, ...body }) => ({
          ...body,
          [isOpenAi ? 'max_completion_tokens' : 'max_tokens']: max_tokens,
        }),
      }).chatModel(target.name);
    },
    // An effort that the agent asked for is not dropped in silence.
    options: ({ effort }) => ({
      [NAME]: { reasoningEffort: effort?.type ?? (quirks.has('needsResponses') ? 'none' : undefined) },
    }),
    takes: {
      pdfs: isHosted && !quirks.has('noPdfs'),
      systemTurns: isHosted,
      cacheMarks: vendor === 'openrouter',
    },
    unthinking: quirks.has('noReasoning') ? {} : { reasoningEffort: 'none' },
    oneCall: { parallel_tool_calls: false },
    reasoningSoFar: () => extractor.reasoning,
    chunk: essentialsOf,
    reply: (reply) => withOwnFields(reply, quirks, vendor),
    ownMessages: (prompt) => prompt.flatMap(toChatMessages),
  };
}

const toChatMessages = derived((message: LanguageModelV3Message) =>
  convertToOpenAICompatibleChatMessages([message]),
);

/** The package refuses a whole response for one chunk with no `choices`, an `error` of null, or an `id` that is a number. */
function essentialsOf(data: string): string {
  const { choices, usage, error, x_groq } = JSON.parse(data);
  return error ? data : JSON.stringify({ choices: choices ?? [], usage, x_groq });
}

/** xAI and Gemini leave reasoning out of `completion_tokens`. */
export function usageFrom(raw: unknown): LanguageModelV3Usage {
  const usage = counts.parse(raw);
  const prompt = usage?.prompt_tokens ?? undefined;
  const beyondPrompt = (usage?.total_tokens ?? 0) - (prompt ?? 0);
  const details = usage?.prompt_tokens_details;
  return {
    inputTokens: {
      total: prompt,
      noCache: undefined,
      cacheRead: details?.cached_tokens ?? undefined,
      cacheWrite: details?.cache_write_tokens ?? undefined,
    },
    outputTokens: {
      total: usage ? Math.max(usage.completion_tokens ?? 0, beyondPrompt) : undefined,
      text: undefined,
      reasoning: undefined,
    },
  };
}

/** Keeps the reasoning of one response. */
class ReasoningExtractor implements MetadataExtractor {
  reasoning: Reasoning | undefined;

  async extractMetadata(): Promise<undefined> {
    return undefined;
  }

  createStreamExtractor(): ReturnType<MetadataExtractor['createStreamExtractor']> {
    return {
      processChunk: (value) => {
        const piece = chunk.safeParse(value).data?.choices[0]?.delta;
        if (!(piece?.reasoning_content || piece?.reasoning || piece?.reasoning_details?.length)) return;
        this.reasoning ??= {
          field: piece.reasoning_content ? 'reasoning_content' : 'reasoning',
          details: [],
        };
        for (const part of piece.reasoning_details ?? []) addDetail(this.reasoning.details, part);
      },
      buildMetadata: () => this.reasoning && { reasoning: this.reasoning },
    };
  }
}

/** Text and summaries are streamed in pieces, and must go back whole. */
function addDetail(details: Detail[], piece: Detail): void {
  const last = details.at(-1);
  if (last?.type !== piece.type || last.index !== piece.index || piece.type === 'reasoning.encrypted') {
    details.push(piece);
    return;
  }
  const field = piece.type === 'reasoning.summary' ? 'summary' : 'text';
  const given = Object.entries(piece).filter(([, value]) => value);
  Object.assign(last, Object.fromEntries(given), { [field]: `${last[field] ?? ''}${piece[field] ?? ''}` });
}

/** Gives a reply's reasoning back in the field that it came in, and its calls their signatures. */
function withOwnFields({ content }: SdkReply, quirks: Target['quirks'], vendor: SdkVendor): SdkReply {
  const thoughts = content.filter((part) => part.type === 'reasoning');
  const latest = thoughts.findLast((part) => part.providerOptions?.reasoning);
  const reasoning = chatReasoning.safeParse(latest?.providerOptions?.reasoning).data;
  const fields = reasoning?.details.length
    ? { reasoning_details: reasoning.details }
    : reasoning && { [reasoning.field]: thoughts.map((part) => part.text).join('') };

  // Of calls that were made together, only the first is signed. OpenRouter sees to signatures itself.
  const first = content.find((part) => part.type === 'tool-call');
  const needsSignature = quirks.has('signedCalls') && vendor !== 'openrouter';
  const signed = (part: SdkReply['content'][number]): SdkReply['content'][number] => {
    const own = part.providerOptions?.[NAME]?.thoughtSignature;
    const thoughtSignature = own ?? (needsSignature && part === first ? UNSIGNED : undefined);
    return { ...part, providerOptions: { google: { thoughtSignature } } };
  };
  return {
    role: 'assistant',
    content: content.filter((part) => part.type !== 'reasoning').map(signed),
    providerOptions: fields && { openaiCompatible: fields },
  };
}
