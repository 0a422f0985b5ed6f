// Counts of tokens for when the provider has given none.

import {
  type ModelRequest,
  type ModelResponse,
  type ModelUsage,
  NO_USAGE,
  type SpentSoFar,
} from './model.js';

const BYTES_PER_TOKEN = 4;
const MEDIA_TOKENS = 1000;

export function guessTokens(request: ModelRequest): number {
  let media = 0;
  const json = JSON.stringify(request, (key, value) => {
    if (key !== 'source' || value?.type !== 'base64') return value;
    media += 1;
    return undefined;
  });
  return Math.ceil(Buffer.byteLength(json) / BYTES_PER_TOKEN) + media * MEDIA_TOKENS;
}

/** What a response that did not finish has used: the provider's count where it gave one, and otherwise a guess. */
export function usageSoFar(request: ModelRequest, { usage, characters }: SpentSoFar): ModelUsage {
  const counted = usage ?? { ...NO_USAGE, input_tokens: guessTokens(request) };
  const output_tokens = Math.max(counted.output_tokens, Math.ceil(characters / BYTES_PER_TOKEN));
  return { ...counted, output_tokens };
}

/** Some servers count nothing. A budget must hold for those too. */
export function usageOf(request: ModelRequest, { usage, content }: ModelResponse): ModelUsage {
  const counts = [
    usage.input_tokens,
    usage.output_tokens,
    usage.cache_read_input_tokens,
    usage.cache_creation_input_tokens,
  ];
  return counts.some((count) => count > 0)
    ? usage
    : usageSoFar(request, { characters: JSON.stringify(content).length });
}
