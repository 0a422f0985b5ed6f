// What the log takes as a model's response. A provider's answer, a program's own model's and an archive's are all held to it.

import * as z from 'zod';
import { many, word } from '../wire/archive-values.js';
import type { ModelResponse, ModelUsage } from './model.js';

type Shape<Value> = { [Field in keyof Value]-?: z.ZodType };

const tokens = z.number().min(0).max(Number.MAX_SAFE_INTEGER);

export const refusal = z.strictObject({
  type: z.literal('refusal'),
  category: word.nullable(),
  explanation: z
    .string()
    .max(2 ** 20)
    .nullable(),
});

const cacheWrites = z.looseObject({
  ephemeral_5m_input_tokens: tokens.nullish(),
  ephemeral_1h_input_tokens: tokens.nullish(),
});

export const usage = z.strictObject({
  input_tokens: tokens,
  output_tokens: tokens,
  cache_creation_input_tokens: tokens,
  cache_read_input_tokens: tokens,
  cache_creation: cacheWrites.optional(),
  speed: word.nullish(),
} satisfies Shape<ModelUsage>);

export const BLOCK_TYPES = [
  'text',
  'thinking',
  'redacted_thinking',
  'tool_use',
  'server_tool_use',
  'web_search_tool_result',
] as const;

/** A provider's blocks are kept as they came, so they may have fields of its own. */
export const responseWith = (call: z.ZodRawShape) =>
  z.strictObject({
    model: word,
    content: many(
      z.discriminatedUnion('type', [
        z.looseObject({
          type: z.literal('text'),
          text: z.string(),
          citations: many(z.looseObject({})).nullish(),
        }),
        z.looseObject({ type: z.literal('thinking'), thinking: z.string(), signature: z.string().nullish() }),
        z.looseObject({ type: z.literal('redacted_thinking'), data: z.string() }),
        z.looseObject({ type: z.literal('tool_use'), name: word, ...call }),
        z.looseObject({ type: z.enum(['server_tool_use', 'web_search_tool_result']) }),
      ]),
    ),
    stop_reason: word,
    stop_sequence: z.string().optional(),
    usage,
    refusal: refusal.optional(),
    cut_call: word.optional(),
    notes: z.literal(true).optional(),
  } satisfies Shape<ModelResponse>);

/** A call's id and input are made usable later, but nothing can stand in for its name. */
export const freshResponse = responseWith({ name: word.min(1) });

const cached = tokens.nullish().transform((count) => count ?? 0);

/** What a program's own model may answer. Fields that the log has no place for are dropped. */
export const ownResponse: z.ZodType<ModelResponse> = z
  .object({
    ...freshResponse.shape,
    usage: z.object({
      ...usage.shape,
      cache_creation_input_tokens: cached,
      cache_read_input_tokens: cached,
      cache_creation: cacheWrites
        .nullish()
        .transform((writes) => writes ?? undefined)
        .optional(),
    }),
  })
  .transform((response): unknown => response)
  .pipe(z.custom());
