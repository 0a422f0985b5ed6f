// Whether models answer, for `cuttle doctor`.

import { messageOf } from '../wire/errors.js';
import { type ListedSource, readyModels } from '../wire/model-sources.js';
import { DEFAULT_MODEL, resolveModel } from './capabilities.js';
import { ModelError, type Provider } from './model.js';

const TIMEOUT_SECONDS = 60;

export interface ModelCheck {
  type: 'model_check';
  model: string;
  error: { type: ModelError['failure']; message: string } | null;
}

/** Asks each for one word. */
export function checkModels(
  provider: Provider,
  sources: ListedSource[],
  named: string[] | undefined,
): Promise<ModelCheck[]> {
  return Promise.all([...new Set(named ?? modelsInUse(sources))].map((id) => checkModel(provider, id)));
}

/** A vendor's key may be set for some other program, so nothing is spent on it unasked. With no key at all, the default shows the fix. */
function modelsInUse(sources: ListedSource[]): string[] {
  const listed = sources.flatMap(({ from, models }) =>
    from === 'config' && !models.endsWith('*') ? models : [],
  );
  const ready = readyModels(sources);
  const usesDefault = ready.includes(DEFAULT_MODEL) || ready.length + listed.length === 0;
  return [...(usesDefault ? [DEFAULT_MODEL] : []), ...listed];
}

async function checkModel(provider: Provider, id: string): Promise<ModelCheck> {
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const error = await provider
    .respond(
      resolveModel({ id }),
      { messages: [{ role: 'user', content: [{ type: 'text', text: 'Answer with the one word: ready' }] }] },
      { signal, onProgress() {} },
    )
    .then(
      () => null,
      (error: unknown): ModelCheck['error'] => ({
        type: error instanceof ModelError ? error.failure : 'unavailable',
        message: signal.aborted ? `No answer came in ${TIMEOUT_SECONDS} seconds` : messageOf(error),
      }),
    );
  return { type: 'model_check', model: id, error };
}
