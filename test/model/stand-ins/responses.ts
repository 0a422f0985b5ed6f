// The Responses API, as OpenAI, Azure and xAI speak it.

import { CHAT_SERVERS, completeChat } from './chat.js';
import { AFTER, checkResponses, encrypted } from './responses-rules.js';
import { demand } from './rules.js';
import { countsOf, dataFrame, halves, KEY, sendFrames, sendJson, serve } from './serve.js';

const API_VERSION = 'api-version=2025-04-01-preview';

const VENDORS = {
  openai: { name: 'gpt-6-sol', base: '/v1', query: '' },
  // A deployment has whatever name its owner chose.
  azure: { name: 'our-deployment', base: '/openai', query: `?${API_VERSION}` },
  xai: { name: 'grok-4.3', base: '/v1', query: '' },
};

const newId = (kind) => `${kind}_${crypto.randomUUID().slice(0, 8)}`;

/** Each of these is the finished item, how it begins, and the events between. */
function reasoningItem(vendor, request, thinking) {
  const id = newId('rs');
  const at = { item_id: id, summary_index: 0 };
  const part = { type: 'summary_text', text: thinking };
  const shown = vendor === 'xai' || request.reasoning?.summary;
  const sealed = request.include?.includes('reasoning.encrypted_content');
  const events = [
    { type: 'response.reasoning_summary_part.added', ...at, part: { ...part, text: '' } },
    ...halves(thinking).map((delta) => ({ type: 'response.reasoning_summary_text.delta', ...at, delta })),
    { type: 'response.reasoning_summary_text.done', ...at, text: thinking },
    { type: 'response.reasoning_summary_part.done', ...at, part },
  ];
  return {
    item: {
      type: 'reasoning',
      ...(vendor === 'xai' && { status: 'completed' }),
      id,
      summary: shown ? [part] : [],
      ...(sealed && { encrypted_content: encrypted(vendor, id) }),
    },
    start: { summary: [], encrypted_content: undefined },
    events: shown ? events : [],
  };
}

function messageItem(id, pieces) {
  const at = { item_id: id, content_index: 0 };
  const part = { type: 'output_text', text: pieces.join(''), annotations: [] };
  return {
    item: { type: 'message', id, role: 'assistant', status: 'completed', content: [part] },
    start: { status: 'in_progress', content: [] },
    events: [
      { type: 'response.content_part.added', ...at, part: { ...part, text: '' } },
      ...pieces.map((delta) => ({ type: 'response.output_text.delta', ...at, delta })),
      { type: 'response.output_text.done', ...at, text: part.text },
      { type: 'response.content_part.done', ...at, part },
    ],
  };
}

function callItem(id, { name, input = {}, id: call_id }, cut) {
  const pieces = halves(JSON.stringify(input)).slice(0, cut ? 1 : 2);
  const json = pieces.join('');
  const status = cut ? 'incomplete' : 'completed';
  return {
    item: { type: 'function_call', id, call_id: call_id ?? newId('call'), name, arguments: json, status },
    start: { status: 'in_progress', arguments: '' },
    events: [
      ...pieces.map((delta) => ({ type: 'response.function_call_arguments.delta', item_id: id, delta })),
      { type: 'response.function_call_arguments.done', item_id: id, arguments: json },
    ],
  };
}

function responseTo({ model }, fields) {
  return {
    id: 'resp_1',
    object: 'response',
    created_at: 1,
    model,
    status: 'in_progress',
    output: [],
    ...fields,
  };
}

/** OpenAI accepts a request before it counts its tokens, so an overflow and a rate limit come in the stream. */
function failure(request, code, message) {
  return [
    { type: 'response.created', response: responseTo(request) },
    { type: 'error', error: { type: 'invalid_request_error', code, message, param: null } },
    {
      type: 'response.failed',
      response: responseTo(request, { status: 'failed', error: { code, message } }),
    },
  ];
}

function eventsOf(vendor, request, step, tokens) {
  if (step.throttled) return failure(request, 'rate_limit_exceeded', 'Slow down');
  const { thinking, text, calls = [], stopReason } = step;
  const thought = thinking ? [reasoningItem(vendor, request, thinking)] : [];
  const idOf = (kind) => [newId(kind), ...thought.map(({ item }) => item.id)].join(AFTER);
  const isCut = (call) => stopReason === 'max_tokens' && call === calls.at(-1);
  const items = [
    ...thought,
    ...(text ? [messageItem(idOf('msg'), [text].flat())] : []),
    ...calls.map((call) => callItem(idOf('fc'), call, isCut(call))),
  ];
  const { input, cached, output, reasoning, total } = countsOf(step, tokens);
  const reason = { max_tokens: 'max_output_tokens', refusal: 'content_filter' }[stopReason];
  const status = reason ? 'incomplete' : 'completed';
  const response = responseTo(request, {
    status,
    incomplete_details: reason ? { reason } : null,
    output: items.map(({ item }) => item),
    usage: {
      input_tokens: input,
      input_tokens_details: { cached_tokens: cached },
      output_tokens: output,
      output_tokens_details: { reasoning_tokens: reasoning },
      total_tokens: total,
    },
  });
  return [
    { type: 'response.created', response: responseTo(request) },
    ...items.flatMap(({ item, start, events }, output_index) =>
      [
        { type: 'response.output_item.added', item: { ...item, ...start } },
        ...events,
        { type: 'response.output_item.done', item },
      ].map((event) => ({ ...event, output_index })),
    ),
    { type: `response.${status}`, response },
  ];
}

function sendEvents(response, events, step) {
  const frames = events.map(
    (event, sequence_number) => `event: ${event.type}\n${dataFrame({ ...event, sequence_number })}`,
  );
  return sendFrames(response, 'text/event-stream', frames, step);
}

/** It serves Chat Completions too, as the vendors do. */
export async function responses(vendor: keyof typeof VENDORS) {
  const { name, base, query } = VENDORS[vendor];
  const chatServer = vendor === 'xai' ? 'xai' : 'openai';
  const { errorBody, overflow } = CHAT_SERVERS[chatServer];
  const standIn = await serve((standIn, { method, url, headers, body }, response) => {
    const keyed = vendor === 'azure' ? headers['api-key'] === KEY : headers.authorization === `Bearer ${KEY}`;
    demand(keyed, 'Incorrect API key provided', 401);
    const isFor = (path) => url === `${base}/${path}${query}`;
    if (isFor('models')) return sendJson(response, 200, { data: [{ id: standIn.name }] });
    if (isFor('chat/completions')) return completeChat(chatServer, standIn, body, response);
    demand(method === 'POST' && isFor('responses'), `Resource not found: ${url}`, 404);
    const request = JSON.parse(body);
    demand(request.model === standIn.name && request.stream, 'Not a stream from this model', 404);
    checkResponses(vendor, request);
    const tokens = Math.ceil(body.length / 4);
    if (tokens > standIn.window) {
      if (vendor === 'xai') return sendJson(response, 400, overflow(tokens));
      const message =
        'Your input exceeds the context window of this model. Please adjust your input and try again.';
      return sendEvents(response, failure(request, 'context_length_exceeded', message), {});
    }

    const step = standIn.play(request);
    const { status, message, headers: more } = step.error ?? {};
    if (status) return sendJson(response, status, errorBody(message, status), more);
    return sendEvents(response, eventsOf(vendor, request, step, tokens), step);
  }, errorBody);
  return Object.assign(standIn, {
    name,
    provider: { type: vendor, base_url: `${standIn.url}${base}${query}`, api_key_env: 'KEY' },
  });
}
