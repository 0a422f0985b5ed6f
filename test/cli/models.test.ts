// What the command line and the console say of the models that are ready. OpenAI is a stand-in.

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { hasPrice } from '../../src/model/prices.js';
import { listSources } from '../../src/model/sources.js';
import { readyModels, whyNotReady } from '../../src/wire/model-sources.js';
import { standInFor } from '../model/stand-ins/index.js';
import { KEY } from '../model/stand-ins/serve.js';
import { Command, newFolder } from './command.js';

/** A machine with a key for OpenAI alone, on which no server runs. */
async function withOpenAi() {
  const openai = await standInFor('openai-responses');
  const env = {
    CUTTLE_DATA_DIR: join(newFolder(), 'data'),
    OPENAI_API_KEY: KEY,
    OPENAI_BASE_URL: openai.provider.base_url,
  };
  const run = async (...args) => {
    const command = new Command(args, { env });
    return { code: await command.exited, stdout: command.stdout, stderr: command.stderr };
  };
  return { openai, env, run, model: `openai/${openai.name}` };
}

test("run needs only the vendor's variable, and says what to set for a model that is not ready", async () => {
  const { openai, run, model } = await withOpenAi();
  expect(await run('run', 'Go', '--model', model)).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(await run('run', 'Go', '--model', 'google/gemini-3.8-flash')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Set GEMINI_API_KEY.*--model openai\//),
  });
  expect(await run('run', 'Go')).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/Set ANTHROPIC_API_KEY.*--model openai\/.*"scripted"/),
  });
  expect(openai.requests).toHaveLength(1);
});

test('the banner and doctor say which vendors are ready, and doctor tries one only if asked', async () => {
  const { openai, env, run, model } = await withOpenAi();
  const server = new Command(['serve', '--port', '0'], { env });
  await server.shows('Models that are ready: openai/*. Try: cuttle run --model openai/');
  await server.shows('Not set up: claude-*, azure/*, google/*');

  const examine = async (...args) =>
    JSON.parse((await run('doctor', '--json', ...args)).stdout).filter(({ name }) =>
      /providers|model/.test(name),
    );
  const [providers, ...tried] = await examine();
  expect(providers.detail).toMatch(/^openai\/\* +Ready. To try it: cuttle doctor --model openai\//m);
  expect(providers.detail).toMatch(/^mistral\/\* +Set MISTRAL_API_KEY$/m);
  expect([tried, openai.requests]).toEqual([[], []]);
  expect(await examine('--model', model)).toMatchObject([
    providers,
    { status: 'ok', detail: `${model} answered the server` },
  ]);
});

test('every model that is offered is ready, and has a price', () => {
  const vendors = ['ANTHROPIC', 'OPENAI', 'GEMINI', 'DEEPSEEK', 'MISTRAL', 'XAI', 'GROQ', 'OPENROUTER'];
  const env = Object.fromEntries(vendors.map((vendor) => [`${vendor}_API_KEY`, 'dummy']));
  const config = configFrom({});
  const sources = listSources({ settings: {}, config, env });
  const offered = readyModels(sources);
  expect(offered).toHaveLength(10);
  expect(offered.filter((id) => whyNotReady(sources, id) || !hasPrice(config, { id }))).toEqual([]);
});

test.each([
  ['scripted', undefined],
  ['embedded', undefined],
  ['ollama/qwen3', undefined],
  ['google/mine-1', undefined],
  ['google/gemini-3.8-flash', 'GEMINI_API_KEY'],
  ['smart', 'XAI_API_KEY'],
  ['anthropic/claude-sonnet-5-6', 'ANTHROPIC_API_KEY'],
])('%s lacks %s', (id, variable) => {
  const config = configFrom({
    providers: { own: { type: 'vllm' } },
    models: { 'google/mine-*': { provider: 'own' }, smart: { name: 'xai/grok-4.7' } },
  });
  const problem = whyNotReady(listSources({ settings: {}, config, env: {} }, ['embedded']), id);
  expect(problem?.match(/\w+_KEY/)[0]).toBe(variable);
});
