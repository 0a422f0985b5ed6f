// Responses that are malformed, endless or unfinished, through a real server: each ends one turn, and is paid for.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as bodyOf } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect, test } from 'vitest';
import { forever, message, ofType, text } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';

const frame = (data) => `data: ${JSON.stringify(data)}\n\n`;
const chunk = (delta, finish_reason = null) => frame({ choices: [{ index: 0, delta, finish_reason }] });
const block = (content_block) => frame({ type: 'content_block_start', index: 0, content_block });
const blockDelta = (delta) => frame({ type: 'content_block_delta', index: 0, delta });

/** The pieces of a stream, in each protocol. */
const PROTOCOLS = {
  anthropic: {
    start: frame({ type: 'message_start', message: { usage: { input_tokens: 700, output_tokens: 1 } } }),
    beginText: block({ type: 'text', text: '' }),
    text: (text) => blockDelta({ type: 'text_delta', text }),
    call: (name, partial_json) =>
      block({ type: 'tool_use', id: 'toolu_1', name, input: {} }) +
      blockDelta({ type: 'input_json_delta', partial_json }),
    ping: frame({ type: 'ping' }),
    end:
      frame({ type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 9 } }) +
      frame({ type: 'message_stop' }),
  },
  vllm: {
    start: chunk({ role: 'assistant' }),
    beginText: '',
    text: (content) => chunk({ content }),
    call: (name, json) =>
      chunk({ tool_calls: [{ index: 0, id: 'call_1', function: { name, arguments: json } }] }),
    ping: ': ping\n\n',
    end: `${chunk({}, 'stop')}${frame({ choices: [], usage: { prompt_tokens: 700, completion_tokens: 9 } })}data: [DONE]\n\n`,
  },
};

/** Answers each request with the next of `answers`, which each give the pieces of a body. */
const provider = { answers: [], requests: [], connections: 0 };
const server = createServer(async (incoming, response) => {
  if (incoming.method !== 'POST') return response.writeHead(404).end();
  provider.requests.push(await bodyOf(incoming));
  const { start, beginText, text, end } = PROTOCOLS[incoming.url.split('/')[1]] ?? {};
  const pieces = provider.answers.shift()?.() ?? [start, beginText, text('Fine.'), end];
  response
    .writeHead(200, { 'content-type': pieces[0]?.startsWith('<') ? 'text/html' : 'text/event-stream' })
    .flushHeaders();
  for await (const piece of pieces) {
    if (response.destroyed) return;
    await new Promise((sent) => response.write(piece, sent));
  }
  response.end();
});
server.on('connection', () => provider.connections++);
await once(server.listen(0, '127.0.0.1'), 'listening');
afterAll(() => void server.close().closeAllConnections());

const types = Object.keys(PROTOCOLS);
const each = (make) => Object.fromEntries([...types, 'google'].map((type) => [type, make(type)]));
const configWith = (model) => ({
  providers: each((type) => ({ type, base_url: `http://127.0.0.1:${server.address().port}/${type}` })),
  models: each((type) => ({ provider: type })),
  prices: each(() => ({ input: 1000, output: 1000 })),
  model: { first_retry_seconds: 0.01, ...model },
});
const usual = useDeployment({ config: configWith({}) });
const impatient = useDeployment({
  config: configWith({ idle_timeout_seconds: 0.4, max_response_seconds: 1 }),
});

describe.each(types)('%s', (model) => {
  const { start, beginText, text: say, call, ping, end } = PROTOCOLS[model];

  async function turnOn(cuttle, ...answers) {
    Object.assign(provider, { answers, requests: [] });
    const conversation = await cuttle.converse([], { model });
    const events = await conversation.turn('Go.');
    const { usage } = await conversation.retrieve();
    return { conversation, events, usage, errors: ofType(events, 'session.error').map(({ error }) => error) };
  }

  function* repeat(opening, piece) {
    yield opening;
    for (let count = 0; count < 4000; count++) yield piece;
  }

  async function* pings() {
    yield start;
    for (let count = 0; count < 400; count++) yield await sleep(25, ping);
  }

  test.each([
    ['a call with no name', usual, () => [start, call(undefined, '{}'), end], /name/],
    [
      'a call with an empty name',
      usual,
      () => [start, call('', '{}'), end.replace('"stop"', '"tool_calls"')],
      /name/,
    ],
    ['an event that is not JSON', usual, () => [start, 'data: {"half\n\n', end], /could not be read/],
    [
      'text with no end',
      usual,
      () => repeat(start + beginText, say('word '.repeat(20_000))),
      /4,000,000 characters/,
    ],
    ['a line with no end', usual, () => repeat(`${start}data: `, 'x'.repeat(100_000)), /a line of 16 MB/],
    ['400 MB of comments', usual, () => repeat(start, `: ${'x'.repeat(100_000)}\n\n`), /128 MB/],
    ['pings alone', impatient, pings, /not ended after 1 seconds.*max_response_seconds/],
  ])('%s ends one turn with an error, and is counted', async (_, cuttle, answer, reason) => {
    const { conversation, errors, usage } = await turnOn(cuttle, answer);
    expect(errors).toMatchObject([
      {
        type: 'model_request_failed_error',
        message: expect.stringMatching(reason),
        retry_status: { type: 'exhausted' },
      },
    ]);
    expect(provider.requests).toHaveLength(1);
    expect(usage.input_tokens).toBeGreaterThan(500);
    expect(Number(usage.list_cost.amount)).toBeGreaterThan(50);
    expect(ofType(await conversation.turn('Again.'), 'agent.message')).toMatchObject([
      { content: text('Fine.') },
    ]);
  });

  test('a web page in place of a stream is not asked for again, and costs nothing', async () => {
    const { errors, usage } = await turnOn(usual, () => ['<!doctype html><title>Sign in</title>']);
    expect(errors).toMatchObject([{ message: expect.stringMatching(/other than a stream.*Sign in/) }]);
    expect(usage.input_tokens).toBe(0);
  });

  test.each([
    ['breaks off', usual, () => [start, call('write', 'x'.repeat(8000))]],
    [
      'stalls',
      impatient,
      async function* () {
        yield start + call('write', 'x'.repeat(8000));
        await forever();
      },
    ],
  ])(
    'a long call that %s is paid for three times at most, and each is counted',
    async (_, cuttle, answer) => {
      const { events, usage } = await turnOn(cuttle, ...Array(11).fill(answer));
      const spans = ofType(events, 'span.model_request_end');
      expect(spans.map(({ model_usage }) => model_usage.output_tokens)).toEqual([2000, 2000, 2000]);
      expect(usage.output_tokens).toBe(6000);
    },
  );

  test('a server that says nothing after its 200 is counted, and cheap failures leave it its retries', async () => {
    const silent = async function* () {
      yield await forever();
    };
    const { events } = await turnOn(
      impatient,
      () => [],
      () => [],
      () => [],
      silent,
      silent,
    );
    expect(ofType(events, 'agent.message')).toMatchObject([{ content: text('Fine.') }]);
    expect(ofType(events, 'span.model_request_end')[3].model_usage.input_tokens).toBeGreaterThan(500);
  });

  test('a whole response is taken though its connection stays open', async () => {
    const { errors, usage } = await turnOn(usual, async function* () {
      yield start + beginText + say('Hi.') + end;
      await forever();
    });
    expect(errors).toEqual([]);
    expect(usage).toMatchObject({ input_tokens: 700, output_tokens: 9 });
  });

  test('one connection serves turn after turn', async () => {
    const { conversation } = await turnOn(usual);
    const before = provider.connections;
    for (let turn = 0; turn < 10; turn++) await conversation.turn('Again.');
    // A turn may begin before the end of the last one's body has arrived.
    expect(provider.connections - before).toBeLessThan(4);
  });

  test('a response that counts nothing is counted by an estimate', async () => {
    const uncounted = [start, beginText, say('word'.repeat(1000)), end].map((piece) =>
      piece.replace(/_tokens":\d+/g, '_tokens":0'),
    );
    const { usage } = await turnOn(usual, () => uncounted);
    expect(usage.input_tokens).toBeGreaterThan(500);
    expect(usage.output_tokens).toBeCloseTo(1000, -2);
  });

  test('what an interrupted response had used is counted', async () => {
    provider.answers = [
      async function* () {
        yield start + beginText + say('word'.repeat(500));
        await forever();
      },
    ];
    const conversation = await (await usual.converse([], { model })).open({
      event_deltas: ['agent.message'],
    });
    await conversation.send(message('Go.'));
    await conversation.until('event_delta');
    await conversation.send({ type: 'user.interrupt' });
    await conversation.until();
    expect((await conversation.retrieve()).usage.output_tokens).toBe(500);
  });

  test.each([
    [String.raw`{"command":"grep \d f"}`, /not a valid JSON object.*position 18/],
    ['"ls"', /must be an object/],
    [`{"command":${'['.repeat(20_000)}${']'.repeat(20_000)}}`, /at most 100 levels/],
  ])(
    'a call whose input cannot be read does not run, and the model is told why (%#)',
    async (json, reason) => {
      const { events, errors } = await turnOn(usual, () => [start, call('bash', json), end]);
      expect(errors).toEqual([]);
      expect(ofType(events, 'agent.tool_use')).toMatchObject([{ input: { INVALID_JSON: json } }]);
      expect(ofType(events, 'agent.tool_result')).toMatchObject([
        { is_error: true, content: text(expect.stringMatching(reason)) },
      ]);
      expect(provider.requests).toEqual([
        expect.any(String),
        expect.stringContaining('This call did not run'),
      ]);
    },
  );
});

test.each([
  ['usage with no choices', { usage: { prompt_tokens: 700, completion_tokens: 9 } }],
  ['choices of null', { choices: null, usage: { prompt_tokens: 700, completion_tokens: 9 } }],
  [
    'an error of null, and an id that is a number',
    { id: 1, created: '0', error: null, choices: [], usage: { prompt_tokens: 700, completion_tokens: 9 } },
  ],
])('a chunk of Chat Completions with %s is read', async (_, last) => {
  provider.answers = [() => [chunk({ content: 'Hi.' }, 'stop'), frame(last)]];
  const events = await (await usual.converse([], { model: 'vllm' })).turn('Go.');
  expect(ofType(events, 'span.model_request_end')).toMatchObject([
    { is_error: false, model_usage: { input_tokens: 700, output_tokens: 9 } },
  ]);
});

test('a call that its vendor withheld is not paid for again and again, and the model is told', async () => {
  const garbled = () => [frame({ candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }] })];
  Object.assign(provider, { answers: Array(11).fill(garbled), requests: [] });
  const events = await (await usual.converse([], { model: 'google' })).turn('Go.');
  expect(ofType(events, 'session.error')).toMatchObject([
    { error: { message: expect.stringContaining('could not be read') } },
  ]);
  expect(provider.requests.map((request) => request.includes('a call that could not be read'))).toEqual([
    false,
    true,
    true,
  ]);
});
