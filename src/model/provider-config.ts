// The `providers` and `models` of the config file.

import * as z from 'zod';
import { httpUrl } from '../wire/hosts.js';
import { SCRIPTED_MODEL } from './capabilities.js';
import { VENDOR_NAMES, VENDORS } from './vendors.js';

export const baseUrl = httpUrl
  .refine((url) => !url.includes('#'), 'Must have no fragment')
  .refine(
    (url) => [...new URL(url).searchParams.keys()].every((name) => !/key|token|secret/i.test(name)),
    'Must hold no key. Name the variable that has it in api_key_env',
  )
  .transform((url) => url.replace(/\/+(\?|$)/, '$1'));
const variable = z
  .string()
  .regex(/^[A-Z_][A-Z0-9_]*$/, 'Must be the name of an environment variable, not a key');
const file = z.string().min(1);
/** It becomes part of a host name. */
const region = z.string().regex(/^[a-z][a-z0-9-]*$/, 'Must be a region, such as us-east-1 or global');

const headers = z.record(
  z.string().regex(/^[\w-]+$/, 'Must be the name of a header'),
  z.union(
    [
      z.string().regex(/^[\x20-\x7e]*$/, 'Must be printable ASCII'),
      z.strictObject({ env: variable }),
      z.strictObject({ file }),
    ],
    {
      error: 'Must be text, {env: VARIABLE} or {file: PATH}',
    },
  ),
);
const address = { base_url: baseUrl.optional(), headers: headers.optional() };
const keyed = { ...address, api_key_env: variable.optional(), api_key_file: file.optional() };
const api = z.enum(['chat', 'responses']).optional();

const provider = z
  .discriminatedUnion('type', [
    z.strictObject({
      type: z.literal('anthropic'),
      ...keyed,
      auth: z.enum(['x-api-key', 'bearer']).default('x-api-key'),
    }),
    z.strictObject({ type: z.literal('bedrock'), ...keyed, region, profile: z.string().min(1).optional() }),
    z.strictObject({
      type: z.literal('vertex'),
      ...address,
      region,
      project: z.string().regex(/^[a-z0-9][a-z0-9.:-]*$/, 'Must be the id of a project'),
      credentials_file: file.optional(),
    }),
    z.strictObject({
      type: z.enum(['openai', 'azure', 'xai', 'openrouter', 'vllm', 'ollama', 'llama.cpp']),
      ...keyed,
      api,
    }),
    z.strictObject({ type: z.enum(['google', 'deepseek', 'mistral', 'groq']), ...keyed }),
  ])
  .refine((given) => given.type !== 'azure' || given.base_url !== undefined, {
    path: ['base_url'],
    error: 'Required. It is the address of your resource, such as https://NAME.openai.azure.com',
  })
  .refine(
    (given) =>
      !needsKey(given.type) || ['base_url', 'api_key_env', 'api_key_file'].some((field) => field in given),
    {
      path: ['api_key_env'],
      error: 'Required, unless there is an api_key_file or a base_url',
    },
  )
  .refine((given) => !('api_key_env' in given && 'api_key_file' in given), {
    path: ['api_key_file'],
    error: 'Give either this or api_key_env',
  });

function needsKey(type: string): boolean {
  return VENDOR_NAMES.some((vendor) => vendor === type && VENDORS[vendor].keyVariables.length > 0);
}

const model = z.strictObject({
  provider: z.string().optional(),
  name: z.string().min(1).optional(),
  window: z.int().min(1024).optional(),
  max_output_tokens: z.int().positive().optional(),
  fallbacks: z
    .array(z.string().regex(/^[^*]{1,256}$/, 'Must be the id of one model'))
    .max(10)
    .optional(),
});

export const providers = z.preprocess((value) => value ?? {}, z.record(z.string(), provider));
export const models = z.preprocess((value) => value ?? {}, z.record(z.string(), model));

export type ProviderConfig = z.output<typeof provider>;
export type ModelEntry = z.output<typeof model>;

export interface RouteConfig {
  providers: Record<string, ProviderConfig>;
  models: Record<string, ModelEntry>;
}

export function checkRoutes(
  config: { providers: z.output<typeof providers>; models: z.output<typeof models> },
  context: z.RefinementCtx,
): void {
  for (const [id, { provider, name }] of Object.entries(config.models)) {
    const refuse = (message: string, ...field: string[]): void =>
      context.addIssue({ code: 'custom', path: ['models', id, ...field], message });
    if (id === SCRIPTED_MODEL) refuse('This id is built in');
    if (id.slice(0, -1).includes('*')) refuse('A * may only come last');
    if (name?.includes('*') && !id.endsWith('*')) refuse('May have a * only if the id ends in one', 'name');
    if (provider !== undefined && !Object.hasOwn(config.providers, provider))
      refuse('Must be one of the names under providers', 'provider');
  }
}

/** The entry with this very id, or else the longest pattern that fits. A `*` in its name is what the pattern's stood for. */
export function entryFor(entries: Record<string, ModelEntry>, id: string): ModelEntry & { name: string } {
  const [pattern = id] = Object.hasOwn(entries, id)
    ? [id]
    : Object.keys(entries)
        .filter((key) => key.endsWith('*') && id.startsWith(key.slice(0, -1)))
        .sort((a, b) => b.length - a.length);
  const entry = Object.hasOwn(entries, pattern) ? entries[pattern] : undefined;
  return { ...entry, name: entry?.name?.replace('*', () => id.slice(pattern.length - 1)) ?? id };
}

/** The models that may answer for an id, in the order that they are tried. It comes first. A fallback's own are not among them. */
export function withFallbacks(entries: Record<string, ModelEntry>, id: string): string[] {
  return [...new Set([id, ...(entryFor(entries, id).fallbacks ?? [])])];
}
