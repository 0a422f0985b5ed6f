// How a response ended, and what it used, in the terms that both of OpenAI's protocols have.

import type { ModelResponse } from '../model.js';

export function refusalOf({ stop_reason, refusal }: ModelResponse): string | undefined {
  return stop_reason === 'refusal' ? refusal?.explanation || 'The model refused to answer.' : undefined;
}

export function hitLimit({ stop_reason }: ModelResponse): boolean {
  return stop_reason === 'max_tokens' || stop_reason === 'model_context_window_exceeded';
}

export function unixTime(): number {
  return Math.floor(Date.now() / 1000);
}
