// Where an id goes with no config file, and which credentials go with it.

import { describe, expect, onTestFinished, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { readSettings } from '../../src/config/settings.js';
import { Accounts } from '../../src/model/accounts.js';
import { ofType, text } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { routedTo, standInFor } from './stand-ins/index.js';
import { KEY, sendJson, serve } from './stand-ins/serve.js';

const accountsOf = (env, config = {}) =>
  new Accounts({ settings: readSettings({}, env), config: configFrom(config), env });

function destination(id, env, config = {}) {
  const { account, entry } = accountsOf(env, config).destinationOf(id);
  return {
    ...account.provider,
    name: entry.name,
    key: account.apiKey,
    fix: account.fix,
    headers: account.headers,
  };
}

test.each([
  ['openai/gpt-6', 'OPENAI_API_KEY', 'openai', 'gpt-6'],
  ['google/gemini-3-pro', 'GEMINI_API_KEY', 'google', 'gemini-3-pro'],
  ['google/gemini-3-pro', 'GOOGLE_API_KEY', 'google', 'gemini-3-pro'],
  ['deepseek/deepseek-v4-pro', 'DEEPSEEK_API_KEY', 'deepseek', 'deepseek-v4-pro'],
  ['mistral/devstral-latest', 'MISTRAL_API_KEY', 'mistral', 'devstral-latest'],
  ['xai/grok-4', 'XAI_API_KEY', 'xai', 'grok-4'],
  ['groq/openai/gpt-oss-120b', 'GROQ_API_KEY', 'groq', 'openai/gpt-oss-120b'],
  ['openrouter/google/gemma', 'OPENROUTER_API_KEY', 'openrouter', 'google/gemma'],
  ['anthropic/claude-opus-5', 'ANTHROPIC_API_KEY', 'anthropic', 'claude-opus-5'],
  ['claude-opus-5', 'ANTHROPIC_API_KEY', 'anthropic', 'claude-opus-5'],
])('%s needs only %s', (id, variable, type, name) => {
  expect(destination(id, { [variable]: ' its-own\n' })).toMatchObject({
    type,
    name,
    key: 'its-own',
    fix: undefined,
  });
  expect(destination(id, { OTHER_API_KEY: 'other' })).toMatchObject({
    key: undefined,
    fix: expect.stringMatching(/^Set \w+_API_KEY/),
  });
});

test.each([
  ['ollama', 'OLLAMA_HOST', '0.0.0.0', 'http://0.0.0.0:11434/v1'],
  ['ollama', 'OLLAMA_HOST', ':8000', 'http://127.0.0.1:8000/v1'],
  ['ollama', 'OLLAMA_HOST', 'gpu.example:80', 'http://gpu.example/v1'],
  ['ollama', 'OLLAMA_HOST', 'https://gpu.example/', 'https://gpu.example/v1'],
  ['ollama', 'OLLAMA_HOST', 'http://gpu.example:11434/v1/', 'http://gpu.example:11434/v1'],
  ['openai', 'OPENAI_BASE_URL', 'https://proxy.example/llm/', 'https://proxy.example/llm'],
  ['groq', 'GROQ_BASE_URL', 'https://proxy.example', 'https://proxy.example/openai/v1'],
  ['azure', 'AZURE_OPENAI_ENDPOINT', 'https://acme.openai.azure.com/', 'https://acme.openai.azure.com'],
])('%s follows %s=%s', (vendor, variable, value, base_url) => {
  expect(destination(`${vendor}/any`, { [variable]: value })).toMatchObject({ base_url });
});

test('an address that cannot be read is not replaced by the usual one', () => {
  const { fix } = destination('openai/gpt-6', { OPENAI_API_KEY: 'key', OPENAI_BASE_URL: 'ftp://proxy' });
  expect(fix).toBe('Set OPENAI_BASE_URL to an http or https URL');
});

describe("a vendor's own variables go only to that vendor", () => {
  const theirs = { ANTHROPIC_API_KEY: 'claude', ANTHROPIC_WORKSPACE_ID: 'wrkspc_1', OPENAI_API_KEY: 'gpt' };

  test.each(['https://gateway.example', 'http://api.anthropic.com', 'https://api.anthropic.com.example'])(
    'not to %s',
    (base_url) => {
      for (const name of ['claude-opus-5', 'openai/gpt-6'])
        expect(destination(name, { ...theirs, CUTTLE_MODEL_BASE_URL: base_url })).toEqual(
          expect.objectContaining({ base_url, name, key: undefined, headers: {} }),
        );
    },
  );

  test('not to an address in the config', () => {
    const config = {
      providers: { proxy: { type: 'openai', base_url: 'https://proxy.example' } },
      models: { 'openai/*': { provider: 'proxy', name: '*' } },
    };
    expect(destination('openai/gpt-6', theirs, config)).toMatchObject({ name: 'gpt-6', key: undefined });
  });

  test("and Cuttle's own key goes nowhere", () => {
    for (const env of [
      { ANTHROPIC_API_KEY: 'cuttle_abc' },
      { ANTHROPIC_API_KEY: 'mine', CUTTLE_API_KEY: 'mine' },
    ])
      expect(destination('claude-opus-5', env).key).toBeUndefined();
    expect(
      destination('claude-opus-5', { ...theirs, ANTHROPIC_BASE_URL: 'http://127.0.0.1:4747' }),
    ).toMatchObject({
      base_url: 'https://api.anthropic.com',
      key: 'claude',
      headers: { 'anthropic-workspace-id': 'wrkspc_1' },
    });
  });
});

test('a server with no config file answers on a vendor whose variables are set, and names the one that is not', async () => {
  const google = await standInFor('google');
  const env = {
    CUTTLE_MODEL_BASE_URL: undefined,
    CUTTLE_MODEL_API_KEY: undefined,
    GEMINI_API_KEY: KEY,
    GOOGLE_GEMINI_BASE_URL: google.provider.base_url,
  };
  const cuttle = await ownDeployment({ env });
  const turn = async (model) => (await cuttle.converse([], { model, tools: [] })).turn('Hi.');
  expect(ofType(await turn(`google/${google.name}`), 'agent.message')).toMatchObject([
    { content: text('Done.') },
  ]);
  const [{ error }] = ofType(await turn('mistral/devstral-latest'), 'session.error');
  expect(error.message).toContain('no key for mistral/devstral-latest. Set MISTRAL_API_KEY');
});

test('CUTTLE_MODEL_WORKSPACE_ID is sent with each request', async () => {
  const cuttle = await ownDeployment({ env: { CUTTLE_MODEL_WORKSPACE_ID: 'wrkspc_1' } });
  const conversation = await cuttle.converse((_, headers) => ({ text: headers['anthropic-workspace-id'] }));
  expect(ofType(await conversation.turn('Hi.'), 'agent.message')).toMatchObject([
    { content: text('wrkspc_1') },
  ]);
});

/** Refuses every request, and quotes it. */
async function echo(type, path = '') {
  const standIn = await serve(
    (_, { url, headers }, response) =>
      sendJson(response, 403, { error: { message: `${url} ${headers['x-team']} ${headers['x-pass']}` } }),
    () => ({}),
  );
  onTestFinished(() => standIn.close());
  return { name: 'any', provider: { type, base_url: standIn.url + path, api_key_env: 'KEY' } };
}

test.each(['anthropic', 'bedrock', 'openai', 'google', 'mistral', 'xai'])(
  '%s is sent extra headers and the query of its address, and a header from a variable is a secret',
  async (type) => {
    const provider = {
      headers: { 'X-Team': 'blue', 'x-pass': { env: 'AWS_SECRET_ACCESS_KEY' } },
      ...(type === 'bedrock' && { region: 'us-east-1' }),
    };
    const { ask } = routedTo(await echo(type, '/v1/?tenant=7'), {}, provider);
    await expect(ask('Hi.')).rejects.toThrow(/403: \/v1\/\w\S+[?&]tenant=7 blue \[key\]$/);
  },
);

test.each([
  ['', '/openai/v1/responses'],
  ['/openai/v1/', '/openai/v1/responses'],
  ['/openai/v1?api-version=preview', '/openai/v1/responses?api-version=preview'],
  ['?api-version=2025-04-01-preview', '/openai/responses?api-version=2025-04-01-preview'],
  ['/openai/responses?api-version=2025-04-01-preview', '/openai/responses?api-version=2025-04-01-preview'],
  [
    '/openai/deployments/a?api-version=2024-10-21',
    '/openai/deployments/a/chat/completions?api-version=2024-10-21',
  ],
  [
    '/openai/deployments/a/chat/completions?api-version=2024-10-21',
    '/openai/deployments/a/chat/completions?api-version=2024-10-21',
  ],
])("Azure's address with %j is asked at %s", async (given, asked) => {
  await expect(routedTo(await echo('azure', given)).ask('Hi.')).rejects.toThrow(`403: ${asked} `);
});

test("a provider's betas are added to Cuttle's own", async () => {
  const standIn = await serve(
    (_, { headers }, response) => sendJson(response, 403, { error: headers['anthropic-beta'] }),
    () => ({}),
  );
  onTestFinished(() => standIn.close());
  const provider = { type: 'anthropic', base_url: standIn.url, headers: { 'Anthropic-Beta': 'mine' } };
  await expect(routedTo({ name: 'claude-sonnet-5-6', provider }).ask('Hi.')).rejects.toThrow(
    /: thinking-display\S+,mine$/,
  );
});

test('a key in an address is refused', () => {
  const providers = { it: { type: 'google', base_url: 'https://proxy.example/?key=hush' } };
  expect(() => configFrom({ providers })).toThrow('Must hold no key');
});
