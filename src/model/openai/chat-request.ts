// From a client's request to Chat Completions to one of ours. The model and its settings are the agent's, and are passed over.

import * as z from 'zod';
import { parse } from '../../wire/parse.js';
import { type Demands, withDemands } from '../cross-provider.js';
import type { ModelRequest } from '../model.js';
import { type Entry, toConversation } from './conversation.js';
import {
  choiceMode,
  filePart,
  grammar,
  imagePart,
  imageUrl,
  jsonSchema,
  kind,
  noFileId,
  ONLY_OWN_TOOLS,
  ONLY_PARTS,
  ONLY_SCHEMAS,
  only,
  optionalText,
  partsOf,
  refused,
  textPart,
} from './fields.js';
import { unpackThinking } from './reasoning.js';
import {
  byModelName,
  type ClientCall,
  type ClientTool,
  type ClientTools,
  modelName,
  toDefinitions,
  toToolUse,
} from './tools.js';

const named = z.object({ name: z.string() });
const described = named.extend({ description: optionalText });
const olderForm = refused('Use tools, tool_choice and tool_calls.');

const parts = partsOf(
  z.discriminatedUnion(
    'type',
    [
      z.object({ type: kind('text'), text: z.string() }).transform(({ text }) => textPart(text)),
      z.object({ type: kind('refusal'), refusal: z.string() }).transform(({ refusal }) => textPart(refusal)),
      z
        .object({ type: kind('image_url'), image_url: z.object({ url: imageUrl }) })
        .transform(({ image_url }) => imagePart(image_url.url)),
      z
        .object({
          type: kind('file'),
          file: z.object({ file_id: noFileId, file_data: z.string(), filename: optionalText }),
        })
        .transform(({ file }) => filePart(file.file_data, file.filename)),
    ],
    ONLY_PARTS,
  ),
);

const tool = z.discriminatedUnion(
  'type',
  [
    z
      .object({ type: kind('function'), function: described.extend({ parameters: jsonSchema.nullish() }) })
      .transform(({ type, function: fields }): ClientTool => ({ type, ...fields })),
    z
      .object({
        type: kind('custom'),
        custom: described.extend({ format: z.object({ grammar: grammar.optional() }).nullish() }),
      })
      .transform(({ type, custom: { format, ...fields } }): ClientTool => ({ type, ...fields, ...format })),
  ],
  ONLY_OWN_TOOLS,
);

const call = z.discriminatedUnion('type', [
  z
    .object({ type: kind('function'), id: z.string(), function: named.extend({ arguments: z.string() }) })
    .transform(({ type, id, function: { name, arguments: text } }): ClientCall => ({ type, id, name, text })),
  z
    .object({ type: kind('custom'), id: z.string(), custom: named.extend({ input: z.string() }) })
    .transform(({ type, id, custom: { name, input: text } }): ClientCall => ({ type, id, name, text })),
]);

const reply = z.object({
  role: kind('assistant'),
  content: parts.nullish(),
  refusal: optionalText,
  tool_calls: z.array(call).nullish(),
  reasoning_details: z.array(z.object({ data: optionalText, id: optionalText })).nullish(),
  function_call: olderForm,
});

const message = z.discriminatedUnion('role', [
  z.object({ role: z.enum(['system', 'developer', 'user']), content: parts }),
  z.object({ role: kind('tool'), tool_call_id: z.string(), content: parts }),
  reply,
]);

const namedChoice = z
  .discriminatedUnion(
    'type',
    [
      z.object({ type: kind('function'), function: named }),
      z.object({ type: kind('custom'), custom: named }),
    ],
    only('Name one function or custom tool.'),
  )
  .transform((chosen): Demands['tool_choice'] => ({
    type: 'tool',
    name: modelName(chosen.type === 'custom' ? chosen.custom : chosen.function),
  }));

const format = z.discriminatedUnion(
  'type',
  [
    z.object({ type: kind('text') }),
    z.object({ type: kind('json_schema'), json_schema: z.object({ schema: jsonSchema }) }),
  ],
  ONLY_SCHEMAS,
);

const params = z.object({
  n: z.literal(1, 'Not supported above 1. Make a request for each choice.').nullish(),
  functions: olderForm,
  function_call: olderForm,
  audio: refused('Ask for text.'),
  logprobs: refused('Leave it out.'),
  web_search_options: refused('Give the model a function that searches.'),
  messages: z.array(message),
  tools: z.array(tool).nullish(),
  tool_choice: z.union([z.string().pipe(choiceMode), namedChoice]).nullish(),
  response_format: format.nullish(),
  stop: z.union([z.string(), z.array(z.string())]).nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
});

interface ChatRequest {
  request: ModelRequest;
  tools: ClientTools;
  stream: boolean;
  wantsUsage: boolean;
}

export function readChatRequest(body: unknown): ChatRequest {
  const {
    messages,
    tools: listed,
    tool_choice,
    response_format,
    stop,
    stream,
    stream_options,
  } = parse(params, body);
  const tools = byModelName(listed ?? []);
  const request = { ...toConversation(messages.flatMap(toEntries)), tools: toDefinitions(tools) };
  const demands: Demands = {
    tool_choice: tool_choice ?? undefined,
    format:
      response_format?.type === 'json_schema'
        ? { type: 'json_schema', ...response_format.json_schema }
        : undefined,
    stop_sequences: [stop || []].flat(),
  };
  return {
    request: withDemands(request, demands),
    tools,
    stream: stream ?? false,
    wantsUsage: stream_options?.include_usage ?? false,
  };
}

function toEntries(given: z.output<typeof message>): Entry[] {
  if (given.role === 'assistant') return replyEntries(given);
  if (given.role === 'tool') return [{ type: 'result', id: given.tool_call_id, parts: given.content }];
  return [{ type: given.role === 'user' ? 'user' : 'system', parts: given.content }];
}

function replyEntries({ content, refusal, tool_calls, reasoning_details }: z.output<typeof reply>): Entry[] {
  const byCall = new Map<string | null, Entry[]>();
  for (const { id = null, data } of reasoning_details ?? []) {
    const entries = byCall.get(id) ?? [];
    entries.push(...unpackThinking(data));
    byCall.set(id, entries);
  }
  const thinkingBefore = (callId: string | null): Entry[] => {
    const entries = byCall.get(callId) ?? [];
    // Calls that share an id would each repeat it.
    byCall.delete(callId);
    return entries;
  };
  return [
    ...thinkingBefore(null),
    { type: 'assistant', parts: [...(content ?? []), textPart(refusal ?? '')] },
    ...(tool_calls ?? []).flatMap((made) => [...thinkingBefore(made.id), toToolUse(made)]),
  ];
}
