// The Messages API through the official SDK and a real server.

import { expect, test } from 'vitest';
import { clientFor, MODEL } from '../support/client.js';
import { forever, gate } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { MODEL_KEY } from '../support/server.js';

const cuttle = useDeployment({ config: { prices: { [MODEL]: { input: 3, output: 15 } } } });

const ASK = { model: MODEL, max_tokens: 100, messages: [{ role: 'user', content: 'Hello.' }] };
const ONCE = { maxRetries: 0 };
const play = (step, on = cuttle) => on.scripts.set('', () => step);
const usageOf = async (client) => (await client.get('/v1/usage?group_by=actor')).data;
const held = { text: ['Some words', ' and no more.'], usage: { input_tokens: 700 }, midStream: forever };

/** A client of a new workspace, whose usage is its own. */
async function tenant(params = {}) {
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'tenant' } });
  const { key, id } = await cuttle.newKey({ workspace_id: workspace.id, ...params });
  return Object.assign(clientFor(cuttle.url, key), { keyId: id });
}

test('a request reaches the provider as it was written, with nothing added', async () => {
  const params = {
    ...ASK,
    system: [
      { type: 'text', text: 'Be brief.', cache_control: { type: 'ephemeral', ttl: '1h' } },
      { type: 'text', text: 'Today is Monday.' },
    ],
    tools: [{ name: 'look', input_schema: { type: 'object' }, strict: true }],
    tool_choice: { type: 'auto', disable_parallel_tool_use: true },
    output_config: { format: { type: 'json_schema', schema: { type: 'object' } } },
    stop_sequences: ['END'],
    temperature: 0,
    top_k: 5,
    metadata: { user_id: 'ada' },
  };
  let betas: unknown;
  cuttle.scripts.set('', (_, headers) => {
    betas = headers['anthropic-beta'];
    return { text: 'Hi.', stopReason: 'stop_sequence', stopSequence: 'END' };
  });
  expect(await cuttle.beta.messages.create({ ...params, betas: ['some-beta'] })).toMatchObject({
    id: expect.stringMatching(/^msg_/),
    role: 'assistant',
    model: MODEL,
    content: [{ type: 'text', text: 'Hi.' }],
    stop_reason: 'stop_sequence',
    stop_sequence: 'END',
  });
  expect(cuttle.model.requests.at(-1)).toEqual({ ...params, stream: true });
  expect(betas).toBe('some-beta');
});

test('a stream gives text as it is written, and its thinking and calls can be sent back', async () => {
  const seen = gate();
  const tools = [{ name: 'look', input_schema: { type: 'object' } }];
  const ask = { ...ASK, tools, thinking: { type: 'adaptive' } };
  play({
    thinking: 'Hm.',
    text: 'Looking.',
    calls: [{ name: 'look', input: { at: 'sea' } }],
    midStream: () => seen.opened,
  });
  const { content, stop_reason } = await cuttle.client.messages
    .stream(ask)
    .on('thinking', () => seen.open())
    .finalMessage();
  expect(stop_reason).toBe('tool_use');
  expect(content).toMatchObject([{ thinking: 'Hm.' }, { text: 'Looking.' }, { input: { at: 'sea' } }]);

  play({ text: 'Calm.' });
  const result = { type: 'tool_result', tool_use_id: content[2].id, content: 'Flat.' };
  const messages = [...ask.messages, { role: 'assistant', content }, { role: 'user', content: [result] }];
  const types = [];
  for await (const { type } of await cuttle.client.messages.create({ ...ask, messages, stream: true }))
    types.push(type);
  expect(types.join(' ')).toBe(
    'message_start content_block_start content_block_delta content_block_stop message_delta message_stop',
  );
  expect(cuttle.model.requests.at(-1).messages[1].content[0]).toEqual(content[0]);
});

test("usage is on record when the answer arrives, in the key's workspace alone, and in the metrics", async () => {
  const [client, other] = [await tenant(), await tenant()];
  const usage = {
    input_tokens: 1000,
    output_tokens: 10,
    cache_creation_input_tokens: 20,
    cache_read_input_tokens: 30,
  };
  play({ text: 'Hi.', usage });
  const once = { headers: { 'idempotency-key': 'same' } };
  const message = await client.messages.create(ASK, once);
  expect(await client.messages.create(ASK, once)).toEqual(message);
  await expectRefusal(
    client.messages.create({ ...ASK, stream: true }, { headers: { 'idempotency-key': 'new' } }),
    400,
    'stream',
  );
  expect(message.usage).toMatchObject(usage);
  expect(await usageOf(client)).toMatchObject([
    { id: client.keyId, ...usage, known_cost_microcents: 330_000 },
  ]);
  expect(await usageOf(other)).toEqual([]);
  // In a cluster, only the node that served it has counted it.
  const urls = cuttle.cluster?.nodes.map(({ url }) => url) ?? [cuttle.url];
  const pages = await Promise.all(urls.map((url) => clientFor(url, cuttle.key).get('/metrics')));
  expect(pages.join('')).toContain(
    `cuttle_actor_tokens_total{actor="${client.keyId}",kind="cache_read_input"} 30`,
  );
});

test('a client that hangs up ends the request, and what it used is recorded', async () => {
  const client = await tenant();
  play(held);
  for await (const { type } of await client.messages.create({ ...ASK, stream: true }))
    if (type === 'content_block_delta') break;
  await expect.poll(() => usageOf(client)).toMatchObject([{ input_tokens: 700, output_tokens: 3 }]);

  // This time the provider has said nothing yet.
  const leaving = new AbortController();
  cuttle.scripts.set('', () => {
    leaving.abort();
    return forever();
  });
  await expect(client.messages.create(ASK, { signal: leaving.signal })).rejects.toThrow('aborted');
  await expect.poll(async () => (await usageOf(client))[0].input_tokens).toBeGreaterThan(700);
});

test('a server that is killed in mid-response has recorded what it had used', async () => {
  const own = await ownDeployment({ nodes: null });
  play(held, own);
  const answer = own.client.messages.create(ASK, ONCE).catch(() => 'cut');
  await expect.poll(() => usageOf(own.client), { timeout: 20_000 }).toHaveLength(1);
  await own.server.stop('SIGKILL');
  await own.server.start();
  expect(await answer).toBe('cut');
  expect(await usageOf(own.client)).toMatchObject([{ input_tokens: 700 }]);
});

test.for([
  [400, 400, 'invalid_request_error'],
  [401, 500, 'api_error'],
  [402, 402, 'billing_error'],
  [404, 404, 'not_found_error'],
  [429, 429, 'rate_limit_error'],
  [503, 500, 'api_error'],
  [529, 529, 'overloaded_error'],
])("a provider's %i is a %i, which names neither its key nor its address", async ([given, status, type]) => {
  const client = await tenant();
  const { host } = new URL(cuttle.model.url);
  const message = `No good: ${MODEL_KEY} at ${cuttle.model.url}/v1 or ${host}`;
  play({ error: { status: given, message, headers: { 'retry-after': '7' } } });
  for (const stream of [false, true]) {
    const error = await expectRefusal(
      client.messages.create({ ...ASK, stream }, ONCE),
      status,
      given === 400 ? 'No good' : /./,
    );
    expect(error.error).toMatchObject({ type: 'error', error: { type } });
    expect(error.message).not.toMatch(new RegExp(`${MODEL_KEY}|127.0.0.1`));
    expect(error.headers.get('retry-after')).toBe('7');
    expect(error.headers.get('x-should-retry')).toBe(String(given >= 429));
  }
  expect(await usageOf(client)).toEqual([]);
});

test('a stream that breaks ends with an error event, and is counted', async () => {
  const client = await tenant();
  const seen = gate();
  play({ ...held, midStream: () => seen.opened.then(() => Promise.reject(new Error('cut'))) });
  const error = await client.messages
    .stream(ASK)
    .on('text', () => seen.open())
    .finalMessage()
    .catch((error) => error);
  expect(error.error.error).toEqual({ type: 'api_error', message: expect.not.stringContaining('127.0.0.1') });
  expect(await usageOf(client)).toMatchObject([{ input_tokens: 700 }]);
});

test.for([
  [{ max_tokens: undefined }, 'max_tokens: Required'],
  [{ container: 'container_1' }, 'container: Unknown field'],
  [{ tools: [{ type: 'web_search_20250305', name: 'web_search' }] }, "Anthropic's own tools"],
  [
    {
      messages: [{ role: 'user', content: [{ type: 'image', source: { type: 'file', file_id: 'file_1' } }] }],
    },
    'file ids',
  ],
  [{ messages: [{ role: 'user', content: [{ type: 'text' }] }] }, 'messages.0.content.0.text: Required'],
])('%j is refused', async ([params, words]) => {
  await expectRefusal(cuttle.client.post('/v1/messages', { body: { ...ASK, ...params } }), 400, words);
});

test('only a key that may write can spend, and within its rate limit', async () => {
  const { id } = await cuttle.beta.environments.create({ name: 'site', config: { type: 'self_hosted' } });
  const { key } = await cuttle.client.post(`/v1/environments/${id}/keys`);
  const worker = clientFor(cuttle.url, key);
  await cuttle.beta.sessions.create({ agent: (await cuttle.agent()).id, environment_id: id });
  const { secret } = await worker.beta.environments.work.poll(id, { block_ms: 999 });
  const token = clientFor(cuttle.url, JSON.parse(Buffer.from(secret, 'base64url').toString()).sessions_token);
  const before = cuttle.model.requests.length;
  for (const client of [worker, token, await tenant({ role: 'read_only' })])
    await expectRefusal(client.messages.create(ASK), 403, /key/);
  expect(cuttle.model.requests).toHaveLength(before);

  play({ text: 'Hi.' });
  const limited = await tenant({ requests_per_minute: 1 });
  await limited.messages.create(ASK);
  await expectRefusal(limited.messages.create(ASK, ONCE), 429, 'may make 1 a minute');
});

test('tokens are counted by the provider, or else estimated, and the answer says which', async () => {
  const { max_tokens, ...ask } = ASK;
  play({ text: 'Hi.' });
  const { usage } = await cuttle.client.messages.create(ASK);
  const counted = await cuttle.beta.messages.countTokens(ask).withResponse();
  expect(counted.data).toEqual({ input_tokens: usage.input_tokens });
  expect(counted.response.headers.get('cuttle-token-count')).toBe('provider');

  const guessed = await cuttle.client.messages
    .countTokens({ ...ask, model: 'scripted', system: 'word'.repeat(1000) })
    .withResponse();
  expect(guessed.data.input_tokens).toBeCloseTo(1000, -2);
  expect(guessed.response.headers.get('cuttle-token-count')).toBe('estimate');
});
