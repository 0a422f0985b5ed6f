import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { NO_USAGE } from '../../src/model/model.js';
import { costOf } from '../../src/model/prices.js';
import { TOOLSET } from '../support/client.js';
import { ofType } from '../support/conversation.js';
import { expectRefusal, ownDeployment } from '../support/deployment.js';
import { exportOf, upload } from '../transfer/archives.js';

const MILLION = 1_000_000;
const limit = (cents) => ({ type: 'limit', max_list_cost: { amount: `${cents}`, currency: 'USD' } });
const forAnHour = { ephemeral_1h_input_tokens: MILLION, ephemeral_5m_input_tokens: MILLION };
const config = configFrom({
  prices: {
    local: { input: 1, output: 2 },
    'openai/gpt-5': { input: 0, output: 1 },
    'claude-sonnet-5': null,
  },
  providers: {
    openai: { type: 'openai', api_key_env: 'KEY' },
    deepseek: { type: 'openai', base_url: 'https://api.deepseek.com/v1' },
    gateway: { type: 'openai', base_url: 'https://api.openai.com.example.com/v1' },
    aws: { type: 'bedrock', region: 'us-east-1' },
    gcp: { type: 'vertex', region: 'global', project: 'acme' },
    own: { type: 'vllm' },
  },
  models: {
    smart: { provider: 'openai', name: 'gpt-6-sol' },
    'claude-opus-4-7': { provider: 'openai', name: 'gpt-6-sol' },
    quick: { name: 'claude-haiku-4-5' },
    'deep/*': { provider: 'deepseek', name: 'deepseek-*' },
    'gateway/*': { provider: 'gateway', name: '*' },
    'claude-opus-4-6': { provider: 'gateway', name: 'large' },
    'aws/*': { provider: 'aws', name: 'us.anthropic.*' },
    'gcp/*': { provider: 'gcp', name: '*' },
    'openai/gpt-oss-120b': { provider: 'own' },
  },
});
const cost = (model, usage = {}) => costOf(config, model, { ...NO_USAGE, ...usage });
const output = { output_tokens: MILLION };

test.each([
  [{ id: 'claude-sonnet-5-6' }, { input_tokens: MILLION, cache_read_input_tokens: MILLION, ...output }, 1210],
  [{ id: 'claude-opus-5-6' }, { input_tokens: MILLION, cache_read_input_tokens: MILLION, ...output }, 2420],
  [{ id: 'anthropic/claude-sonnet-5-6' }, output, 1000],
  [{ id: 'openai/gpt-6-sol' }, { input_tokens: 100_000, cache_read_input_tokens: 172_000 }, 23.44],
  [{ id: 'openai/gpt-6-sol' }, { input_tokens: 300_000, ...output }, 1620],
  [{ id: 'openai/gpt-5' }, output, 100],
  [{ id: 'azure/gpt-6-sol' }, output, 1000],
  [{ id: 'google/gemini-3.5-flash' }, output, 900],
  [{ id: 'mistral/mistral-large-2512' }, output, 150],
  [{ id: 'xai/grok-4.7' }, output, 600],
  [{ id: 'groq/openai/gpt-oss-120b' }, output, 60],
  [
    { id: 'openrouter/anthropic/claude-sonnet-5' },
    { cache_creation_input_tokens: 2 * MILLION, cache_creation: forAnHour },
    650,
  ],
  [{ id: 'openrouter/deepseek/deepseek-r1:free' }, output, 0],
  [{ id: 'smart' }, output, 1000],
  [{ id: 'quick' }, output, 500],
  [{ id: 'deep/v3.2-exp' }, output, 41],
  [{ id: 'claude-opus-4-7' }, output, 1000],
  [{ id: 'claude-opus-4-6' }, output, 2500],
  [{ id: 'aws/claude-haiku-4-5-20251001-v1:0' }, output, 550],
  [{ id: 'gcp/claude-haiku-4-5@20251001' }, output, 500],
  [{ id: 'scripted' }, output, 0],
  [{ id: 'claude-opus-5-5' }, { input_tokens: MILLION, output_tokens: MILLION }, 2400],
  [{ id: 'claude-opus-5-5' }, { cache_read_input_tokens: MILLION }, 20],
  [{ id: 'claude-opus-5-5' }, { cache_creation_input_tokens: 2 * MILLION, cache_creation: forAnHour }, 1300],
  [{ id: 'claude-opus-5-5', speed: 'fast', inference_geo: 'us' }, { output_tokens: MILLION }, 4400],
  [{ id: 'claude-opus-5-5', speed: 'fast' }, { output_tokens: MILLION, speed: 'standard' }, 2000],
  [{ id: 'claude-haiku-4-5-20251001' }, { input_tokens: MILLION }, 100],
  [{ id: 'claude-haiku-5-5' }, { input_tokens: 100_000 }, 1],
  [{ id: 'claude-haiku-5-5' }, { input_tokens: 100_000, cache_read_input_tokens: 100_000 }, 5.5],
  [{ id: 'local' }, { cache_read_input_tokens: MILLION, output_tokens: MILLION }, 300],
])('%j using %j costs %d cents', (model, usage, cents) => {
  expect(cost(model, usage)).toBeCloseTo(cents);
});

test.each([
  { id: 'claude-opus-9' },
  { id: 'claude-opus-5-5-turbo' },
  { id: 'claude-opus-4-8-turbo' },
  { id: 'google/gemini-3.8-flash-ultra' },
  { id: 'openrouter/openrouter/auto' },
  { id: 'gpt-6-sol' },
  { id: 'gateway/gpt-6-sol' },
  { id: 'openai/gpt-oss-120b' },
  { id: 'ollama/gpt-oss-120b' },
  { id: 'constructor' },
  { id: 'claude-fable-5-2', speed: 'fast' },
  { id: 'claude-sonnet-5' },
])('%j has no price', (model) => {
  expect(cost(model)).toBeUndefined();
});

test('every model that the SDK names has a price', () => {
  const types = readFileSync('node_modules/@anthropic-ai/sdk/resources/messages/messages.d.ts', 'utf8');
  const ids = /^export type Model = .*/m.exec(types)[0].match(/claude-[\w.-]+/g);
  expect(ids).toContain('claude-sonnet-5-6');
  expect(ids.filter((id) => !costOf(configFrom({}), { id }, { ...NO_USAGE, ...output }))).toEqual([]);
});

test('with a default budget, no session starts on a model with no price, however it is made', async () => {
  const config = {
    budgets: { default_cents: null },
    judge: { model: 'other' },
    models: { 'claude-haiku-4-5': { fallbacks: ['other'] } },
  };
  const cuttle = await ownDeployment({ config });
  const earlier = await cuttle.converse(() => ({ text: 'Done.' }), { model: 'other' });
  await earlier.turn('Go.');
  await cuttle.server.stop();
  config.budgets.default_cents = 50;
  await cuttle.server.start();

  const { agent, environment_id } = await earlier.retrieve();
  const { client, beta } = cuttle;
  const refused = (request) =>
    expectRefusal(request, 400, /default_cents.*no price for .*other.* under .*prices/);
  await refused(beta.sessions.create({ agent: agent.id, environment_id }));
  await refused(beta.sessions.create({ agent: agent.id, environment_id, budget: null }));
  await refused(cuttle.converse([], { multiagent: { type: 'coordinator', agents: [agent.id] } }));
  await refused(cuttle.converse([], { model: 'claude-haiku-4-5' }));
  await refused(client.post(`/v1/sessions/${earlier.id}/fork`, { body: {} }));
  const initial_events = [{ type: 'user.message', content: [{ type: 'text', text: 'Go.' }] }];
  await refused(
    beta.deployments.create({ name: 'nightly', agent: agent.id, environment_id, initial_events }),
  );
  const imported = await upload(cuttle, await exportOf(cuttle, earlier.id));
  expect(imported).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining('default_cents') } },
  });

  const free = await cuttle.converse([], { model: 'scripted' });
  expect(ofType(await free.turn('Hello.'), 'agent.message')).not.toEqual([]);
  expect((await free.retrieve()).budget).toEqual(limit(50));
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'auto' } } }];
  await expectRefusal(beta.sessions.update(free.id, { agent: { tools } }), 400, 'no price for "other"');
});

test("the operator's prices and default budget apply, and a budget never runs on without a price", async () => {
  const config = {
    prices: { local: { input: 0, output: 10 } },
    budgets: { default_cents: 50 },
    judge: { model: 'sage' },
  };
  const cuttle = await ownDeployment({ config });
  const reply = { text: 'Done.', usage: { output_tokens: 7000 } };
  const conversation = await cuttle.converse(() => reply, { model: 'local' });
  await conversation.turn('Go.');
  expect(await conversation.retrieve()).toMatchObject({
    budget: limit(50),
    usage: { list_cost: { amount: '7' } },
  });
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'auto' } } }];
  await expectRefusal(cuttle.converse([], { tools }, { budget: limit(5) }), 400, 'no price for "sage"');

  await cuttle.server.stop();
  config.prices = {};
  await cuttle.server.start();
  await conversation.open();
  const [{ error }] = ofType(await conversation.turn('Go.'), 'session.error');
  expect(error.message).toContain('no price for "local"');
  expect(conversation.requests()).toHaveLength(1);
  const renamed = await cuttle.beta.sessions.update(conversation.id, { title: 'Still mine' });
  expect(renamed.usage.list_cost.amount).toBe('7');
});
