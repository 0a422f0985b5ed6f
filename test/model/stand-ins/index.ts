import { pino } from 'pino';
import { expect, onTestFinished, vi } from 'vitest';
import { configFrom } from '../../../src/config/config.js';
import { routeModels } from '../../../src/model/providers/providers.js';
import { chat } from './chat.js';
import { gemini } from './gemini.js';
import { AWS_ENV, bedrock, gateway, vertex } from './messages.js';
import { responses } from './responses.js';
import { KEY } from './serve.js';

/** Each is a server, and how the config that reaches it differs from the server's own type. */
const STAND_INS = {
  anthropic: [gateway, 'anthropic'],
  bedrock: [bedrock, 'bedrock'],
  vertex: [vertex, 'vertex'],
  openai: [chat, 'openai'],
  openrouter: [chat, 'openrouter'],
  vllm: [chat, 'vllm'],
  'llama.cpp': [chat, 'llama.cpp'],
  ollama: [chat, 'ollama'],
  'openai-responses': [responses, 'openai', { api: 'responses' }],
  azure: [responses, 'azure'],
  google: [gemini],
  deepseek: [chat, 'deepseek'],
  mistral: [chat, 'mistral'],
  xai: [responses, 'xai'],
  'xai-chat': [chat, 'xai', { api: 'chat' }],
  groq: [chat, 'groq'],
  'gemini-as-openai': [chat, 'gemini', { type: 'openai' }],
  'deepseek-as-openai': [chat, 'deepseek', { type: 'openai' }],
  'mistral-as-openai': [chat, 'mistral', { type: 'openai' }],
  'mistral-as-vllm': [chat, 'mistral', { type: 'vllm' }],
};
export const TYPES = Object.keys(STAND_INS);
export const CLAUDE_TYPES = ['anthropic', 'bedrock', 'vertex'];
/** These show no text of their reasoning unless they are asked to. */
export const SECRETIVE_TYPES = ['openai', 'openai-responses', 'azure', 'google', 'gemini-as-openai'];

/** Dummy credentials, and no way for a cloud's library to look for others. */
export const ENV = { KEY, ...AWS_ENV, AWS_EC2_METADATA_DISABLED: 'true', METADATA_SERVER_DETECTION: 'none' };

/** A stand-in for one test, which fails if it had to refuse anything. */
export async function standInFor(type: string) {
  const [start, server, config] = STAND_INS[type];
  const standIn = await start(server);
  Object.assign(standIn.provider, config);
  onTestFinished(async () => {
    await standIn.close();
    expect(standIn.refusals, `requests that ${type} would refuse`).toEqual([]);
  });
  return standIn;
}

/** The router in this process, with the id `mine` going to the stand-in. */
export function routedTo(standIn, entry = {}, provider = {}) {
  for (const name of Object.keys(process.env))
    if (/^(AWS|GOOGLE|GCE|GCLOUD)_|_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(ENV)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const router = routeModels({
    settings: { modelBaseUrl: 'http://127.0.0.1:1' },
    config: configFrom({
      providers: { it: { ...standIn.provider, ...provider } },
      models: { mine: { provider: 'it', name: standIn.name, ...entry } },
    }),
    logger: pino({ level: 'silent' }),
  });
  const ask = (request, { model, ...options } = {}) =>
    router.respond(
      { id: 'mine', ...model },
      typeof request === 'string' ? { messages: [{ role: 'user', content: request }] } : request,
      { signal: new AbortController().signal, onProgress() {}, ...options },
    );
  return { ask, router, window: () => router.windowOf('mine') };
}
