// What each server that speaks Chat Completions refuses, from its documentation and published errors.

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { checkSignatures, geminiName } from './gemini-rules.js';
import { checkOpenAiFunction, checkUnicode, demand, functionName, imageUrl, only, pdfUrl } from './rules.js';

const part = (kind, value, others = '') => only({ type: z.literal(kind), [kind]: value }, others);
const text = part('text', z.string());
const image = part('image_url', only({ url: imageUrl }, 'detail'));
const file = part('file', only({ filename: z.string(), file_data: pdfUrl }));
const content = (...parts) => z.union([z.string(), z.array(z.union(parts)).min(1)]);
const efforts = (list) => z.enum(list.split(' ')).optional();
const limit = z.int().positive().optional();

const ANYWHERE = 'temperature top_p n stop presence_penalty frequency_penalty response_format tool_choice';

/** The shape of a request, given where a server departs from the usual one. */
function shape({
  fields = {},
  others = '',
  plain = content(text),
  user = content(text, image),
  assistant = {},
  call = {},
  name = functionName,
  id = z.string().min(1),
  systemRoles = ['system'],
  maxTools = 128,
  minCalls = 1,
}) {
  const type = z.literal('function');
  const made = only(
    { id, type: type.optional(), function: only({ name, arguments: z.string() }), ...call },
    'index',
  );
  const offered = only({ name, parameters: z.looseObject({}).optional() }, 'description strict');
  const message = z.discriminatedUnion('role', [
    only({ role: z.literal(systemRoles), content: plain }),
    only({ role: z.literal('user'), content: user }),
    only({ role: z.literal('tool'), tool_call_id: id, content: plain }, 'name'),
    only({
      role: z.literal('assistant'),
      content: plain.nullish(),
      tool_calls: z.array(made).min(minCalls).optional(),
      ...assistant,
    }),
  ]);
  const usual = {
    model: z.string(),
    messages: z.array(message).min(1),
    stream: z.boolean().optional(),
    stream_options: only({ include_usage: z.boolean() }).optional(),
    max_tokens: limit,
    reasoning_effort: efforts('none minimal low medium high xhigh max'),
    tools: z
      .array(only({ type: type.optional(), function: offered }, 'cache_control'))
      .min(1)
      .max(maxTools)
      .optional(),
  };
  return only({ ...usual, ...fields }, `${ANYWHERE} parallel_tool_calls ${others}`);
}

function checkCalls({ messages }) {
  let open = [];
  for (const { role, content, tool_calls, tool_call_id } of [...messages, { role: 'end' }]) {
    if (role === 'tool') {
      demand(open.includes(tool_call_id), "A message with role 'tool' must answer a preceding 'tool_calls'.");
      open = open.filter((id) => id !== tool_call_id);
      continue;
    }
    demand(open.length === 0, `These tool_call_ids did not have response messages: ${open}`);
    open = tool_calls?.map(({ id }) => id) ?? [];
    demand(new Set(open).size === open.length, 'Duplicate tool call id');
    const empty = role === 'assistant' && !tool_calls && (content ?? null) === null;
    demand(!empty, "Invalid value for 'content': expected a string, got null.");
    for (const call of tool_calls ?? [])
      demand(call.function.arguments.startsWith('{'), 'The arguments of a call must be a JSON object.');
  }
}

function rules(departures, ...checks) {
  const schema = shape(departures);
  return (request) => {
    schema.parse(request);
    for (const check of [checkCalls, ...checks]) check(request);
  };
}

/** Many open models' templates raise this. */
function checkSystemFirst({ messages }) {
  demand(
    messages.findLastIndex(({ role }) => role === 'system') <= 0,
    'System message must be at the beginning.',
  );
}

function checkOpenAi({ model, tools, reasoning_effort, max_tokens }) {
  for (const tool of tools ?? []) checkOpenAiFunction(tool.function);
  const reasons = !/^(gpt-[34]|chatgpt)/.test(model);
  demand(
    !reasons || !max_tokens,
    "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
  );
  demand(reasons || !reasoning_effort, 'Unrecognized request argument supplied: reasoning_effort');
}

export const signedDetail = (text) => ({
  type: 'reasoning.text',
  index: 0,
  text,
  signature: `signed ${text}`,
});

function checkDetails({ messages }) {
  for (const { format, id, ...detail } of messages.flatMap((message) => message.reasoning_details ?? []))
    demand(isDeepStrictEqual(detail, signedDetail(detail.text)), 'Invalid signature in reasoning_details');
}

function checkDeepSeek({ messages, tools, thinking }) {
  if (!tools || thinking?.type === 'disabled') return;
  demand(
    messages.every(
      ({ role, reasoning_content }) => role !== 'assistant' || typeof reasoning_content === 'string',
    ),
    'The `reasoning_content` in the thinking mode must be passed back to the API.',
  );
}

const MISTRAL_ORDER = {
  system: ['system', 'user', 'assistant'],
  user: ['system', 'user', 'assistant'],
  assistant: ['user', 'assistant', 'tool'],
  tool: ['assistant', 'tool'],
};

function checkMistral({ messages }) {
  for (const [index, { role, content, tool_calls, prefix }] of messages.entries()) {
    const before = messages[index - 1]?.role ?? 'system';
    demand(MISTRAL_ORDER[before].includes(role), `Unexpected role '${role}' after role '${before}'`);
    const filled = role !== 'assistant' || content?.length || tool_calls?.length;
    demand(filled, 'Assistant message must have either content or tool_calls, but not none.');
    if (index < messages.length - 1)
      demand(!prefix, 'Assistant message with prefix True must be last message');
    else demand(['user', 'tool'].includes(role) || prefix, `Expected last role User or Tool but got ${role}`);
  }
}

function checkXai({ messages }) {
  for (const { role, content, tool_calls } of messages)
    demand(
      role === 'tool' || content?.length || tool_calls,
      'Each message must have at least one content element.',
    );
}

function checkGemini({ model, messages }) {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user') + 1);
  const signaturesIn = (some) =>
    some.flatMap(({ tool_calls }) =>
      tool_calls ? [tool_calls.map((call) => call.extra_content?.google?.thought_signature)] : [],
    );
  checkSignatures(model, signaturesIn(messages), signaturesIn(turn));
}

const thought = z.string().nullish();
const local = rules({ assistant: { reasoning: thought, reasoning_content: thought } }, checkSystemFirst);
const marked = part('text', z.string(), 'cache_control');
const mistralThinking = part('thinking', z.array(text), 'closed');

export const CHAT_RULES = {
  openai: rules(
    {
      fields: { max_completion_tokens: limit },
      others: 'store user seed metadata service_tier prompt_cache_key verbosity',
      user: content(text, image, file),
      // It passes over fields of a message that it does not know.
      assistant: { reasoning: thought, reasoning_content: thought },
      id: z.string().min(1).max(40),
      systemRoles: ['system', 'developer'],
    },
    checkOpenAi,
  ),
  openrouter: rules(
    {
      others: 'max_completion_tokens reasoning usage provider models transforms',
      plain: content(marked),
      user: content(
        marked,
        ...[image, file].map((media) => media.extend({ cache_control: z.any().optional() })),
      ),
      assistant: {
        reasoning: thought,
        reasoning_content: thought,
        reasoning_details: z.array(z.any()).optional(),
      },
      // It hands the ids on, to OpenAI among others.
      id: z.string().min(1).max(40),
    },
    checkDetails,
  ),
  vllm: local,
  'llama.cpp': local,
  ollama: local,
  deepseek: rules(
    {
      others: 'thinking max_completion_tokens',
      user: content(text, image, file),
      assistant: { reasoning_content: thought, reasoning: thought },
    },
    checkUnicode,
    checkDeepSeek,
  ),
  mistral: rules(
    {
      minCalls: 0,
      others: 'random_seed safe_prompt prompt_mode prompt_cache_key',
      user: content(
        text,
        part('image_url', z.union([imageUrl, only({ url: imageUrl }, 'detail')])),
        part('document_url', z.string(), 'document_name'),
      ),
      assistant: {
        content: z.union([z.string(), z.array(z.union([text, mistralThinking]))]).nullish(),
        prefix: z.boolean().optional(),
      },
      id: z.string().regex(/^[a-zA-Z0-9]{9}$/, 'Tool call id must be a-z, A-Z, 0-9, with a length of 9.'),
    },
    checkMistral,
  ),
  xai: rules(
    { others: 'max_completion_tokens seed user', assistant: { reasoning_content: thought }, maxTools: 200 },
    checkUnicode,
    checkXai,
  ),
  groq: rules({
    fields: { reasoning_effort: efforts('none default low medium high') },
    others: 'max_completion_tokens reasoning_format include_reasoning service_tier seed user',
    plain: z.string(),
    assistant: { reasoning: thought },
  }),
  gemini: rules(
    {
      fields: { reasoning_effort: efforts('none minimal low medium high') },
      others: 'max_completion_tokens extra_body',
      user: content(text, image, file),
      call: { extra_content: z.any().optional() },
      name: geminiName,
    },
    checkGemini,
  ),
};
