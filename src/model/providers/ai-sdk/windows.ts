// Where each vendor says how many tokens a model can be sent.

import * as z from 'zod';
import type { SdkVendor } from './protocols.js';

/** Fetches JSON from a path that is relative to the base URL. With a body, it posts. */
export type Ask = (path: string, body?: object) => Promise<unknown>;

const tokens = z.int().positive().optional().catch(undefined);
const list = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      max_model_len: tokens,
      context_length: tokens,
      context_window: tokens,
      max_context_length: tokens,
    }),
  ),
});
const gemini = z.object({ inputTokenLimit: tokens });
const props = z.object({ default_generation_settings: z.object({ n_ctx: tokens }) });
const loaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: tokens })) });
const shown = z.object({ parameters: z.string().default('') });

async function listedWindow(name: string, ask: Ask): Promise<number | undefined> {
  const { data } = list.parse(await ask('models'));
  // OpenRouter takes a way of routing after a colon, and lists the model without it.
  const model = data.find(({ id }) => id === name) ?? data.find(({ id }) => id === name.split(':')[0]);
  return model?.max_model_len ?? model?.context_length ?? model?.context_window ?? model?.max_context_length;
}

/** What a slot holds. The model list has what the model was trained on, which is often far more. */
async function llamaWindow(name: string, ask: Ask): Promise<number | undefined> {
  const answer = await ask(`../props?${new URLSearchParams({ model: name, autoload: 'false' })}`);
  return props.parse(answer).default_generation_settings.n_ctx;
}

/** Ollama chooses a window when it loads a model, unless the model's file has one. */
async function ollamaWindow(name: string, ask: Ask): Promise<number | undefined> {
  const { models } = loaded.parse(await ask('../api/ps'));
  const running = models.find((model) => [name, `${name}:latest`].includes(model.name));
  if (running?.context_length) return running.context_length;
  const { parameters } = shown.parse(await ask('../api/show', { model: name }));
  return tokens.parse(Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1]));
}

async function googleWindow(name: string, ask: Ask): Promise<number | undefined> {
  return gemini.parse(await ask(`models/${encodeURIComponent(name)}`)).inputTokenLimit;
}

const FINDERS: Partial<Record<SdkVendor, typeof listedWindow>> = {
  google: googleWindow,
  'llama.cpp': llamaWindow,
  ollama: ollamaWindow,
};

export function windowAt(vendor: SdkVendor, name: string, ask: Ask): Promise<number | undefined> {
  return (FINDERS[vendor] ?? listedWindow)(name, ask);
}
