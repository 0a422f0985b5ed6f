// A real server with every provider at once, and one session that goes through them all.

import { expect, test } from 'vitest';
import { bash, ofType, text } from '../support/conversation.js';
import { isForSummary, ownDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { ENV, SECRETIVE_TYPES, standInFor, TYPES } from './stand-ins/index.js';
import { KEY, WINDOW } from './stand-ins/serve.js';

async function everyProvider() {
  const standIns = {};
  const config = { providers: {}, models: {} };
  for (const type of TYPES) {
    standIns[type] = await standInFor(type);
    config.providers[type] = standIns[type].provider;
    config.models[type] = { provider: type, name: standIns[type].name };
  }
  return { standIns, config, cuttle: await ownDeployment({ config, env: ENV }) };
}

function systemOf({ system, systemInstruction, input, messages = input }) {
  return system ?? systemInstruction?.parts[0].text ?? messages?.[0].content;
}

test('each model id goes to its own provider, and any other to the default', async () => {
  const { standIns, cuttle } = await everyProvider();
  for (const [model, standIn] of Object.entries(standIns)) standIn.steps.push({ text: `From ${model}.` });
  await Promise.all(
    [...TYPES, 'elsewhere'].map(async (model) => {
      const conversation = await cuttle.converse([{ text: 'From elsewhere.' }], { model, tools: [] });
      const events = await conversation.turn('Hi.');
      expect(ofType(events, 'agent.message')).toMatchObject([{ content: text(`From ${model}.`) }]);
    }),
  );
});

test("a log goes on under each provider in turn, with all of its calls and none of another's thinking", async () => {
  const { standIns, config, cuttle } = await everyProvider();
  const { providers, models } = config;
  const conversation = await cuttle.converse([], { model: 'roaming' });
  const order = [
    'anthropic',
    'vllm',
    'bedrock',
    'openrouter',
    'vertex',
    'openai-responses',
    'google',
    'deepseek',
    'mistral',
    'xai',
    'groq',
    'openai',
    'anthropic',
  ];
  const ids = ['call_0', 'call_0', '', 'functions.bash:0', 'x'.repeat(100)];

  for (const [turn, type] of order.entries()) {
    await cuttle.server.stop();
    Object.assign(config, { providers: { [type]: providers[type] }, models: { roaming: models[type] } });
    await cuttle.server.start();
    await conversation.open();

    const calls = ids.map((id, index) => ({ ...bash(`echo ran-$((${turn}))-${index}`), id }));
    const { steps, requests } = standIns[type];
    steps.push({ thinking: `Thought of ${type}.`, calls });
    const events = await conversation.turn(`Turn ${turn}.`);
    expect(ofType(events, 'session.error')).toEqual([]);

    const sent = JSON.stringify(requests.at(-1));
    for (let before = 0; before <= turn; before++) expect(sent).toContain(`ran-${before}-4`);
    const thinkers = new Set([...sent.matchAll(/Thought of ([\w.]+)\./g)].map(([, thinker]) => thinker));
    expect([...thinkers]).toEqual(SECRETIVE_TYPES.includes(type) ? [] : [type]);
  }
  expect(JSON.stringify(await conversation.history()) + cuttle.server.stderr).not.toContain(KEY);
}, 120_000);

test('a session outgrows the window at each kind of provider, and goes on', async () => {
  const { standIns, cuttle } = await everyProvider();
  for (const model of ['openai', 'bedrock', 'ollama', 'azure', 'google']) {
    const conversation = await cuttle.converse([], { model, tools: [] });
    for (let turn = 0; turn < 6; turn++) {
      const events = await conversation.turn(`Part ${turn}. ${'word '.repeat(WINDOW / 5)}`);
      expect(ofType(events, 'session.error'), model).toEqual([]);
      expect(ofType(events, 'agent.message'), model).toHaveLength(1);
    }
    const { requests } = standIns[model];
    const summaries = requests.filter((request) => isForSummary({ system: systemOf(request) }));
    expect(summaries, model).not.toEqual([]);
    const largest = Math.max(...requests.map((request) => JSON.stringify(request).length / 4));
    expect(largest, model).toBeLessThan(WINDOW);
  }
});

test('an image is sent whole on each try, and to each kind of fallback', async () => {
  const { standIns, config, cuttle } = await everyProvider();
  const order = ['bedrock', 'openai', 'vertex'];
  await cuttle.server.stop();
  config.models.bedrock.fallbacks = order.slice(1);
  Object.assign(config, { model: { first_retry_seconds: 0.01 } });
  await cuttle.server.start();
  for (const type of order.slice(0, -1))
    standIns[type].steps.push(...Array(2).fill({ error: { status: 503 } }));

  const shot = image(png(2, 2, 20_000));
  const conversation = await cuttle.converse([], { model: 'bedrock', tools: [] });
  expect(ofType(await conversation.turn([shot]), 'agent.message')).toHaveLength(1);
  const hasShot = (request) => JSON.stringify(request).includes(`${shot.source.data}"`);
  expect(order.map((type) => standIns[type].requests.map(hasShot))).toEqual([
    [true, true],
    [true, true],
    [true],
  ]);
});

test('a model that cannot see is asked again without the image', async () => {
  const { standIns, cuttle } = await everyProvider();
  const { steps, requests } = standIns.vllm;
  steps.push(
    { error: { status: 400, message: 'acme/thinker is not a multimodal model' } },
    { text: 'Blind.' },
  );
  const conversation = await cuttle.converse([], { model: 'vllm', tools: [] });
  await conversation.send({ type: 'user.message', content: [...text('See?'), image(png(2, 2))] });
  expect(ofType(await conversation.until(), 'agent.message')).toMatchObject([{ content: text('Blind.') }]);
  expect(requests.map((request) => JSON.stringify(request).includes('image_url'))).toEqual([true, false]);
});
