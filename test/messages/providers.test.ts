// A client's request to the Messages API, through each provider to the stand-in for its protocol.

import { MessageStream } from '@anthropic-ai/sdk/lib/MessageStream';
import { describe, expect, test } from 'vitest';
import { messageParams, toModelCall } from '../../src/model/messages/request.js';
import { MessageEvents } from '../../src/model/messages/response.js';
import { CLAUDE_TYPES, routedTo, standInFor, TYPES } from '../model/stand-ins/index.js';
import { png } from '../support/media.js';

const tools = [{ name: 'look', input_schema: { type: 'object', properties: { at: { type: 'string' } } } }];
const ASK = { model: 'mine', max_tokens: 3000, messages: [{ role: 'user', content: 'Hello.' }] };
const schema = {
  type: 'object',
  properties: { tide: { type: 'string' } },
  required: ['tide'],
  additionalProperties: false,
};
const picture = {
  type: 'image',
  source: { type: 'base64', media_type: 'image/png', data: png(2, 2).toString('base64') },
};

/** What a client asks for, and the sign of it in what the provider is sent. */
const SETTINGS = {
  max_tokens: [{ max_tokens: 1234 }, /1234/],
  system: [{ system: 'Be brief.' }, /Be brief/],
  image: [{ messages: [{ role: 'user', content: [picture] }] }, picture.source.data],
  temperature: [{ temperature: 0.25 }, /"temperature":0.25/],
  top_p: [{ top_p: 0.75 }, /"top_?p":0.75/i],
  top_k: [{ top_k: 37 }, /"top_?k":37/i],
  stop: [{ stop_sequences: ['HALT'] }, /HALT/],
  format: [{ output_config: { format: { type: 'json_schema', schema } } }, /schema":.*"tide"/i],
  any: [{ tools, tool_choice: { type: 'any' } }, /"(tool_choice|type|mode)":"(required|any)"/i],
  named: [
    { tools, tool_choice: { type: 'tool', name: 'look' } },
    /(tool_choice":\{|allowedFunctionNames).*"look"|"tool_choice":"any"/,
  ],
  none: [{ tools, tool_choice: { type: 'none' } }, /"(tool_choice|type|mode)":"none"/i],
  oneCall: [{ tools, tool_choice: { type: 'auto', disable_parallel_tool_use: true } }, /parallel_tool/],
  thinking: [{ thinking: { type: 'enabled', budget_tokens: 2000 } }, /budget_tokens|effort|thinkingConfig/],
  unthinking: [{ thinking: { type: 'disabled' } }, /"disabled"|effort":"none"|"thinkingBudget":0/],
};

/** What each provider refuses, if that is not just `top_k`. */
const REFUSED = {
  anthropic: [],
  bedrock: [],
  vertex: [],
  'openai-responses': ['temperature', 'top_p', 'top_k', 'stop'],
  azure: ['top_k', 'stop'],
  google: ['oneCall'],
  deepseek: ['temperature', 'top_p', 'top_k', 'format', 'oneCall'],
  xai: ['top_k', 'stop', 'oneCall', 'unthinking'],
};

async function reach(type: string) {
  const standIn = await standInFor(type);
  const { ask, router } = routedTo(standIn);
  const callOf = (params) => toModelCall(messageParams.parse({ ...ASK, ...params }));
  const create = (params, options = {}) => {
    const { model, request } = callOf(params);
    return ask(request, { model, ...options });
  };
  return { standIn, router, callOf, create, sent: () => JSON.stringify(standIn.requests.at(-1)) };
}

describe.for(TYPES)('%s', (type) => {
  test('each setting is sent, or else refused before anything is', async () => {
    const { standIn, create, sent } = await reach(type);
    const refused = [];
    for (const [name, [params, sign]] of Object.entries(SETTINGS)) {
      // This server cannot see, and says so itself.
      if (type.startsWith('deepseek') && name === 'image') continue;
      standIn.steps = [{ text: 'Done.', whole: true }];
      const before = standIn.requests.length;
      const error = await create(params).then(
        () => undefined,
        (error) => error,
      );
      if (!error) expect.soft(sent(), name).toMatch(sign);
      else {
        expect.soft(error.message, name).toMatch(/^mine cannot be given/);
        expect(standIn.requests).toHaveLength(before);
        refused.push(name);
      }
    }
    expect(refused).toEqual(REFUSED[type] ?? ['top_k']);
  });

  test('the SDK makes the same reply of the stream, which the provider takes back', async () => {
    const { standIn, create, sent } = await reach(type);
    standIn.steps.push({
      thinking: 'The sea, I think.',
      text: 'Looking.',
      calls: [{ name: 'look', input: { at: 'sea' } }],
    });
    const [events, live] = [new MessageEvents('msg_1', 'mine'), []];
    const response = await create({ tools }, { onBlock: (event) => live.push(...events.block(event)) });
    expect(live.filter(({ delta }) => delta?.type === 'text_delta')).not.toEqual([]);
    const lines = [...live, ...events.finish(response)].map((event) => `${JSON.stringify(event)}\n`);
    const { content, usage } = await MessageStream.fromReadableStream(
      new Blob(lines).stream(),
    ).finalMessage();
    expect(content).toMatchObject(response.content);
    expect(usage.input_tokens).toBe(response.usage.input_tokens);

    const result = { type: 'tool_result', tool_use_id: content.at(-1).id, content: 'Calm.' };
    await create({
      tools,
      messages: [...ASK.messages, { role: 'assistant', content }, { role: 'user', content: [result] }],
    });
    expect(sent()).toMatch(/Looking\..*Calm\./);
  });

  test('tokens are counted where the provider can', async () => {
    const { standIn, router, callOf } = await reach(type);
    const { model, request } = callOf({ max_tokens: 5, tools });
    const count = () => router.countTokens(model, request, new AbortController().signal);
    const canCount = [...CLAUDE_TYPES, 'google', 'openai-responses'].includes(type);
    expect(await count()).toBe(canCount ? 4321 : undefined);
    expect(standIn.counted).toEqual(canCount ? [expect.stringMatching(/(?=.*Hello\.).*look/)] : []);
    standIn.counts = false;
    expect(await count()).toBeUndefined();
  });
});

describe.for([...CLAUDE_TYPES, 'openrouter'])('marks for the cache, through %s', (type) => {
  const cache_control = { type: 'ephemeral', ttl: '1h' };
  const plain = (text) => ({ type: 'text', text });
  const marked = (text) => ({ ...plain(text), cache_control });

  test('stay where they were put, ahead of what changes', async () => {
    const { standIn, create } = await reach(type);
    const system = [marked('The rules.'), plain('Today is Monday.')];
    const messages = [
      { role: 'user', content: [marked('The book.'), plain('Who wrote it?')] },
      { role: 'assistant', content: [marked('Nobody knows.')] },
      { role: 'user', content: 'Guess.' },
    ];
    await create({ system, messages, tools: [{ ...tools[0], cache_control }] });
    const sent = standIn.requests.at(-1);
    expect(sent.tools).toMatchObject([{ cache_control }]);
    expect(sent.system ?? sent.messages[0].content).toEqual(system);
    expect(sent.messages.slice(-3, -1)).toEqual(messages.slice(0, 2));
  });

  test('may be on the whole request', async () => {
    const { standIn, create } = await reach(type);
    await create({ cache_control });
    const sent = standIn.requests.at(-1);
    expect([sent.cache_control, sent.messages[0].content]).toEqual(
      type === 'anthropic' ? [cache_control, 'Hello.'] : [undefined, [marked('Hello.')]],
    );
  });
});

test.for([
  [{ messages: [...ASK.messages, { role: 'assistant', content: 'Well,' }] }, 'the start of its answer'],
  [
    {
      messages: [
        {
          role: 'user',
          content: [
            { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'AA==' } },
          ],
        },
      ],
    },
    'PDFs',
  ],
  [{ speed: 'fast' }, 'speed'],
])('what only Claude takes is refused by another: %j', async ([params, words]) => {
  const { create } = await reach('vllm');
  await expect(create(params)).rejects.toMatchObject({
    failure: 'invalid_request',
    message: expect.stringContaining(words),
  });
});

test("a client's refusal changes nothing for sessions", async () => {
  const standIn = await standInFor('anthropic');
  const { ask, window } = routedTo(standIn, { window: 30_000 });
  const { request } = toModelCall(messageParams.parse(ASK), 'unheard-of');
  for (const message of [
    'Unexpected value for the anthropic-beta header',
    'prompt is too long: 9 tokens > 5 maximum',
  ]) {
    standIn.steps.push({ error: { status: 400, message } });
    await expect(ask(request)).rejects.toThrow(message);
  }
  await ask({ messages: ASK.messages, tools });
  expect(standIn.requests.at(-1).tools[0].eager_input_streaming).toBe(true);
  expect(window()).toBe(30_000);
});
