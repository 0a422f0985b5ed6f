// From a client's request to the Messages API to one of ours. What no provider is given is refused here.

import * as z from 'zod';
import { effort, type ModelConfig } from '../../wire/agents.js';
import { notSupported } from '../../wire/errors.js';
import { list, text, unsupportedType } from '../../wire/parse.js';
import type { Controls, Message, ModelRequest, ToolDefinition } from '../model.js';

/** The SDKs add these by themselves, and no provider needs them. */
const IMPLIED_BETAS = /^(token-counting|structured-outputs|managed-agents)-/;

const kind = z.literal;
const object = z.record(z.string(), z.unknown());
const cache_control = z
  .strictObject({ type: kind('ephemeral'), ttl: z.enum(['5m', '1h']).optional() })
  .nullish();
const citations = z.strictObject({ enabled: z.boolean().optional() }).nullish();

/** An id would be looked up in the operator's account at the provider, which is no workspace's. */
const sources = [
  z.strictObject({ type: kind('base64'), media_type: z.string(), data: z.string() }),
  z.strictObject({ type: kind('url'), url: z.url({ protocol: /^https?$/ }) }),
  unsupportedType('file', 'file ids in a call to the Messages API'),
] as const;

// What a model wrote comes back with whatever fields its provider gave it.
const textBlock = z.looseObject({ type: kind('text'), text: z.string(), cache_control });
const written = [
  z.looseObject({ type: kind('thinking'), thinking: z.string(), signature: z.string() }),
  z.looseObject({ type: kind('redacted_thinking'), data: z.string() }),
  z.looseObject({ type: kind('tool_use'), id: z.string(), name: z.string(), input: object }),
] as const;

const image = z.strictObject({
  type: kind('image'),
  source: z.discriminatedUnion('type', sources),
  cache_control,
});

const textOr = <Block extends z.ZodType>(block: Block) => z.union([z.string(), z.array(block)]);

const shown = [
  textBlock,
  image,
  z.strictObject({
    type: kind('document'),
    source: z.discriminatedUnion('type', [
      ...sources,
      z.strictObject({ type: kind('text'), media_type: kind('text/plain'), data: z.string() }),
      z.strictObject({
        type: kind('content'),
        content: textOr(z.discriminatedUnion('type', [textBlock, image])),
      }),
    ]),
    title: z.string().nullish(),
    context: z.string().nullish(),
    citations,
    cache_control,
  }),
  z.strictObject({
    type: kind('search_result'),
    source: z.string(),
    title: z.string(),
    content: z.array(textBlock),
    citations,
    cache_control,
  }),
] as const;

const toolResult = z.strictObject({
  type: kind('tool_result'),
  tool_use_id: z.string(),
  content: textOr(z.discriminatedUnion('type', shown)).optional(),
  is_error: z.boolean().optional(),
  cache_control,
});

const message = z
  .strictObject({
    role: z.enum(['user', 'assistant', 'system']),
    content: textOr(z.discriminatedUnion('type', [...shown, ...written, toolResult])),
  })
  .transform((checked): unknown => checked)
  .pipe(z.custom<Message>());

const tool: z.ZodType<ToolDefinition> = z.strictObject({
  type: z.literal('custom', notSupported("Anthropic's own tools in a call to the Messages API")).nullish(),
  name: text(1, 128),
  description: z.string().optional(),
  input_schema: z.looseObject({ type: kind('object') }),
  input_examples: z.array(object).optional(),
  strict: z.boolean().optional(),
  eager_input_streaming: z.boolean().nullish(),
  cache_control,
});

const disable_parallel_tool_use = z.boolean().optional();
const display = z.enum(['summarized', 'omitted']).nullish();

/** The body of `POST /v1/messages/count_tokens`. */
export const countParams = z.strictObject({
  model: text(1, 256).regex(/^[^\s\p{C}]+$/u, 'Must have no spaces'),
  messages: list(message, 1, 100_000),
  system: textOr(textBlock).optional(),
  tools: list(tool, 0, 10_000).optional(),
  tool_choice: z
    .discriminatedUnion('type', [
      z.strictObject({ type: kind('auto'), disable_parallel_tool_use }),
      z.strictObject({ type: kind('any'), disable_parallel_tool_use }),
      z.strictObject({ type: kind('tool'), name: z.string(), disable_parallel_tool_use }),
      z.strictObject({ type: kind('none') }),
    ])
    .optional(),
  thinking: z
    .discriminatedUnion('type', [
      z.strictObject({ type: kind('enabled'), budget_tokens: z.int32().min(1), display }),
      z.strictObject({ type: kind('adaptive'), display }),
      z.strictObject({ type: kind('between_tools') }),
      z.strictObject({ type: kind('disabled') }),
    ])
    .optional(),
  output_config: z
    .strictObject({
      effort: effort.nullish(),
      format: z.strictObject({ type: kind('json_schema'), schema: object }).nullish(),
    })
    .optional(),
  speed: z.enum(['standard', 'fast']).nullish(),
  cache_control,
});

/** The body of `POST /v1/messages`. */
export const messageParams = countParams.extend({
  max_tokens: z.int32().min(1),
  stream: z.boolean().optional(),
  stop_sequences: list(z.string(), 0, 1000).optional(),
  temperature: z.number().min(0).max(1).optional(),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int32().min(0).optional(),
  inference_geo: z.enum(['global', 'us']).nullish(),
  service_tier: z.enum(['auto', 'standard_only']).optional(),
  metadata: z.strictObject({ user_id: text(0, 512).nullish() }).optional(),
});

export type MessageParams = z.output<typeof countParams> & Partial<z.output<typeof messageParams>>;

/** A request, and the model that it is for. */
export interface ModelCall {
  model: ModelConfig;
  request: ModelRequest;
}

/** `betaHeader` is the request's `anthropic-beta`. */
export function toModelCall(params: MessageParams, betaHeader = ''): ModelCall {
  const { model: id, messages, tools, system = [], output_config, speed, inference_geo, ...rest } = params;
  const { stream: _, ...settings } = rest;
  const { effort, format } = output_config ?? {};
  const blocks = (typeof system === 'string' ? [{ text: system, cache_control: undefined }] : system)
    .filter((block) => block.text !== '')
    .map(({ text, cache_control }) => ({ type: 'text' as const, text, cache_control }));
  const controls: Controls = {
    ...settings,
    system: blocks.length > 0 ? blocks : undefined,
    format: format ?? undefined,
    betas: betaHeader.split(/[\s,]+/).filter((beta) => beta !== '' && !IMPLIED_BETAS.test(beta)),
  };
  return {
    model: {
      id,
      effort: effort ? { type: effort } : undefined,
      speed: speed ?? undefined,
      inference_geo: inference_geo ?? undefined,
    },
    request: {
      system: blocks.map((block) => block.text).join('\n\n') || undefined,
      cacheInputs: blocks.at(-1)?.cache_control ?? undefined,
      tools,
      messages,
      controls,
    },
  };
}
