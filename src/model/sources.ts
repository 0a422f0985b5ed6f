// What the banner, `doctor`, the command line and the console tell of the models that a server is set up for.

import type { ListedSource } from '../wire/model-sources.js';
import { Accounts, type ModelSource, type ModelSources } from './accounts.js';
import { DEFAULT_MODEL, SCRIPTED_MODEL } from './capabilities.js';

const CLAUDE = [DEFAULT_MODEL, 'claude-opus-5-6', 'claude-haiku-5-5'];

/** One of each vendor's. Only the operator knows what an Azure account or a local server holds. */
const EXAMPLES = [
  'openai/gpt-6.1-sol',
  'google/gemini-3.8-flash',
  'deepseek/deepseek-v4-pro',
  'mistral/mistral-large-4',
  'xai/grok-4.7',
  'groq/openai/gpt-oss-120b',
  'openrouter/anthropic/claude-sonnet-5.5',
];

/** The default provider comes first. `ownModels` are the ids that an embedding program serves itself. */
export function listSources(given: ModelSources, ownModels: string[] = []): ListedSource[] {
  const { sources } = new Accounts(given);
  const routed = [...sources.filter(isDefault), ...sources.filter((source) => !isDefault(source))].map(
    (source): ListedSource => {
      const { models, from, status, fix } = source;
      return { type: 'model_source', models, from, status, fix, examples: examplesOf(source) };
    },
  );
  const builtIn = [SCRIPTED_MODEL, ...ownModels].map(
    (id): ListedSource => ({
      type: 'model_source',
      models: id,
      from: 'built_in',
      status: 'ready',
      fix: null,
      examples: [],
    }),
  );
  return [...routed.filter(({ models }) => !ownModels.includes(models)), ...builtIn];
}

function isDefault({ from }: ModelSource): boolean {
  return from === 'default';
}

function examplesOf({ models, from }: ModelSource): string[] {
  if (!models.endsWith('*')) return [models];
  if (from === 'default' || models === 'claude-*') return CLAUDE;
  return from === 'vendor' ? EXAMPLES.filter((id) => id.startsWith(models.slice(0, -1))) : [];
}
