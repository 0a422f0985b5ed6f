// Streams as real servers have sent them, where that departs from the usual. Each is a small one of the same shape.

import { expect, onTestFinished, test } from 'vitest';
import { text } from '../support/conversation.js';
import { routedTo } from './stand-ins/index.js';
import { dataFrame, sendFrames, sendJson, serve } from './stand-ins/serve.js';

async function read(provider, chunks, step = {}) {
  const frames = chunks.map((chunk) => (typeof chunk === 'string' ? `data: ${chunk}\n\n` : dataFrame(chunk)));
  const server = await serve(
    (_, { method }, response) =>
      method === 'GET'
        ? sendJson(response, 404, {})
        : sendFrames(response, 'text/event-stream', frames, step),
    String,
  );
  onTestFinished(server.close);
  const { ask } = routedTo({
    name: 'any',
    provider: { ...provider, base_url: server.url, api_key_env: 'KEY' },
  });
  const tools = [{ name: 'look', input_schema: { type: 'object' } }];
  return ask({ tools, messages: [{ role: 'user', content: 'Go.' }] });
}

const DONE = '[DONE]';
const delta = (delta, more = {}) => ({ choices: [{ index: 0, delta }], ...more });
const finish = (finish_reason, more = {}) => ({ choices: [{ index: 0, delta: {}, finish_reason }], ...more });
const piece = (name, json, more = {}) =>
  delta({ tool_calls: [{ function: { name, arguments: json }, ...more }] });
const look = (input) => ({ type: 'tool_use', name: 'look', input });
const USAGE = { prompt_tokens: 10, completion_tokens: 4, total_tokens: 14 };
const used = (output_tokens = 4) => ({ input_tokens: 10, output_tokens });

test.each([
  [
    'no finish reason before the end, as at Snowflake',
    [delta({ content: '4' }), delta({ content: '' }, { usage: USAGE }), DONE],
    { content: text('4'), stop_reason: 'end_turn', usage: used() },
  ],
  [
    'content that is a list, as at Mistral',
    [
      delta({ content: [{ type: 'thinking', thinking: [{ type: 'text', text: 'Hm.' }] }] }),
      delta({ content: [{ type: 'text', text: '4' }] }),
      finish('stop', { usage: USAGE }),
      DONE,
    ],
    { content: [{ thinking: 'Hm.' }, ...text('4')], usage: used() },
  ],
  [
    'reasoning that is counted beside the completion, as at xAI',
    [
      delta({ content: '4' }),
      finish('stop'),
      {
        choices: [],
        usage: { ...USAGE, total_tokens: 104, completion_tokens_details: { reasoning_tokens: 90 } },
      },
      DONE,
    ],
    { usage: used(94) },
  ],
  [
    'usage only under x_groq',
    [delta({ content: '4' }), finish('stop', { x_groq: { usage: USAGE } }), DONE],
    { usage: used() },
  ],
  [
    'calls with neither an index nor an id, as at Gemini',
    [piece('look', '{"at":1}', { id: '' }), piece('look', '{"at":2}', { id: '' }), finish('stop'), DONE],
    { content: [look({ at: 1 }), look({ at: 2 })], stop_reason: 'tool_use' },
  ],
  [
    'calls that share one id',
    [
      piece('look', '{"at":1}', { id: 'call_0', index: 0 }),
      piece('look', '{"at":2}', { id: 'call_0', index: 1 }),
      finish('tool_calls'),
      DONE,
    ],
    { content: [look({ at: 1 }), look({ at: 2 })] },
  ],
  [
    'a name that is repeated with each piece of a call',
    [
      piece('look', '{"at"', { id: 'a', index: 0 }),
      piece('look', ':1}', { id: 'a', index: 0 }),
      finish('tool_calls'),
      DONE,
    ],
    { content: [look({ at: 1 })] },
  ],
  [
    'a first call whose index is not 0, and which has no arguments',
    [piece('look', '', { id: 'a', index: 1 }), finish('tool_calls'), DONE],
    { content: [look({})] },
  ],
  [
    'a refusal in a field of its own',
    [delta({ refusal: 'I cannot.' }), finish('stop'), DONE],
    { stop_reason: 'refusal', content: text('I cannot.') },
  ],
])('Chat Completions with %s', async (_, chunks, expected) => {
  expect(await read({ type: 'openai' }, chunks)).toMatchObject(expected);
});

test.each([
  [{ type: 'openai' }, delta({ content: 'So' })],
  [{ type: 'mistral' }, delta({ content: 'So' })],
  [{ type: 'deepseek' }, delta({ content: 'So' })],
  [{ type: 'groq' }, delta({ content: 'So' })],
  [{ type: 'openrouter' }, piece('look', '{}', { id: 'a', index: 0, type: 'function' })],
  [{ type: 'google' }, { candidates: [{ content: { role: 'model', parts: [{ text: 'So' }] } }] }],
  [{ type: 'azure' }, { type: 'response.output_text.delta', item_id: 'msg_1', delta: 'So' }],
  [
    { type: 'xai' },
    { type: 'response.output_text.delta', item_id: 'msg_1', output_index: 0, content_index: 0, delta: 'So' },
  ],
])('a stream from %j that closes before its end is not an answer', async (provider, chunk) => {
  await expect(read(provider, [chunk])).rejects.toMatchObject({ failure: 'unavailable' });
});

test.each(['groq', 'openai'])(
  'a call that Groq finds fault with is a call, so that the model is told: %s',
  async (type) => {
    const failed = (failed_generation) => ({
      error: {
        message: 'Tool call validation failed',
        type: 'invalid_request_error',
        code: 'tool_use_failed',
        failed_generation,
      },
    });
    expect(await read({ type }, [failed('{"name": "look", "arguments": {"wrong": 1}}')])).toMatchObject({
      content: [look({ wrong: 1 })],
      stop_reason: 'tool_use',
    });
    expect(await read({ type }, [failed('<function=look')])).toMatchObject({ content: [], cut_call: '' });
  },
);

test('a search that xAI has made by itself is not a call', async () => {
  const item = {
    type: 'web_search_call',
    id: 'ws_1',
    name: 'web_search',
    arguments: '{}',
    status: 'completed',
  };
  const usage = { input_tokens: 10, output_tokens: 4 };
  const response = { object: 'response', status: 'completed', output: [item], usage };
  const events = [
    { type: 'response.output_item.added', output_index: 0, item },
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response },
  ];
  expect(await read({ type: 'xai' }, events)).toMatchObject({ content: [], stop_reason: 'end_turn', usage });
});

test('a stream that cannot be read, and has arrived whole, fails only its own request', async () => {
  const orphan = { type: 'response.reasoning_summary_part.done', item_id: 'rs_unknown', summary_index: 0 };
  const padding = { type: 'response.output_text.delta', item_id: 'msg_1', delta: 'word '.repeat(20) };
  const events = [padding, orphan, ...Array(50).fill(padding)];
  for (let attempt = 0; attempt < 5; attempt++)
    await expect(read({ type: 'azure' }, events, { whole: true })).rejects.toMatchObject({
      failure: 'malformed',
    });
});

test('a second response that a gateway joins to part of a first is not mixed with it', async () => {
  const start = { type: 'message_start', message: { usage: used() } };
  const call = (index) => ({
    type: 'content_block_start',
    index,
    content_block: { ...look({}), id: `call_${index}` },
  });
  const end = [{ type: 'message_delta', delta: { stop_reason: 'tool_use' } }, { type: 'message_stop' }];
  expect((await read({ type: 'anthropic' }, [start, start, call(0), ...end])).content).toHaveLength(1);
  await expect(
    read({ type: 'anthropic' }, [start, call(0), call(1), start, call(0), ...end]),
  ).rejects.toMatchObject({ failure: 'unavailable' });
});
