// Sums of the four kinds of token. The console imports this file, so it imports no code.

interface TokenUsage {
  input_tokens: number;
  output_tokens: number;
  cache_read_input_tokens: number;
  cache_creation_input_tokens: number;
}

/** All that the model read. `input_tokens` alone leaves out what was read from the cache or written to it. */
export function promptTokens(usage: TokenUsage): number {
  return usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
}

export function totalTokens(usage: TokenUsage): number {
  return promptTokens(usage) + usage.output_tokens;
}
