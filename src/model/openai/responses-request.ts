// From a client's request to the Responses API to one of ours. The model and its settings are the agent's, and are passed over.

import * as z from 'zod';
import { textContent } from '../../wire/content.js';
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
  type ClientTool,
  type ClientTools,
  modelName,
  toDefinitions,
  toToolUse,
} from './tools.js';

const named = { name: z.string(), namespace: optionalText };
const stateless = refused('Nothing is kept between requests. Send the whole conversation in input.');

const parts = partsOf(
  z.discriminatedUnion(
    'type',
    [
      z
        .object({ type: z.enum(['input_text', 'output_text']), text: z.string() })
        .transform(({ text }) => textPart(text)),
      z.object({ type: kind('refusal'), refusal: z.string() }).transform(({ refusal }) => textPart(refusal)),
      z
        .object({ type: kind('input_image'), file_id: noFileId, image_url: imageUrl })
        .transform(({ image_url }) => imagePart(image_url)),
      z
        .object({
          type: kind('input_file'),
          file_id: noFileId,
          file_data: optionalText,
          file_url: optionalText,
          filename: optionalText,
        })
        .transform(({ file_data, file_url, filename }) => filePart(file_data ?? file_url ?? '', filename)),
    ],
    ONLY_PARTS,
  ),
);

const described = { name: z.string(), description: optionalText };
const ownTools = [
  z.object({ type: kind('function'), ...described, parameters: jsonSchema.nullish() }),
  z.object({
    type: kind('custom'),
    ...described,
    format: z
      .discriminatedUnion('type', [
        z.object({ type: kind('text') }),
        grammar.extend({ type: kind('grammar') }),
      ])
      .nullish(),
  }),
] as const;

const tool = z.discriminatedUnion(
  'type',
  [
    ...ownTools,
    z.object({
      type: kind('namespace'),
      ...described,
      tools: z.array(z.discriminatedUnion('type', ownTools, ONLY_OWN_TOOLS)),
    }),
  ],
  ONLY_OWN_TOOLS,
);

const item = z.discriminatedUnion(
  'type',
  [
    z.object({
      type: kind('message').optional(),
      role: z.enum(['system', 'developer', 'user', 'assistant']),
      content: parts,
    }),
    z.object({ type: kind('reasoning'), encrypted_content: optionalText }),
    z.object({ type: kind('function_call'), call_id: z.string(), ...named, arguments: z.string() }),
    z.object({ type: kind('custom_tool_call'), call_id: z.string(), ...named, input: z.string() }),
    z.object({
      type: z.enum(['function_call_output', 'custom_tool_call_output']),
      call_id: optionalText,
      output: parts,
    }),
    z.object({ type: kind('additional_tools'), tools: z.array(tool) }),
    z.object({ type: kind('configuration_update') }),
  ],
  only('Send whole messages, reasoning, and the calls and outputs of function and custom tools.'),
);

const namedChoice = z
  .discriminatedUnion(
    'type',
    [z.object({ type: z.enum(['function', 'custom']), ...named })],
    only('Name one function or custom tool.'),
  )
  .transform((chosen): Demands['tool_choice'] => ({ type: 'tool', name: modelName(chosen) }));

const format = z.discriminatedUnion(
  'type',
  [z.object({ type: kind('text') }), z.object({ type: kind('json_schema'), schema: jsonSchema })],
  ONLY_SCHEMAS,
);

const params = z.object({
  previous_response_id: stateless,
  conversation: stateless,
  prompt: refused('No prompts are stored here. Send its text in instructions.'),
  background: refused('Wait for the response.'),
  context_management: refused('The harness must shorten its own conversation.'),
  top_logprobs: refused('Leave it out.'),
  instructions: optionalText,
  input: z.union([z.string(), z.array(item)]),
  tools: z.array(tool).nullish(),
  tool_choice: z.union([z.string().pipe(choiceMode), namedChoice]).nullish(),
  text: z.object({ format: format.nullish() }).nullish(),
  stream: z.boolean().nullish(),
});

type Item = z.output<typeof item>;
type Tool = z.output<typeof tool>;

export function readResponsesRequest(body: unknown): {
  request: ModelRequest;
  tools: ClientTools;
  stream: boolean;
} {
  const { instructions, input, tools: listed, tool_choice, text, stream } = parse(params, body);
  const items: Item[] = typeof input === 'string' ? [{ role: 'user', content: textContent(input) }] : input;
  const offered = [
    ...(listed ?? []),
    ...items.flatMap((each) => (each.type === 'additional_tools' ? each.tools : [])),
  ];
  const tools = byModelName(offered.flatMap(toClientTools));
  const opening: Entry = {
    type: 'system',
    parts: [instructions ?? '', ...offered.flatMap(namespaceNote)].map(textPart),
  };
  const request = { ...toConversation([opening, ...items.flatMap(toEntries)]), tools: toDefinitions(tools) };
  const demands = {
    tool_choice: tool_choice ?? undefined,
    format: text?.format?.type === 'json_schema' ? text.format : undefined,
  };
  return { request: withDemands(request, demands), tools, stream: stream ?? false };
}

function toClientTools(given: Tool): ClientTool[] {
  if (given.type === 'function') return [given];
  if (given.type === 'custom')
    return [{ ...given, grammar: given.format?.type === 'grammar' ? given.format : undefined }];
  return given.tools.flatMap(toClientTools).map((member) => ({ ...member, namespace: given.name }));
}

function namespaceNote(given: Tool): string[] {
  if (given.type !== 'namespace' || !given.description?.trim()) return [];
  return [`About the tools ${toClientTools(given).map(modelName).join(', ')}: ${given.description}`];
}

function toEntries(given: Item): Entry[] {
  switch (given.type) {
    case undefined:
    case 'message':
      return [{ type: given.role === 'developer' ? 'system' : given.role, parts: given.content }];
    case 'reasoning':
      return unpackThinking(given.encrypted_content);
    case 'function_call':
      return [toToolUse({ ...given, type: 'function', id: given.call_id, text: given.arguments })];
    case 'custom_tool_call':
      return [toToolUse({ ...given, type: 'custom', id: given.call_id, text: given.input })];
    case 'function_call_output':
    case 'custom_tool_call_output':
      return [{ type: 'result', id: given.call_id ?? '', parts: given.output }];
    case 'additional_tools':
    case 'configuration_update':
      return [];
  }
}
