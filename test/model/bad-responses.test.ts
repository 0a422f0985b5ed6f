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

/** By the tag in an agent's system prompt. Each request gets the next of `answers`, which each give the pieces of a body. */
const plays = new Map();
let connections = 0;
const server = createServer(async (incoming, response) => {
  if (incoming.method !== 'POST') return response.writeHead(404).end();
  const body = await bodyOf(incoming);
  const { answers, requests } = plays.get(/\[play \d+\]/.exec(body)[0]);
  requests.push(body);
  const { start, beginText, text, end } = PROTOCOLS[incoming.url.split('/')[1]] ?? {};
  const pieces = answers.shift()?.() ?? [start, beginText, text('Fine.'), end];
  response
    .writeHead(200, { 'content-type': pieces[0]?.startsWith('<') ? 'text/html' : 'text/event-stream' })
    .flushHeaders();
  for await (const piece of pieces) {
    if (response.destroyed) return;
    await new Promise((sent) => response.write(piece, sent));
  }
  response.end();
});
server.on('connection', () => connections++);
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
/** What is meant to arrive in time must do so on a busy machine too. */
const impatient = useDeployment({
  config: configWith({ idle_timeout_seconds: 2.5, max_response_seconds: 6 }),
});

async function converse(cuttle, model, ...answers) {
  const [system, requests] = [`[play ${plays.size}]`, []];
  plays.set(system, { answers, requests });
  return { requests, conversation: await cuttle.converse([], { model, system }) };
}

async function turnOn(cuttle, model, ...answers) {
  const { conversation, requests } = await converse(cuttle, model, ...answers);
  const events = await conversation.turn('Go.');
  const { usage } = await conversation.retrieve();
  const errors = ofType(events, 'session.error').map(({ error }) => error);
  return { conversation, requests, events, usage, errors };
}

async function expectOneError(cuttle, model, answer, reason) {
  const { conversation, requests, errors, usage } = await turnOn(cuttle, model, answer);
  expect(errors).toMatchObject([
    {
      type: 'model_request_failed_error',
      message: expect.stringMatching(reason),
      retry_status: { type: 'exhausted' },
    },
  ]);
  expect(requests).toHaveLength(1);
  expect(usage.input_tokens).toBeGreaterThan(500);
  expect(Number(usage.list_cost.amount)).toBeGreaterThan(50);
  expect(ofType(await conversation.turn('Again.'), 'agent.message')).toMatchObject([
    { content: text('Fine.') },
  ]);
}

async function expectThreeTries(cuttle, model, answer) {
  const { events, usage } = await turnOn(cuttle, model, ...Array(11).fill(answer));
  const spans = ofType(events, 'span.model_request_end');
  expect(spans.map(({ model_usage }) => model_usage.output_tokens)).toEqual([2000, 2000, 2000]);
  expect(usage.output_tokens).toBe(6000);
}

async function expectRetriesAfterSilence(model) {
  const empty = () => [];
  const silent = async function* () {
    yield await forever();
  };
  const { events } = await turnOn(impatient, model, empty, empty, empty, silent, silent);
  expect(ofType(events, 'agent.message')).toMatchObject([{ content: text('Fine.') }]);
  expect(ofType(events, 'span.model_request_end')[3].model_usage.input_tokens).toBeGreaterThan(500);
}

// These are one test so that they wait for their time limits together.
test('endless pings end a turn, a stalled call is paid for thrice, silence is tried again, and all are counted', async () => {
  await Promise.all(
    types.flatMap((model) => {
      const { start, call, ping } = PROTOCOLS[model];
      async function* pings() {
        yield start;
        for (;;) yield await sleep(25, ping);
      }
      async function* stalled() {
        yield start + call('write', 'x'.repeat(8000));
        await forever();
      }
      return [
        expectOneError(impatient, model, pings, /not ended after 6 seconds.*max_response_seconds/),
        expectThreeTries(impatient, model, stalled),
        expectRetriesAfterSilence(model),
      ];
    }),
  );
});

describe.each(types)('%s', (model) => {
  const { start, beginText, text: say, call, end } = PROTOCOLS[model];

  function* repeat(opening, piece) {
    yield opening;
    for (let count = 0; count < 4000; count++) yield piece;
  }

  test.each([
    ['a call with no name', () => [start, call(undefined, '{}'), end], /name/],
    [
      'a call with an empty name',
      () => [start, call('', '{}'), end.replace('"stop"', '"tool_calls"')],
      /name/,
    ],
    ['an event that is not JSON', () => [start, 'data: {"half\n\n', end], /could not be read/],
    [
      'text with no end',
      () => repeat(start + beginText, say('word '.repeat(20_000))),
      /4,000,000 characters/,
    ],
    ['a line with no end', () => repeat(`${start}data: `, 'x'.repeat(100_000)), /a line of 16 MB/],
    ['400 MB of comments', () => repeat(start, `: ${'x'.repeat(100_000)}\n\n`), /128 MB/],
  ])('%s ends one turn with an error, and is counted', (_, answer, reason) =>
    expectOneError(usual, model, answer, reason),
  );

  test('a web page in place of a stream is not asked for again, and costs nothing', async () => {
    const { errors, usage } = await turnOn(usual, model, () => ['<!doctype html><title>Sign in</title>']);
    expect(errors).toMatchObject([{ message: expect.stringMatching(/other than a stream.*Sign in/) }]);
    expect(usage.input_tokens).toBe(0);
  });

  test('a long call that breaks off is paid for three times at most, and each is counted', () =>
    expectThreeTries(usual, model, () => [start, call('write', 'x'.repeat(8000))]));

  test('a whole response is taken though its connection stays open', async () => {
    const { errors, usage } = await turnOn(usual, model, async function* () {
      yield start + beginText + say('Hi.') + end;
      await forever();
    });
    expect(errors).toEqual([]);
    expect(usage).toMatchObject({ input_tokens: 700, output_tokens: 9 });
  });

  test('one connection serves turn after turn', async () => {
    const { conversation } = await turnOn(usual, model);
    const before = connections;
    for (let turn = 0; turn < 10; turn++) await conversation.turn('Again.');
    // A turn may begin before the end of the last one's body has arrived.
    expect(connections - before).toBeLessThan(4);
  });

  test('a response that counts nothing is counted by an estimate', async () => {
    const uncounted = [start, beginText, say('word'.repeat(1000)), end].map((piece) =>
      piece.replace(/_tokens":\d+/g, '_tokens":0'),
    );
    const { usage } = await turnOn(usual, model, () => uncounted);
    expect(usage.input_tokens).toBeGreaterThan(500);
    expect(usage.output_tokens).toBeCloseTo(1000, -2);
  });

  test('what an interrupted response had used is counted', async () => {
    const { conversation } = await converse(usual, model, async function* () {
      yield start + beginText + say('word'.repeat(500));
      await forever();
    });
    await conversation.open({ event_deltas: ['agent.message'] });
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
      const { events, errors, requests } = await turnOn(usual, model, () => [start, call('bash', json), end]);
      expect(errors).toEqual([]);
      expect(ofType(events, 'agent.tool_use')).toMatchObject([{ input: { INVALID_JSON: json } }]);
      expect(ofType(events, 'agent.tool_result')).toMatchObject([
        { is_error: true, content: text(expect.stringMatching(reason)) },
      ]);
      expect(requests).toEqual([expect.any(String), expect.stringContaining('This call did not run')]);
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
  const { events } = await turnOn(usual, 'vllm', () => [chunk({ content: 'Hi.' }, 'stop'), frame(last)]);
  expect(ofType(events, 'span.model_request_end')).toMatchObject([
    { is_error: false, model_usage: { input_tokens: 700, output_tokens: 9 } },
  ]);
});

test('a call that its vendor withheld is not paid for again and again, and the model is told', async () => {
  const garbled = () => [frame({ candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }] })];
  const { events, requests } = await turnOn(usual, 'google', ...Array(11).fill(garbled));
  expect(ofType(events, 'session.error')).toMatchObject([
    { error: { message: expect.stringContaining('could not be read') } },
  ]);
  expect(requests.map((request) => request.includes('a call that could not be read'))).toEqual([
    false,
    true,
    true,
  ]);
});
