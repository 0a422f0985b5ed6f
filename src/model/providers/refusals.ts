// What a provider's error means. Each has its own words for the same few things.

import type { IncomingHttpHeaders } from 'node:http';
import { ModelError } from '../model.js';

const OVERFLOW = new RegExp(
  [
    'prompt is too long|exceed context limit', // Anthropic, Vertex
    'input is too long|too many total text bytes', // Bedrock
    'context_length_exceeded|exceeds the context (window|length)', // OpenAI, Ollama
    "maximum context length|maximum model length|model's context length", // vLLM, OpenRouter
    'exceed_context_size_error|exceeds the available context size', // llama.cpp
    'exceeds the maximum number of tokens allowed|maximum prompt length is', // Gemini, Grok
    'prompt too long|prompt exceeds max(imum)? length|exceeded max context length', // Ollama, Z.ai
    'greater than the context length|context length of only|context size has been exceeded', // LM Studio
    'exceeded model token limit|context window exceeds limit|range of input length should be', // Kimi, MiniMax, Qwen
    'reduce the length of the messages|maximum allowed input length|context ?window ?exceeded', // Groq, Poolside, LiteLLM
  ].join('|'),
  'i',
);

/** Each comes as a 429 or a 400, though no wait and no change to the request would mend it. */
const OUT_OF_FUNDS =
  /insufficient_quota|_spend_limit_reached|credit balance|reached your specified (workspace )?API usage limits|used all available credits/i;

/** Google and xAI answer a wrong key with a 400. */
const REFUSED_KEY = /API key not valid|Incorrect API key/;

/** The request is at fault, whatever the status. A model that cannot see is a 404 at OpenRouter, and a 500 at llama.cpp and Ollama. */
const REFUSED_MEDIA = /image input|organization_(media_urls|url_fetch)_disabled/i;

/** OpenAI's and Groq's answer to a request that is alone more than the account may use in a minute. No wait would mend it. */
const OVER_RATE = /Request too large for .*? \(TPM\): Limit (\d+)/;

const STATED_WINDOW = [
  /tokens > (\d+) maximum/,
  /context limit: \d+ \+ \d+ > (\d+)/,
  /(?:context|model|prompt) length (?:is|of) (?:only )?(\d+)/,
  /configured limit of (\d+) tokens/,
  /"n_ctx": ?(\d+)/,
  /context size \((\d+) tokens\)/,
  /number of tokens allowed \(?(\d+)/,
  /model with (\d+) maximum context length/,
  /model token limit: (\d+)/,
  /n_ctx: (\d+)/,
  /input length should be \[1, (\d+)\]/,
  OVER_RATE,
];

/** `body` is an error as the provider sent it, in answer to the request or in the stream. */
export function refusal(
  summary: string,
  status: number,
  body: string,
  { headers = {}, redact }: { headers?: IncomingHttpHeaders; redact?: (text: string) => string } = {},
): ModelError {
  const failure = failureOf(status, body);
  const window = STATED_WINDOW.map((pattern) => Number(pattern.exec(body)?.[1])).find((tokens) => tokens > 0);
  return new ModelError(failure, summary, {
    said: reasonIn(redact?.(body) ?? body),
    status,
    retryAfterMs: retryAfter(headers),
    window: failure === 'overflow' ? window : undefined,
  });
}

/** The status that each kind of error would have had, had it come before the stream. */
const STATUS_BY_NAME: [RegExp, number][] = [
  [/"(type|code)":"(overloaded_error|server_is_overloaded)"/, 529],
  [/"(type|code)":"(rate_limit_\w+|too_many_requests)"/, 429],
  [/"type":"billing_error"/, 402],
  [/"(type|code)":"invalid_\w+"/, 400],
];

/** For an error in the stream, as JSON. Some state a status, and others only a name. */
export function streamRefusal(body: string, status?: number): ModelError {
  const stated = Number(/"(?:status_?code|code)":"?([45]\d\d)\b/i.exec(body)?.[1]) || undefined;
  const named = STATUS_BY_NAME.find(([name]) => name.test(body))?.[1];
  return refusal("The model's stream reported an error", status ?? stated ?? named ?? 500, body);
}

function failureOf(status: number, body: string): ModelError['failure'] {
  if (status === 529) return 'overloaded';
  if (OVER_RATE.test(body)) return 'overflow';
  if (status === 402 || OUT_OF_FUNDS.test(body)) return 'billing';
  if (status === 429) return 'rate_limited';
  if (status === 413 || OVERFLOW.test(body)) return 'overflow';
  if (REFUSED_KEY.test(body)) return 'misconfigured';
  if (status === 400 || status === 422 || REFUSED_MEDIA.test(body)) return 'invalid_request';
  return status >= 500 || [408, 409, 424].includes(status) ? 'unavailable' : 'misconfigured';
}

function reasonIn(body: string): string {
  try {
    // Google wraps an error in a list, and AWS has no `error` around it.
    const [outer] = [JSON.parse(body)].flat();
    const error = outer.error ?? outer.response?.error ?? outer;
    const message = typeof error === 'string' ? error : (error.message ?? error.Message);
    const detail = error.details?.error_code ?? error.param ?? error.metadata?.raw;
    return message.concat(typeof detail === 'string' ? ` (${detail})` : '').slice(0, 2000);
  } catch {
    return body.slice(0, 500);
  }
}

function retryAfter(headers: IncomingHttpHeaders): number | undefined {
  const value = headers['retry-after'] ?? '';
  const candidates = [
    Number.parseFloat(String(headers['retry-after-ms'])),
    Number.parseFloat(value) * 1000,
    Date.parse(value) - Date.now(),
  ];
  return candidates.find((millis) => millis >= 0);
}
