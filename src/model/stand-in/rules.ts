// What the Messages API refuses. Written from its documentation, and on purpose without the code
// that builds Cuttle's requests, so that a mistake there is caught here.

import { mediaFaults } from './media-rules.js';
import {
  blocksOf,
  countTokens,
  isThinking,
  type MessagesRequest,
  type NestedBlock,
  signers,
} from './request.js';

export interface RequestLimits {
  contextWindow: number;
}

type Faults = Generator<string>;

const FIELDS = new Set(
  `model messages max_tokens stream system tools tool_choice thinking output_config speed inference_geo
   cache_control metadata service_tier stop_sequences temperature top_k top_p`.split(/\s+/),
);
const MAX_CACHE_MARKS = 4;

/** Why the API would answer this request with a 400, if it would. */
export function findFault(request: MessagesRequest, limits: RequestLimits): string | undefined {
  for (const rule of [
    shape,
    options,
    tools,
    searchTool,
    unicode,
    turns,
    pairing,
    text,
    thinking,
    mediaFaults,
    cacheMarks,
  ]) {
    for (const fault of rule(request)) return fault;
  }
  const tokens = countTokens([request.system, request.tools, request.messages]);
  const { contextWindow } = limits;
  return tokens > contextWindow
    ? `prompt is too long: ${tokens} tokens > ${contextWindow} maximum`
    : undefined;
}

function* shape(request: MessagesRequest): Faults {
  for (const field of Object.keys(request))
    if (!FIELDS.has(field)) yield `${field}: Extra inputs are not permitted`;
  if (typeof request.model !== 'string') yield 'model: Field required';
  if (!Number.isInteger(request.max_tokens)) yield 'max_tokens: Field required';
  if (!Array.isArray(request.messages) || request.messages.length === 0) {
    yield 'messages: at least one message is required';
  }
}

function* options({ model, thinking, output_config, speed, max_tokens, messages }: MessagesRequest): Faults {
  const is = (pattern: RegExp): boolean => pattern.test(model);
  const effort = output_config?.effort;
  if (thinking?.type === 'adaptive' && is(/-4-5/)) yield 'adaptive thinking is not supported on this model';
  if (thinking?.type === 'enabled') {
    if (is(/claude-[a-z]+-(5|4-[78])/)) yield '"thinking.type.enabled" is not supported for this model';
    if (thinking.budget_tokens < 1024 || thinking.budget_tokens >= max_tokens) {
      yield 'thinking.budget_tokens: must be at least 1024, and less than max_tokens';
    }
  }
  if (effort && is(/(haiku|sonnet)-4-5/)) yield 'This model does not support the effort parameter.';
  if ((effort === 'max' && is(/-4-5/)) || (effort === 'xhigh' && is(/-4-[56]/))) {
    yield `This model does not support effort level '${effort}'.`;
  }
  if (speed === 'fast' && is(/sonnet|haiku|-4-[567]/)) yield 'This model does not support fast mode.';
  if (max_tokens > (is(/-4-5/) ? 64_000 : 128_000))
    yield `max_tokens: ${max_tokens} is more than this model allows`;
  if (is(/-4-[567]|sonnet-5$/) && messages.some(({ role }) => role === 'system')) {
    yield "role 'system' is not supported on this model";
  }
}

function* tools(request: MessagesRequest): Faults {
  const names = new Set<string>();
  for (const [index, tool] of (request.tools ?? []).entries()) {
    if (!('input_schema' in tool)) continue;
    const at = `tools.${index}.custom`;
    if (!/^[\w-]{1,128}$/.test(tool.name))
      yield `${at}.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`;
    if (names.has(tool.name)) yield 'tools: Tool names must be unique.';
    names.add(tool.name);
    if (tool.input_schema.type !== 'object') yield `${at}.input_schema.type: Input should be 'object'`;
    if (['oneOf', 'allOf', 'anyOf'].some((keyword) => keyword in tool.input_schema)) {
      yield `${at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`;
    }
    if (Object.keys(tool.input_schema.properties ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key))) {
      yield `${at}.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`;
    }
  }
}

function* searchTool(request: MessagesRequest): Faults {
  for (const tool of request.tools ?? []) {
    if (tool.type !== 'web_search_20250305') continue;
    const { allowed_domains, blocked_domains } = tool;
    if (allowed_domains && blocked_domains)
      yield 'web_search: use allowed_domains or blocked_domains, not both';
    if ((allowed_domains ?? blocked_domains)?.some((domain) => domain.includes('://')))
      yield 'web_search: a domain must not include a scheme';
  }
}

function* unicode(request: MessagesRequest): Faults {
  // JSON.stringify escapes a surrogate only when it stands alone.
  if (/(?<!\\)(?:\\\\)*\\ud[89a-f]/.test(JSON.stringify(request))) {
    yield 'The request body is not valid JSON: no low surrogate in string';
  }
}

function* turns({ messages }: MessagesRequest): Faults {
  for (const [index, { role, content }] of messages.entries()) {
    if (content.length === 0) yield `messages.${index}: all messages must have non-empty content`;
    const [before, after] = [messages[index - 1]?.role, messages[index + 1]?.role];
    if (role === 'system' && (before !== 'user' || (after ?? 'assistant') !== 'assistant')) {
      yield `messages.${index}: a system message must follow a user turn, and be last or precede an assistant turn`;
    }
  }
  if (messages.at(-1)?.role === 'assistant') yield 'This model does not support assistant message prefill.';
}

function* pairing({ messages }: MessagesRequest): Faults {
  const seen = new Set<string>();
  let open: string[] = [];
  for (const [index, { content }] of messages.entries()) {
    const blocks = blocksOf(content);
    const answered = blocks.flatMap((block) => (block.type === 'tool_result' ? block.tool_use_id : []));
    const missing = open.filter((id) => !answered.includes(id));
    if (missing.length > 0 || blocks.slice(0, answered.length).some(({ type }) => type !== 'tool_result')) {
      yield `messages.${index}: tool_use ids were found without tool_result blocks immediately after: ${missing}`;
    }
    if (answered.length > open.length)
      yield `messages.${index}: unexpected tool_use_id found in tool_result blocks`;

    const uses = blocks.filter((block) => block.type === 'tool_use');
    for (const { id, input } of uses) {
      if (seen.has(id) || !/^[\w-]+$/.test(id))
        yield `messages.${index}: tool_use ids must be unique and valid`;
      if (typeof input !== 'object' || input === null || Array.isArray(input)) {
        yield `messages.${index}: tool_use.input: Input should be a valid dictionary`;
      }
      seen.add(id);
    }
    open = uses.map(({ id }) => id);
  }
}

function* text({ system, messages }: MessagesRequest): Faults {
  yield* textIn(blocksOf(system), 'system');
  for (const [index, { content }] of messages.entries())
    yield* textIn(blocksOf(content), `messages.${index}`);
}

function* textIn(blocks: readonly NestedBlock[], at: string): Faults {
  for (const block of blocks) {
    if (block.type === 'text' && block.text.trim() === '') {
      yield `${at}: text content blocks must contain non-whitespace text`;
    }
    if (block.type === 'document' && block.source.type === 'text' && block.source.data.trim() === '') {
      yield `${at}: document text must not be empty`;
    }
    if (block.type === 'search_result') {
      if (block.content.length === 0) yield `${at}: a search result must have content`;
      yield* textIn(block.content, at);
    }
    if (block.type !== 'tool_result') continue;
    const content = typeof block.content === 'string' ? blocksOf(block.content) : (block.content ?? []);
    if (block.is_error && content.length === 0) yield `${at}: content cannot be empty if is_error is true`;
    if (block.is_error && content.some(({ type }) => type !== 'text')) {
      yield `${at}: all content must be type text if is_error is true`;
    }
    yield* textIn(content, at);
  }
}

function* thinking(request: MessagesRequest): Faults {
  if (!request.messages.some(({ content }) => blocksOf(content).some(isThinking))) return;
  const sign = signers(request);
  for (const [index, { content }] of request.messages.entries()) {
    const blocks = blocksOf(content);
    for (const [place, block] of blocks.entries()) {
      if (!isThinking(block)) continue;
      const [text, signature] =
        block.type === 'thinking' ? [block.thinking, block.signature] : ['', block.data];
      const at = `messages.${index}.content.${place}`;
      if (signature !== sign[index]?.(text)) yield `${at}: Invalid \`signature\` in \`thinking\` block`;
      if (place === blocks.length - 1)
        yield `${at}: The final block in an assistant message cannot be \`thinking\`.`;
    }
  }
}

function* cacheMarks({ system, tools, messages, cache_control }: MessagesRequest): Faults {
  const blocks = [
    ...blocksOf(system),
    ...(tools ?? []),
    ...messages.flatMap(({ content }) => blocksOf(content)),
  ];
  const marks = [{ cache_control }, ...blocks].filter(
    (block) => 'cache_control' in block && block.cache_control,
  );
  if (marks.length > MAX_CACHE_MARKS) {
    yield `A maximum of ${MAX_CACHE_MARKS} blocks with cache_control may be provided. Found ${marks.length}.`;
  }
}
