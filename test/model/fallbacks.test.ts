import { describe, expect, test } from 'vitest';
import { logOf } from '../forks/forking.js';
import { bash, ofType, text } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { skipPostgres } from '../support/postgres.js';
import { TestServer } from '../support/server.js';

const config = {
  models: { first: { fallbacks: ['second', 'third'] } },
  prices: {
    first: { input: 0, output: 0 },
    second: { input: 0, output: 1000 },
    third: { input: 0, output: 0 },
  },
  model: { max_retries: 3, first_retry_seconds: 0.01 },
};
const OVERLOADED = { error: { status: 529 } };
const said = (events) => ofType(events, 'agent.message').map(({ content }) => content[0].text);

/** Each model plays its own steps in order, and then the last for good. */
async function converse(cuttle, steps, params = {}) {
  const next = ({ model }) => (steps[model].length > 1 ? steps[model].shift() : steps[model][0]);
  const conversation = await cuttle.converse(next, { model: 'first', ...params });
  return Object.assign(conversation, { asked: () => conversation.requests().map(({ model }) => model) });
}

async function expectFallback(cuttle) {
  const usage = { output_tokens: 100 };
  const conversation = await converse(cuttle, {
    first: [OVERLOADED, OVERLOADED, { text: 'Back.' }],
    second: [
      { thinking: 'Hm.', calls: [bash('echo ran')], usage },
      { text: 'Instead.', usage },
    ],
  });
  const events = await conversation.turn('Go.');
  expect(said(events)).toEqual(['Instead.']);
  expect(ofType(events, 'agent.tool_result')).toMatchObject([{ content: text('ran') }]);
  expect(JSON.stringify(conversation.requests().at(-1))).toContain('Hm.');
  expect(ofType(events, 'session.error')).toMatchObject([
    {
      error: {
        type: 'model_overloaded_error',
        message: expect.stringMatching(/^first failed, so the turn goes on with second/),
      },
    },
  ]);
  expect(await logOf(conversation, { types: 'model.fallback' })).toMatchObject([
    { from: 'first', to: 'second' },
  ]);
  const path = `/v1/sessions/${conversation.id}`;
  expect((await cuttle.client.get(`${path}/events/${events.at(-1).id}/request`)).request).toMatchObject({
    model: 'second',
    messages: { length: 3 },
  });
  const { spans } = await cuttle.client.get(`${path}/timeline`);
  expect(spans.filter(({ kind }) => kind === 'model').map(({ name }) => name)).toEqual(conversation.asked());
  expect((await conversation.retrieve()).usage.list_cost.amount).toBe('20');

  expect(said(await conversation.turn('Again.'))).toEqual(['Back.']);
  expect(conversation.asked()).toEqual(['first', 'first', 'second', 'second', 'first']);
}

describe('a model with fallbacks', () => {
  const cuttle = useDeployment({ config });

  test('gives way for the rest of the turn, which says so and is priced by who answered', () =>
    expectFallback(cuttle));

  test.each([
    [
      'one failure is tried again',
      { first: [{ error: { status: 500 } }, { text: 'Yes.' }] },
      ['first', 'first'],
    ],
    [
      'a long wait is not waited out',
      { first: [{ error: { status: 429, headers: { 'retry-after': '7200' } } }], second: [{ text: 'Yes.' }] },
      ['first', 'second'],
    ],
    [
      'a fallback that cannot be used is not asked again, and ends nothing',
      {
        first: [OVERLOADED, OVERLOADED, OVERLOADED, { text: 'Yes.' }],
        second: [{ error: { status: 401 } }],
        third: [{ error: { status: 400, message: 'It does not support tools' } }],
      },
      ['first', 'first', 'second', 'third', 'first', 'first'],
    ],
    [
      "one model's wait is not another's",
      {
        first: [{ error: { status: 429, headers: { 'retry-after': '600' } } }],
        second: [OVERLOADED, OVERLOADED, { text: 'Yes.' }],
        third: [{ error: { status: 402 } }],
      },
      ['first', 'second', 'second', 'third', 'second'],
    ],
  ])('%s', async (_, steps, asked) => {
    const conversation = await converse(cuttle, steps);
    expect(said(await conversation.turn('Go.'))).toEqual(['Yes.']);
    expect(conversation.asked()).toEqual(asked);
  });

  test.each([
    ['a request that is refused is not offered round', 400, 1],
    ['the retries run out in the end', 529, 12],
  ])('%s', async (_, status, requests) => {
    const failing = [{ error: { status } }];
    const conversation = await converse(cuttle, { first: failing, second: failing, third: failing });
    expect((await conversation.turn('Go.')).at(-1).stop_reason.type).toBe('retries_exhausted');
    expect(conversation.asked()).toHaveLength(requests);
  });
});

test('the context is cut to fit a smaller fallback only when no other model is left', async () => {
  const cuttle = await ownDeployment({ config: { ...config, models: { first: { fallbacks: ['second'] } } } });
  const steps = [{ text: 'One.' }, OVERLOADED, OVERLOADED, { text: 'Two.' }, OVERLOADED];
  const conversation = await cuttle.converse(
    (request) => {
      const tokens = JSON.stringify(request).length >> 2;
      if (request.model === 'first') return steps.length > 1 ? steps.shift() : steps[0];
      return tokens > 8000
        ? { error: { status: 400, message: `prompt is too long: ${tokens} tokens > 8000 maximum` } }
        : { text: 'Small.' };
    },
    { model: 'first', tools: [] },
  );
  await conversation.turn('word '.repeat(20_000));
  expect(said(await conversation.turn('More.'))).toEqual(['Two.']);
  expect(JSON.stringify(conversation.requests().at(-1)).length).toBeGreaterThan(100_000);
  expect(said(await conversation.turn('And more.'))).toEqual(['Small.']);
});

test.skipIf(skipPostgres)(
  'a harness node falls back through the gateway, and counts what a broken response used',
  async () => {
    const cuttle = await ownDeployment({ config, nodes: ['api,hands', 'harness'] });
    await expectFallback(cuttle);
    const broken = { text: 'word'.repeat(30), midStream: () => Promise.reject(new Error()) };
    const conversation = await converse(cuttle, { first: [broken, { text: 'Yes.' }] });
    const shot = image(png(2, 2));
    const [failed] = ofType(await conversation.turn([shot]), 'span.model_request_end');
    expect(failed).toMatchObject({ is_error: true, model_usage: { output_tokens: 30 } });
    expect(conversation.requests().map(({ messages }) => messages[0].content.at(-1).source)).toEqual([
      shot.source,
      shot.source,
    ]);
  },
);

test('a fallback that has no key stops the start', async () => {
  const server = new TestServer({
    env: { CUTTLE_MODEL_BASE_URL: undefined },
    config: { models: { 'claude-*': { fallbacks: ['openai/gpt-6'] } } },
  });
  await expect(server.start()).rejects.toThrow('openai/gpt-6 cannot be used. Set OPENAI_API_KEY');
  await server.destroy();
});
