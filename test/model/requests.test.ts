// What the model is sent.

import { expect, test } from 'vitest';
import { bash, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { MODEL_KEY } from '../support/server.js';

const cuttle = useDeployment();
const adaptive = (effort) => ({
  max_tokens: 64_000,
  thinking: { type: 'adaptive' },
  output_config: { effort },
});
const withNotes = (effort) => ({ ...adaptive(effort), thinking: { type: 'adaptive', display: 'updates' } });
const budget = { max_tokens: 64_000, thinking: { type: 'enabled', budget_tokens: 8192 } };

test.each([
  ['claude-opus-5-6', withNotes('medium')],
  ['claude-fable-5-2', withNotes('high')],
  ['claude-haiku-5-5', adaptive('medium')],
  ['claude-opus-5', adaptive('high')],
  [{ id: 'claude-opus-4-7', effort: 'xhigh' }, adaptive('xhigh')],
  [
    { id: 'claude-sonnet-4-6', effort: { type: 'max' }, inference_geo: 'us' },
    { ...adaptive('max'), inference_geo: 'us' },
  ],
  [
    { id: 'claude-opus-5-5', speed: 'fast' },
    { ...withNotes('medium'), speed: 'fast' },
  ],
  ['claude-opus-4-5-20251101', { ...budget, output_config: { effort: 'high' } }],
  ['claude-haiku-4-5-20251001', budget],
  ['behind-a-gateway', { max_tokens: 16_384 }],
])('%j is sent just the options that it takes', async (model, expected) => {
  let headers;
  const conversation = await cuttle.converse(
    (_, sent) => {
      headers = sent;
      return { text: 'Yes.' };
    },
    { model },
  );
  await conversation.turn('Hi.');
  const { system, tools, messages, ...options } = conversation.requests()[0];
  expect(options).toEqual({ model: model.id ?? model, stream: true, ...expected });
  expect(headers['x-api-key']).toBe(MODEL_KEY);
  const betas = [
    expected.speed && 'fast-mode-2026-02-01',
    expected.thinking?.display && 'thinking-display-updates-2026-08-18',
  ];
  expect(headers['anthropic-beta'] ?? '').toBe(betas.filter(Boolean).join(','));
  for (const tool of tools) expect(tool.eager_input_streaming).toBe(expected.thinking && true);
});

test('each request extends the last, with cache marks at the end of both and on the system prompt', async () => {
  const step = { thinking: 'Hm.', calls: [bash('echo a'), bash('echo b')] };
  const conversation = await cuttle.converse([step, step, { text: 'Done.' }]);
  await conversation.turn('One.');
  await conversation.turn('Two.');

  const unmarked = ({ system, tools, messages }) =>
    JSON.stringify([system, tools, ...messages], (key, value) =>
      key === 'cache_control' ? undefined : value,
    ).slice(0, -1);
  const requests = conversation.requests();
  expect(requests).toHaveLength(4);
  for (const [index, request] of requests.slice(1).entries()) {
    const before = requests[index];
    expect(unmarked(request).startsWith(unmarked(before))).toBe(true);
    const marked = request.messages.flatMap(({ content }, place) =>
      content.at(-1).cache_control ? place : [],
    );
    expect(marked).toEqual([before.messages.length - 1, request.messages.length - 1]);
    expect(request.system[0].cache_control).toEqual({ type: 'ephemeral' });
  }
});

test('a provider that quotes its key in an error does not put it in the log', async () => {
  const conversation = await cuttle.converse([{ error: { status: 401, message: `Bad key ${MODEL_KEY}` } }]);
  const history = JSON.stringify(await conversation.turn('Hi.'));
  expect(history).toContain('401: Bad key [key]');
  expect(history).not.toContain(MODEL_KEY);
});

test("Claude's notes between calls are shown, and its reasoning is not", async () => {
  const steps = [
    { thinking: 'Checking the tests.', calls: [bash('true')] },
    { thinking: 'Hm.', text: 'Done.' },
  ];
  const notesOn = async (model) =>
    ofType(await (await cuttle.converse(steps, { model })).turn('Go.'), 'agent.thinking').map(
      ({ note }) => note,
    );
  expect(await notesOn('claude-sonnet-5-6')).toEqual(['Checking the tests.', undefined]);
  expect(await notesOn('claude-sonnet-4-6')).toEqual([undefined, undefined]);
});

test('a gateway that refuses the betas is sent none from then on', async () => {
  const refusal = {
    error: { status: 400, message: 'tools.0.custom.eager_input_streaming: Extra inputs are not permitted' },
  };
  const conversation = await cuttle.converse(
    ({ tools }, headers) =>
      tools[0].eager_input_streaming || headers['anthropic-beta'] ? refusal : { text: 'Yes.' },
    { model: 'claude-opus-5-6-at-a-gateway' },
  );
  for (const content of ['One.', 'Two.'])
    expect(ofType(await conversation.turn(content), 'session.error')).toEqual([]);
  expect(conversation.requests().map(({ thinking }) => thinking.display)).toEqual([
    'updates',
    undefined,
    undefined,
  ]);
  expect(conversation.requests().at(-1).tools).toHaveLength(conversation.requests()[0].tools.length);
});
