// Tokens are counted in four kinds, which have the same names and order on every page.

import type { RequestSpan } from '../src/wire/inspection.js';
import type { SessionResource } from '../src/wire/sessions.js';

export const TOKEN_KINDS = [
  ['fresh', 'Fresh'],
  ['cache_write', 'Cache write'],
  ['cache_read', 'Cache read'],
  ['output', 'Output'],
] as const;

export type TokenCounts = Record<(typeof TOKEN_KINDS)[number][0], number>;

export function sessionTokens({ usage }: SessionResource): TokenCounts {
  const written = usage.cache_creation;
  return {
    fresh: usage.input_tokens ?? 0,
    cache_write: (written?.ephemeral_5m_input_tokens ?? 0) + (written?.ephemeral_1h_input_tokens ?? 0),
    cache_read: usage.cache_read_input_tokens ?? 0,
    output: usage.output_tokens ?? 0,
  };
}

export function requestTokens(usage: NonNullable<RequestSpan['usage']>): TokenCounts {
  return {
    fresh: usage.input_tokens,
    cache_write: usage.cache_creation_input_tokens,
    cache_read: usage.cache_read_input_tokens,
    output: usage.output_tokens,
  };
}

export function describeTokens(counts: TokenCounts): string {
  return TOKEN_KINDS.map(([kind, name]) => `${name} ${counts[kind].toLocaleString('en')}`).join(' · ');
}
