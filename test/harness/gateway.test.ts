// The official client, through the gateway and the router, to stand-ins that refuse what their vendors would.

import { once } from 'node:events';
import { createServer } from 'node:net';
import Anthropic from '@anthropic-ai/sdk';
import fc from 'fast-check';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { chatRoute } from '../../src/harness/jail/chat-route.js';
import { openGateway } from '../../src/harness/jail/gateway.js';
import { messagesRoute } from '../../src/harness/jail/messages-route.js';
import { responsesRoute } from '../../src/harness/jail/responses-route.js';
import { NO_USAGE } from '../../src/model/model.js';
import { readChatRequest } from '../../src/model/openai/chat-request.js';
import { toCompletion } from '../../src/model/openai/chat-response.js';
import { readResponsesRequest } from '../../src/model/openai/responses-request.js';
import { toResponse } from '../../src/model/openai/responses-response.js';
import { routedTo, standInFor } from '../model/stand-ins/index.js';
import { png } from '../support/media.js';

const PICTURE = `data:image/jpeg;base64,${png(2, 2).toString('base64')}`;
const parameters = { type: 'object', properties: { path: { type: 'string' } } };
const grammar = { syntax: 'lark', definition: 'start: "*** Begin Patch"' };
const TOOLS = [
  { type: 'custom', name: 'apply_patch', format: { type: 'grammar', ...grammar } },
  {
    type: 'namespace',
    name: 'my.files',
    description: 'On disk.',
    tools: [{ type: 'function', name: 'view', parameters }],
  },
];
const CHAT_TOOLS = [{ type: 'function', function: { name: 'view', parameters } }];

async function gatewayTo(type = 'anthropic') {
  const standIn = await standInFor(type);
  const { ask } = routedTo(standIn);
  const asked = [];
  const answer = async (request) => ({ id: `${asked.push(request)}`, response: await ask(request) });
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const baseURL = `http://127.0.0.1:${listener.address().port}/v1`;
  const jail = {
    listener: Promise.resolve(listener),
    closed: new Promise((close) => onTestFinished(() => close())),
  };
  await once(
    openGateway(jail, { ...responsesRoute(answer), ...chatRoute(answer), ...messagesRoute(answer) }),
    'listening',
  );
  return { standIn, asked, client: new OpenAI({ baseURL, apiKey: 'unused', maxRetries: 0 }) };
}

describe.each([false, true])('with stream: %s', (stream) => {
  const respond = ({ responses }, body) =>
    stream ? responses.stream(body).finalResponse() : responses.create(body);
  const complete = ({ chat: { completions } }, body) =>
    stream
      ? completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
      : completions.create(body);

  test('Responses carries freeform tools, namespaces, images and thinking there and back', async () => {
    const { standIn, asked, client } = await gatewayTo();
    const input = [
      { role: 'developer', content: 'Be brief.' },
      { role: 'user', content: 'Fix it.' },
    ];
    const body = { model: 'any', instructions: 'You edit.', tools: TOOLS, input };
    const [patch, view] = readResponsesRequest(body).request.tools;
    const calls = [
      { name: patch.name, input: { input: '*** Begin Patch\n"' } },
      { name: view.name, input: { path: 'a' } },
    ];
    const usage = { input_tokens: 10, cache_read_input_tokens: 90 };
    standIn.steps = [{ thinking: 'Hm.', text: 'On it.', calls, usage }, { text: 'Fixed.' }];

    const first = await respond(client, body);
    expect(asked[0].system).toMatch(/^You edit.*On disk.*Be brief.$/s);
    expect(patch.description).toContain(grammar.definition);
    expect(first.usage).toMatchObject({ input_tokens: 100, input_tokens_details: { cached_tokens: 90 } });
    expect(first.output).toMatchObject([
      { type: 'reasoning', summary: [{ text: 'Hm.' }] },
      { type: 'message', content: [{ text: 'On it.' }] },
      { type: 'custom_tool_call', name: 'apply_patch', input: '*** Begin Patch\n"' },
      { type: 'function_call', namespace: 'my.files', name: 'view', arguments: '{"path":"a"}' },
    ]);
    input.push(
      ...first.output,
      {
        type: 'function_call_output',
        call_id: first.output[3].call_id,
        output: [{ type: 'input_image', image_url: PICTURE }],
      },
      { type: 'custom_tool_call_output', call_id: first.output[2].call_id, output: 'Patched.' },
    );
    expect((await respond(client, body)).output).toMatchObject([{ content: [{ text: 'Fixed.' }] }]);
    expect(standIn.requests[1].messages.slice(1)).toMatchObject([
      { content: [{ thinking: 'Hm.' }, { text: 'On it.' }, ...calls] },
      {
        content: [
          { content: [{ text: 'Patched.' }] },
          { content: [{ source: { media_type: 'image/png' } }], cache_control: { type: 'ephemeral' } },
        ],
      },
    ]);
  });

  test('Chat Completions carries calls and thinking there and back', async () => {
    const { standIn, client } = await gatewayTo();
    standIn.steps = [
      { thinking: 'Hm.', calls: [{ name: 'view', input: { path: 'a' } }], usage: { input_tokens: 7 } },
    ];
    const messages = [{ role: 'user', content: [{ type: 'image_url', image_url: { url: PICTURE } }] }];
    const body = { model: 'any', tools: CHAT_TOOLS, messages };
    const {
      choices: [{ message, finish_reason }],
      usage,
    } = await complete(client, body);
    expect([finish_reason, usage.prompt_tokens]).toEqual(['tool_calls', 7]);
    messages.push(message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'A.' });
    expect((await complete(client, body)).choices).toMatchObject([
      { message: { content: 'Done.' }, finish_reason: 'stop' },
    ]);
    expect(standIn.requests[1].messages).toMatchObject([
      { content: [{ type: 'image' }] },
      { content: [{ thinking: 'Hm.' }, { name: 'view', input: { path: 'a' } }] },
      { content: [{ content: [{ text: 'A.' }] }] },
    ]);
  });

  test('a cut answer, a refusal and an overflow are each told as such', async () => {
    const { standIn, client } = await gatewayTo();
    const ends = [{ text: 'Once', stopReason: 'max_tokens' }, { stopReason: 'refusal' }];
    standIn.steps = [...ends, ...ends];
    const chat = (content) => complete(client, { messages: [{ role: 'user', content }] });
    expect((await respond(client, { input: 'Go.' })).incomplete_details).toEqual({
      reason: 'max_output_tokens',
    });
    expect((await respond(client, { input: 'Go.' })).output).toMatchObject([
      { content: [{ type: 'refusal' }] },
    ]);
    expect((await chat('Go.')).choices[0].finish_reason).toBe('length');
    expect((await chat('Go.')).choices[0].message.refusal).toContain('refused');
    const long = 'word '.repeat(standIn.window);
    const failed = await respond(client, { input: long }).catch((error) => error);
    expect(failed.error.code).toBe('context_length_exceeded');
    await expect(chat(long)).rejects.toMatchObject({ status: 400, code: 'context_length_exceeded' });
  });
});

test('a forced call, a schema and a stop sequence reach the provider', async () => {
  const { standIn, client } = await gatewayTo();
  const format = { type: 'json_schema', schema: parameters };
  await client.responses.create({
    input: 'Go.',
    tools: TOOLS,
    tool_choice: { type: 'custom', name: 'apply_patch' },
    text: { format: { ...format, name: 'it' } },
  });
  await client.chat.completions.create({
    messages: [{ role: 'user', content: 'Go.' }],
    tools: CHAT_TOOLS,
    tool_choice: 'required',
    stop: 'END',
  });
  expect(standIn.requests[0].output_config.format).toEqual(format);
  expect(standIn.requests).toMatchObject([
    { tool_choice: { type: 'tool', name: 'apply_patch' } },
    { tool_choice: { type: 'any' }, stop_sequences: ['END'] },
  ]);
});

test("a Messages request keeps its marks and its choice of tool, and the other settings are the agent's", async () => {
  const { standIn, client } = await gatewayTo();
  const baseURL = new URL(client.baseURL).origin;
  const { messages } = new Anthropic({ baseURL, apiKey: 'unused', authToken: null, maxRetries: 0 });
  const cache_control = { type: 'ephemeral' };
  await messages.create({
    model: 'any',
    max_tokens: 5,
    temperature: 0.5,
    cache_control,
    system: [{ type: 'text', text: 'Be brief.', cache_control }],
    tools: [{ name: 'view', input_schema: parameters }],
    tool_choice: { type: 'any' },
    messages: [{ role: 'user', content: 'Go.' }],
  });
  const [sent] = standIn.requests;
  expect(sent).toMatchObject({
    system: [{ cache_control }],
    messages: [{ content: [{ cache_control }] }],
    tool_choice: { type: 'any' },
  });
  expect(sent.temperature).toBeUndefined();
  expect(sent.max_tokens).toBeGreaterThan(5);
});

test('what cannot be honoured is refused by name', async () => {
  const { asked, client } = await gatewayTo();
  const refusals = {
    previous_response_id: { previous_response_id: 'resp_1' },
    'tools.0.type': { tools: [{ type: 'web_search' }] },
    'input.0.type': { input: [{ type: 'item_reference', id: 'a' }] },
    'input.0.content.0.file_id': {
      input: [{ role: 'user', content: [{ type: 'input_file', file_id: 'a' }] }],
    },
    'text.format.type': { text: { format: { type: 'json_object' } } },
  };
  for (const [field, body] of Object.entries(refusals))
    await expect(client.responses.create({ input: 'Go.', ...body })).rejects.toThrow(
      `400 ${field}: Not supported.`,
    );
  await expect(client.chat.completions.create({ messages: [], n: 2 })).rejects.toThrow(
    '400 n: Not supported',
  );
  expect(asked).toEqual([]);
});

const words = fc.constantFrom('', ' \n', 'Hello.', '{"path":"a"}', '[1]');
const call_id = fc.constantFrom('a', 'b', 'a|b', '', 'c'.repeat(200));
const content = fc.array(
  fc.oneof(
    words.map((text) => ({ type: 'input_text', text })),
    fc
      .constantFrom(PICTURE, 'data:image/png;base64,AAAA')
      .map((image_url) => ({ type: 'input_image', image_url })),
    words.map((text) => ({ type: 'input_file', file_data: btoa(text) })),
  ),
  { maxLength: 2 },
);
const anyItem = fc.oneof(
  fc.record({ role: fc.constantFrom('user', 'assistant', 'developer'), content }),
  fc.record({
    type: fc.constant('function_call'),
    call_id,
    name: fc.constantFrom('apply_patch', 'a b', ''),
    arguments: words,
  }),
  fc.record({ type: fc.constant('function_call_output'), call_id, output: content }),
  fc.record({ type: fc.constant('reasoning'), encrypted_content: words }),
);

test.each(['anthropic', 'openai', 'openai-responses', 'google', 'mistral'])(
  'any input gives a request that %s accepts',
  async (type) => {
    const { standIn, client } = await gatewayTo(type);
    const accepted = fc.asyncProperty(fc.array(anyItem, { maxLength: 10 }), async (input) => {
      standIn.steps = [{ text: 'Done.', whole: true }];
      expect((await client.responses.create({ input, tools: TOOLS })).output_text).toBe('Done.');
    });
    await fc.assert(accepted, { seed: 1, numRuns: 25 });
  },
);

test('a reply that a client sends back is the reply that the model gave', () => {
  const thinking = fc.array(
    fc.oneof(
      fc.record({ type: fc.constant('thinking'), thinking: fc.string(), signature: fc.string() }),
      fc.record({ type: fc.constant('redacted_thinking'), data: fc.string() }),
    ),
    { maxLength: 2 },
  );
  const call = fc.oneof(
    fc.string().map((input) => ({ name: 'apply_patch', input: { input } })),
    fc.string().map((path) => ({ name: 'view', input: { path } })),
  );
  const replies = fc
    .tuple(thinking, fc.string(), fc.array(fc.tuple(thinking, call), { maxLength: 3 }))
    .map(([first, text, calls]) => [
      ...first,
      { type: 'text', text: `.${text}` },
      ...calls.flatMap(([before, made], index) => [
        ...before,
        { type: 'tool_use', id: `c${index}`, ...made },
      ]),
    ]);
  const chatTools = [...CHAT_TOOLS, { type: 'custom', custom: { name: 'apply_patch' } }];
  const survives = fc.property(replies, (content) => {
    const response = { model: 'any', content, stop_reason: 'end_turn', usage: NO_USAGE };
    const { output } = toResponse('1', response, readResponsesRequest({ input: '', tools: TOOLS }).tools);
    const { choices } = toCompletion(
      '1',
      response,
      readChatRequest({ messages: [], tools: chatTools }).tools,
    );
    expect(readResponsesRequest({ input: output }).request.messages[1].content).toEqual(content);
    expect(readChatRequest({ messages: [choices[0].message] }).request.messages[1].content).toEqual(content);
  });
  fc.assert(survives, { seed: 1 });
});

test('calls that share an id do not multiply the reasoning before them', () => {
  const content = [
    { type: 'redacted_thinking', data: 'sealed' },
    { type: 'tool_use', id: 'c', name: 'view', input: {} },
  ];
  const { choices } = toCompletion('1', { model: 'any', content, usage: NO_USAGE }, new Map());
  const { message } = choices[0];
  const { request } = readChatRequest({
    messages: [{ ...message, tool_calls: Array(2).fill(message.tool_calls[0]) }],
  });
  expect(request.messages[1].content.map(({ type }) => type)).toEqual([
    'redacted_thinking',
    'tool_use',
    'tool_use',
  ]);
});
