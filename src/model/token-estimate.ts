// The one estimate of tokens, for when the provider has counted none. No tokenizer is at hand, so it goes by size.

import { remembered } from '../base/remembered.js';
import {
  type Message,
  type ModelRequest,
  type ModelResponse,
  type ModelUsage,
  NO_USAGE,
  type SpentSoFar,
} from './model.js';

interface Density {
  /** Of UTF-8. */
  bytesPerToken: number;
  tokensPerMedia: number;
}

/** For charging and for refusing, which must not overstate. It is about right for English. */
export const TYPICAL: Density = { bytesPerToken: 4, tokensPerMedia: 1000 };
/** For keeping within a window, which must not understate. It is about right for code, Chinese and Japanese. */
export const DENSE: Density = { bytesPerToken: 3, tokensPerMedia: 1600 };

/** Of a text, a request or any part of one. It is not rounded, so that parts add up. */
export function estimateTokens(value: string | object, density = TYPICAL): number {
  let media = 0;
  const withoutMedia = (key: string, part: { type?: unknown } | null): unknown => {
    if (key !== 'source' || part?.type !== 'base64') return part;
    media += 1;
    return undefined;
  };
  const text = typeof value === 'string' ? value : JSON.stringify(value, withoutMedia);
  return Buffer.byteLength(text) / density.bytesPerToken + media * density.tokensPerMedia;
}

/** Its settings are not read by the model, apart from the schema of its answer. */
export function estimateRequest({ controls, messages, ...request }: ModelRequest): number {
  const commas = Math.max(messages.length - 1, 0) / TYPICAL.bytesPerToken;
  const frame = estimateTokens({ ...request, messages: [], format: controls?.format }) + commas;
  return Math.ceil(messages.reduce((total, message) => total + estimateMessage(message), frame));
}

const estimateMessage = remembered((message: Message) => estimateTokens(message));

/** What a response that did not finish has used: the provider's count where it gave one, and otherwise a guess. */
export function usageSoFar(request: ModelRequest, { usage, characters }: SpentSoFar): ModelUsage {
  const counted = usage ?? { ...NO_USAGE, input_tokens: estimateRequest(request) };
  const output_tokens = Math.max(counted.output_tokens, Math.ceil(characters / TYPICAL.bytesPerToken));
  return { ...counted, output_tokens };
}

/** Some servers count nothing. A budget must hold for those too. */
export function countedOrEstimated(request: ModelRequest, { usage, content }: ModelResponse): ModelUsage {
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
