// Which provider a model goes to, what is known of its limits, and what is particular to one protocol.

import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { frozen } from '../../src/base/frozen.js';
import { configFrom } from '../../src/config/config.js';
import { entryFor } from '../../src/model/provider-config.js';
import { refusal } from '../../src/model/providers/refusals.js';
import { routedTo, standInFor } from './stand-ins/index.js';
import { WINDOW } from './stand-ins/serve.js';

test.each([
  ['fast', 'small'],
  ['claude-opus-5', 'us.anthropic.claude-opus-5'],
  ['claude-haiku-5-5', 'claude-haiku-5-5'],
  ['or/acme/$&', 'acme/$&'],
  ['constructor', 'constructor'],
])('the id %s is sent as %s', (id, name) => {
  const { models } = configFrom({
    models: {
      'claude-*': { name: 'us.anthropic.claude-*' },
      'claude-haiku-*': {},
      'or/*': { name: '*' },
      fast: { name: 'small' },
    },
  });
  expect(entryFor(models, id).name).toBe(name);
});

test.each(['anthropic', 'openrouter', 'vllm', 'llama.cpp'])(
  '%s is asked for its window unbidden',
  async (type) => {
    const { window } = routedTo(await standInFor(type));
    await expect.poll(window, { timeout: 10_000 }).toBe(WINDOW);
  },
);

test('no request waits for model information', async () => {
  const { ask, window } = routedTo(Object.assign(await standInFor('vllm'), { silent: true }));
  expect((await ask('Hi.')).stop_reason).toBe('end_turn');
  expect(window()).toBe(128_000);
});

test('the config sets the window and the output limit, and a thinking budget fits inside that', async () => {
  const standIn = await standInFor('bedrock');
  const { ask, window } = routedTo(standIn, { window: 20_000, max_output_tokens: 4000 });
  await ask('Hi.');
  expect(window()).toBe(20_000);
  expect(standIn.requests).toMatchObject([{ max_tokens: 4000, thinking: { budget_tokens: 2000 } }]);
});

test.each(['vllm', 'openai'])(
  'an output limit too large for a window at %s is lowered to fit',
  async (type) => {
    const standIn = Object.assign(await standInFor(type), { silent: true });
    const { ask } = routedTo(standIn, { max_output_tokens: 64_000 });
    await ask('Hi.');
    await ask('word '.repeat(WINDOW * 0.8 * 0.85));
    const limits = standIn.requests.map((request) => request.max_tokens ?? request.max_completion_tokens);
    expect(limits).toEqual([expect.closeTo(WINDOW / 2, -2), WINDOW / 10]);
  },
);

test('once Ollama has a window, it is sent nothing longer, whatever the config says', async () => {
  const standIn = await standInFor('ollama');
  const { ask, window } = routedTo(standIn, { window: 100_000 });
  await ask('Hi.');
  expect(window()).toBe(WINDOW);
  await expect(ask('word '.repeat(WINDOW))).rejects.toMatchObject({ failure: 'overflow' });
  expect(standIn.requests).toHaveLength(1);
});

test.each([
  [400, 'input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000', 'overflow', 200_000],
  [
    400,
    'Input tokens exceed the configured limit of 272000 tokens. context_length_exceeded',
    'overflow',
    272_000,
  ],
  [
    400,
    "'max_tokens' is too large: 32000. This model's maximum context length is 16384 tokens",
    'overflow',
    16_384,
  ],
  [400, 'The prompt (length 9000) is longer than the maximum model length of 8192.', 'overflow', 8192],
  [500, 'request (9000 tokens) exceeds the available context size (4096 tokens)', 'overflow', 4096],
  [
    400,
    'The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).',
    'overflow',
    1_048_576,
  ],
  [
    400,
    "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
    'overflow',
    131_072,
  ],
  [
    429,
    'Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 38324.',
    'overflow',
    30_000,
  ],
  [
    429,
    'Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29000',
    'rate_limited',
    undefined,
  ],
  [400, 'prompt too long; exceeded max context length by 812 tokens', 'overflow', undefined],
  [
    400,
    'The number of tokens to keep from the initial prompt is greater than the context length (n_keep: 9000 >= n_ctx: 4096).',
    'overflow',
    4096,
  ],
  [
    400,
    'Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens',
    'overflow',
    4096,
  ],
  [
    400,
    'Invalid request: Your request exceeded model token limit: 262144 (requested: 270000)',
    'overflow',
    262_144,
  ],
  [400, 'invalid params, context window exceeds limit (2013)', 'overflow', undefined],
  [
    400,
    'Prompt contains 140000 tokens, too large for model with 131072 maximum context length',
    'overflow',
    131_072,
  ],
  [
    429,
    '{"error": {"message": "Over", "details": {"error_code": "enforced_spend_limit_reached"}}}',
    'billing',
    undefined,
  ],
  [
    429,
    '{"error": {"message": "Over", "details": {"error_code": "contract_spend_limit_reached"}}}',
    'billing',
    undefined,
  ],
  [400, 'API key not valid. Please pass a valid API key.', 'misconfigured', undefined],
  [429, 'Too many tokens, please wait before trying again.', 'rate_limited', undefined],
  [429, '{"error": {"code": "insufficient_quota"}}', 'billing', undefined],
  [
    500,
    'image input is not supported - hint: you may need to provide the mmproj',
    'invalid_request',
    undefined,
  ],
])('%i %s', (status, body, failure, window) => {
  expect(refusal('Refused', status, body)).toMatchObject({ failure, window });
});

test('a tool name too long for Chat Completions is shortened on the way out, and restored', async () => {
  const standIn = await standInFor('openai');
  const { ask } = routedTo(standIn);
  const name = 'long'.repeat(32);
  const request = {
    tools: [{ name, input_schema: { type: 'object' } }],
    messages: [{ role: 'user', content: 'Go.' }],
  };
  await ask(request);
  standIn.steps.push({ calls: [{ name: standIn.requests[0].tools[0].function.name }] });
  expect((await ask(request)).content).toMatchObject([{ name }]);
});

test('a request that Chat Completions has no words for is refused as invalid, and is not sent', async () => {
  const standIn = await standInFor('vllm');
  const image = { type: 'image', source: { type: 'base64', media_type: 'video/mp4', data: 'AAAA' } };
  await expect(
    routedTo(standIn).ask({ messages: [{ role: 'user', content: [image] }] }),
  ).rejects.toMatchObject({
    failure: 'invalid_request',
    message: expect.stringContaining('video/mp4'),
  });
  expect(standIn.requests).toEqual([]);
});

const AFTER_A_CALL = frozen({
  tools: [{ name: 'look', input_schema: { type: 'object' } }],
  messages: [
    { role: 'user', content: 'Go.' },
    { role: 'assistant', content: [{ type: 'tool_use', id: 'call_1', name: 'look', input: {} }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'call_1', content: 'Seen.' }] },
  ],
});

test('turns that were written before a model showed a quirk are written again', async () => {
  const standIn = Object.assign(await standInFor('gemini-as-openai'), { name: 'our-deployment' });
  await routedTo(standIn).ask(AFTER_A_CALL);
  expect(standIn.refusals.splice(0)).toEqual([expect.stringContaining('thought_signature')]);
  expect(standIn.requests.at(-1).messages[1].tool_calls[0]).toHaveProperty('extra_content');
});

test('Gemini is told which tool gave each result', async () => {
  const standIn = await standInFor('google');
  await routedTo(standIn).ask(AFTER_A_CALL);
  expect(standIn.requests[0].contents.at(-1).parts).toMatchObject([{ functionResponse: { name: 'look' } }]);
});

test('an effort is sent only if the agent has one', async () => {
  const standIn = await standInFor('openai');
  const { ask } = routedTo(standIn);
  await ask('Hi.');
  await ask('Hi.', { model: { effort: { type: 'low' } } });
  expect(standIn.requests.map((request) => request.reasoning_effort)).toEqual([undefined, 'low']);
});

test('at a gateway with no Responses API, a model that takes tools only without reasoning is asked so, unless the agent has an effort', async () => {
  const standIn = await standInFor('openai');
  const { ask } = routedTo(standIn);
  const error = {
    status: 400,
    message: 'Function tools with reasoning_effort are not supported for this model.',
  };
  const request = {
    tools: [{ name: 'look', input_schema: { type: 'object' } }],
    messages: [{ role: 'user', content: 'Go.' }],
  };
  standIn.steps.push({ error });
  await ask(request);
  await ask(request);
  standIn.steps.push({ error });
  await expect(ask(request, { model: { effort: { type: 'low' } } })).rejects.toThrow(error.message);
  expect(standIn.requests.map((sent) => sent.reasoning_effort)).toEqual([undefined, 'none', 'none', 'low']);
  expect(standIn.refusals.splice(0)).toEqual(['Not found: /v1/responses']);
});

test.each(['bedrock', 'vertex', 'vllm'])(
  '%s cannot honour inference_geo, so it is sent nothing',
  async (type) => {
    const standIn = await standInFor(type);
    await expect(routedTo(standIn).ask('Hi.', { model: { inference_geo: 'us' } })).rejects.toThrow(
      'inference_geo',
    );
    expect(standIn.requests).toEqual([]);
  },
);

test('Bedrock takes an API key in place of a signature', async () => {
  const { ask } = routedTo(await standInFor('bedrock'), {}, { api_key_env: 'KEY' });
  expect((await ask('Hi.')).stop_reason).toBe('end_turn');
});

test('a Google token is used again, and a broken credentials file is not quoted', async () => {
  const standIn = await standInFor('vertex');
  const { ask } = routedTo(standIn);
  await ask('One.');
  await ask('Two.');
  expect(standIn.tokensIssued).toBe(1);

  writeFileSync(standIn.provider.credentials_file, '{"type": "authorized_user", "client_secret": "hush"}');
  const error = await routedTo(standIn)
    .ask('Three.')
    .catch((error) => error);
  expect(error.failure).toBe('misconfigured');
  expect(error.message).toMatch(/^This server could not get credentials for Google Cloud \(\w+\)/);
});

test('a key that is missing stops the start', () => {
  const standIn = { name: 'any', provider: { type: 'vllm', base_url: 'http://127.0.0.1:1' } };
  expect(() => routedTo(standIn, {}, { api_key_env: 'NO_SUCH_KEY' })).toThrow(
    'providers.it.api_key_env: The variable that it names is not set',
  );
});
