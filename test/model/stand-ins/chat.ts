// Chat Completions, as each server answers it. Written from their documentation, published errors and recorded streams.

import { CHAT_RULES, signedDetail } from './chat-rules.js';
import { googleError, googleOverflow } from './gemini.js';
import { SIGNATURE } from './gemini-rules.js';
import { demand } from './rules.js';
import { countsOf, dataFrame, halves, KEY, sendFrames, sendJson, serve, WINDOW } from './serve.js';

const NAME = 'acme/thinker';
const error = (message, more = {}) => ({ error: { message, ...more } });
const mistralError = (message) => ({
  object: 'error',
  message,
  type: 'invalid_request_error',
  param: null,
  code: null,
});
const xaiError = (message) => ({ code: 'Client specified an invalid argument', error: message });
const tooLong = (tokens) =>
  `This model's maximum context length is ${WINDOW} tokens. However, you requested ${tokens} tokens.`;
const usageOf = ({ input, cached, output, total }) => ({
  prompt_tokens: input,
  completion_tokens: output,
  total_tokens: total,
  prompt_tokens_details: { cached_tokens: cached },
});
const inField = (field) => (thinking) => halves(thinking).map((piece) => ({ [field]: piece }));

const server = (departures) => ({
  name: NAME,
  base: '/v1',
  info: { '/v1/models': { data: [{ id: departures.name ?? NAME }] } },
  errorBody: (message) => error(message),
  thought: () => [],
  usage: usageOf,
  ...departures,
});

/**
 * `thought` gives the deltas of some thinking. A server with `wholeCall` sends each call in one delta, of that shape.
 * One with `lastChunk` puts the usage there unasked, and not in a chunk of its own.
 * `declines` is its answer to media that it cannot take. Only that can tell a client, so it is not among the refusals.
 */
export const CHAT_SERVERS = {
  openai: server({
    overflow: (tokens) => error(tooLong(tokens), { code: 'context_length_exceeded', param: 'messages' }),
  }),
  openrouter: server({
    info: {
      '/v1/models': {
        data: [
          { id: 'other', context_length: null },
          { id: NAME, context_length: WINDOW },
        ],
      },
    },
    thought: (thinking) => {
      const details = (piece) => [{ type: 'reasoning.text', index: 0, ...piece }];
      return [
        ...halves(thinking).map((text) => ({
          reasoning: text,
          reasoning_details: details({ text, signature: '' }),
        })),
        { reasoning_details: details({ signature: signedDetail(thinking).signature }) },
      ];
    },
    overflow: (tokens) =>
      error(
        `This endpoint's maximum context length is ${WINDOW} tokens. However, you requested about ${tokens} tokens.`,
      ),
  }),
  vllm: server({
    info: { '/v1/models': { data: [{ id: NAME, max_model_len: WINDOW }] } },
    thought: inField('reasoning'),
    overflow: (tokens) => ({ object: 'error', message: tooLong(tokens) }),
  }),
  'llama.cpp': server({
    info: { '/props': { default_generation_settings: { n_ctx: WINDOW } } },
    thought: inField('reasoning_content'),
    overflow: (n_prompt_tokens) =>
      error('the request exceeds the available context size, try increasing it', {
        type: 'exceed_context_size_error',
        n_prompt_tokens,
        n_ctx: WINDOW,
      }),
  }),
  // It never refuses a long request, and has no window until a request has loaded the model.
  ollama: server({
    info: { '/api/show': { parameters: 'stop "<end>"' } },
    thought: inField('reasoning'),
    wholeCall: ({ id, function: fn }) => ({ index: 0, id, function: fn }),
    afterCalls: 'stop',
  }),
  deepseek: server({
    name: 'deepseek-v4-pro',
    thought: inField('reasoning_content'),
    usage: (counts) => ({
      ...usageOf(counts),
      completion_tokens_details: { reasoning_tokens: counts.reasoning },
      prompt_cache_hit_tokens: counts.cached,
      prompt_cache_miss_tokens: counts.input - counts.cached,
    }),
    lastChunk: (usage) => ({ usage }),
    overflow: (tokens) =>
      error(tooLong(tokens), { type: 'invalid_request_error', code: 'invalid_request_error' }),
    declines: (kinds) =>
      kinds.length > 0 &&
      `Failed to deserialize the JSON body into the target type: unknown variant \`${kinds[0]}\`, expected \`text\``,
  }),
  mistral: server({
    name: 'mistral-medium-latest',
    info: { '/v1/models': { data: [{ id: 'mistral-medium-latest', max_context_length: WINDOW }] } },
    errorBody: mistralError,
    thought: (thinking) =>
      halves(thinking).map((text) => ({
        content: [{ type: 'thinking', thinking: [{ type: 'text', text }] }],
      })),
    newId: () => crypto.randomUUID().replaceAll('-', '').slice(0, 9),
    wholeCall: ({ type, ...call }) => call,
    lastChunk: (usage) => ({ usage }),
    overflow: (tokens) =>
      mistralError(
        `Prompt contains ${tokens} tokens and 0 draft tokens, too large for model with ${WINDOW} maximum context length`,
      ),
  }),
  xai: server({
    name: 'grok-4.3',
    errorBody: xaiError,
    thought: inField('reasoning_content'),
    wholeCall: (call) => call,
    // Its completion leaves out the reasoning, which is paid for all the same.
    usage: (counts) => ({
      ...usageOf(counts),
      completion_tokens: counts.output - counts.reasoning,
      completion_tokens_details: { reasoning_tokens: counts.reasoning },
    }),
    overflow: (tokens) =>
      xaiError(`This model's maximum prompt length is ${WINDOW} but the request contains ${tokens} tokens.`),
  }),
  groq: server({
    name: 'openai/gpt-oss-120b',
    base: '/openai/v1',
    info: { '/openai/v1/models': { data: [{ id: 'openai/gpt-oss-120b', context_window: WINDOW }] } },
    errorBody: (message) => error(message, { type: 'invalid_request_error' }),
    thought: inField('reasoning'),
    wholeCall: (call) => call,
    lastChunk: (usage) => ({ usage, x_groq: { id: 'req_1', usage } }),
    overflow: () =>
      error('Please reduce the length of the messages or completion.', {
        type: 'invalid_request_error',
        param: 'messages',
        code: 'context_length_exceeded',
      }),
  }),
  gemini: server({
    name: 'gemini-3-pro-preview',
    base: '/v1beta/openai',
    info: { '/v1beta/openai/models': { data: [{ id: 'models/gemini-3-pro-preview' }] } },
    errorBody: (message, status) => [googleError(message, status)],
    wholeCall: ({ index, ...call }) => ({
      ...call,
      ...(index === 0 && { extra_content: { google: { thought_signature: SIGNATURE } } }),
    }),
    afterCalls: 'stop',
    // Only the total has the reasoning in it.
    usage: (counts) => ({ ...usageOf(counts), completion_tokens: counts.output - counts.reasoning }),
    lastChunk: (usage) => ({ usage }),
    declines: (kinds) => kinds.includes('file') && 'Invalid content part type: file',
    overflow: (tokens) => [googleError(googleOverflow(tokens))],
  }),
};

function deltasOf(server, { thinking, text = [], calls = [], stopReason }) {
  const { thought, wholeCall, newId = () => `call_${crypto.randomUUID().slice(0, 8)}` } = server;
  const pieces = calls.map(({ name, input = {}, id = newId() }, index) => {
    const json = halves(JSON.stringify(input));
    if (stopReason === 'max_tokens' && index === calls.length - 1) json.pop();
    const call = (given) => ({ index, id, type: 'function', function: { name, arguments: given } });
    if (wholeCall) return [wholeCall(call(json.join('')))];
    return [call(''), ...json.map((piece) => ({ index, function: { arguments: piece } }))];
  });
  // The pieces of parallel calls take turns.
  const interleaved = [0, 1, 2].flatMap((round) => pieces.flatMap((call) => call[round] ?? []));
  return [
    { role: 'assistant', content: '' },
    ...(thinking ? thought(thinking) : []),
    ...[text].flat().map((content) => ({ content })),
    ...interleaved.map((call) => ({ tool_calls: [call] })),
  ];
}

function chunksOf(server, request, step, tokens) {
  const head = { id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1, model: request.model };
  const choice = (delta, finish_reason = null) => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason }],
  });
  if (step.throttled) return [choice({}), { ...choice({}, 'error'), ...error('Slow down', { code: 429 }) }];
  const usual = step.calls?.length ? (server.afterCalls ?? 'tool_calls') : 'stop';
  const last = choice({}, { max_tokens: 'length', refusal: 'content_filter' }[step.stopReason] ?? usual);
  const usage = server.usage(countsOf(step, tokens));
  const apart = !server.lastChunk && request.stream_options?.include_usage;
  return [
    ...deltasOf(server, step).map((delta) => choice(delta)),
    { ...last, ...server.lastChunk?.(usage) },
    ...(apart ? [{ ...head, choices: [], usage }] : []),
  ];
}

/** Only a first request can tell a client this, so it is not among the refusals. */
function needsResponses({ model, tools, reasoning_effort }) {
  return (
    /^gpt-6/.test(model) &&
    tools &&
    reasoning_effort !== 'none' &&
    `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. ` +
      "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
  );
}

export function completeChat(type: keyof typeof CHAT_SERVERS, standIn, body: string, response) {
  const server = CHAT_SERVERS[type];
  const request = JSON.parse(body);
  demand(request.model === standIn.name && request.stream, 'Not a stream from this model', 404);
  CHAT_RULES[type](request);
  const media = request.messages
    .flatMap(({ content }) => content ?? [])
    .filter(({ type = 'text' }) => type !== 'text');
  const declined = needsResponses(request) || server.declines?.(media.map(({ type }) => type));
  if (declined) return sendJson(response, 400, server.errorBody(declined));
  const tokens = Math.ceil(body.length / 4);
  const wanted = tokens + (request.max_tokens ?? request.max_completion_tokens ?? 0);
  if (wanted > standIn.window && server.overflow) return sendJson(response, 400, server.overflow(wanted));

  const step = standIn.play(request);
  const { status, message, headers } = step.error ?? {};
  if (status) return sendJson(response, status, server.errorBody(message, status), headers);
  const frames = chunksOf(server, request, step, tokens).map(dataFrame);
  return sendFrames(
    response,
    'text/event-stream',
    [': processing\n\n', ...frames, 'data: [DONE]\n\n'],
    step,
    server.lastChunk ? 2 : 3,
  );
}

export async function chat(type: keyof typeof CHAT_SERVERS) {
  const { name, base, info, errorBody } = CHAT_SERVERS[type];
  const standIn = await serve((standIn, { method, url, headers, body }, response) => {
    demand(headers.authorization === `Bearer ${KEY}`, 'Incorrect API key provided', 401);
    const [path] = url.split('?');
    if (info[path]) return standIn.silent ? undefined : sendJson(response, 200, info[path]);
    if (type === 'ollama' && path === '/api/ps') {
      const models =
        standIn.requests.length > 0 ? [{ name: `${NAME}:latest`, context_length: standIn.window }] : [];
      return sendJson(response, 200, { models });
    }
    demand(`${method} ${url}` === `POST ${base}/chat/completions`, `Not found: ${url}`, 404);
    return completeChat(type, standIn, body, response);
  }, errorBody);
  return Object.assign(standIn, {
    name,
    /** Leaves requests for model information unanswered. */
    silent: false,
    provider: { type, base_url: `${standIn.url}${base}`, api_key_env: 'KEY' },
  });
}
