// The services that can answer a search.

import parseJson from 'secure-json-parse';
import * as z from 'zod';
import { readUpTo } from '../../base/size-limits.js';
import { type ModelUsage, NO_USAGE, type Provider } from '../../model/model.js';
import { decodedBody } from '../../net/bodies.js';
import type { Outbound, Outgoing } from '../../net/outbound.js';
import { Scrubber } from '../../net/scrubber.js';
import type { ModelConfig } from '../../wire/agents.js';
import type { SearchConfig } from '../../wire/web-tools.js';

const MAX_ANSWER_BYTES = 4 * 1024 * 1024;
const BRAVE = 'https://api.search.brave.com/res/v1/web/search';
/** Brave refuses a search that names any other. */
const BRAVE_COUNTRIES =
  'AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB HK ID IN IT JP KR MX MY NL NO NZ PH PL PT RU SA SE TR TW US ZA'.split(
    ' ',
  );

export interface Hit {
  url?: string | null;
  title?: string | null;
  text?: string | null;
}

interface Search {
  query: string;
  config: SearchConfig | undefined;
  model: ModelConfig;
  signal: AbortSignal;
}

/** An engine throws if it fails, or gives an `error` if the failure used tokens. */
export type Engine = (
  search: Search,
) => Promise<{ usage: ModelUsage } & ({ hits: Hit[] } | { error: string })>;

const field = z.string().nullish();
const searxngAnswer = z.object({
  results: z.array(z.object({ url: field, title: field, content: field })),
  unresponsive_engines: z.array(z.unknown()).default([]),
});
const braveAnswer = z.object({
  web: z.object({ results: z.array(z.object({ url: field, title: field, description: field })) }).nullish(),
});

export function searxng(outbound: Outbound, address: string): Engine {
  return async ({ query, signal }) => {
    const url = new URL(address);
    url.pathname = url.pathname.replace(/(\/search)?\/?$/, '/search');
    url.searchParams.set('q', query);
    url.searchParams.set('format', 'json');
    const { results, unresponsive_engines } = await getJson(outbound, url, { signal }, searxngAnswer, {
      403: 'The operator should check that search.formats in its settings.yml has json.',
    });
    if (results.length === 0 && unresponsive_engines.length > 0)
      throw new Error(
        'Nothing was found, and some of the engines behind SearXNG did not answer. Try again later.',
      );
    return { hits: results.map(({ content, ...hit }) => ({ ...hit, text: content })), usage: NO_USAGE };
  };
}

export function brave(outbound: Outbound, apiKey: string, address = BRAVE): Engine {
  const scrubber = new Scrubber();
  scrubber.add(apiKey);
  return async ({ query, config, signal }) => {
    const url = new URL(address);
    const country = BRAVE_COUNTRIES.find((code) => code === config?.user_location?.country);
    const params = { q: query, count: '20', text_decorations: 'false', ...(country && { country }) };
    for (const [name, value] of Object.entries(params)) url.searchParams.set(name, value);
    const headers = { 'x-subscription-token': apiKey };
    const { web } = await getJson(outbound, url, { headers, signal }, braveAnswer, {
      422: 'A query may have 400 characters and 50 words. If this one does, the operator should check CUTTLE_SEARCH_API_KEY.',
    });
    const hits = (web?.results ?? []).map(({ description, ...hit }) => ({ ...hit, text: description }));
    return { hits: scrubber.value(hits), usage: NO_USAGE };
  };
}

/** No error quotes the answer, which could quote the key. `advice` is by status. */
async function getJson<Answer>(
  outbound: Outbound,
  url: URL,
  { headers, signal }: Outgoing,
  schema: z.ZodType<Answer>,
  advice: Record<number, string>,
): Promise<Answer> {
  const response = await outbound.send(url, { headers: { accept: 'application/json', ...headers }, signal });
  const { statusCode = 0 } = response;
  if (statusCode !== 200) {
    response.destroy();
    throw new Error(`The search engine answered ${statusCode}. ${advice[statusCode] ?? ''}`.trim());
  }
  const { bytes } = await readUpTo(decodedBody(response), MAX_ANSWER_BYTES);
  const { data } = schema.safeParse(parseJson.safeParse(bytes));
  if (!data)
    throw new Error(
      "The search engine's answer is not a list of results. The operator should check web_search.url.",
    );
  return data;
}

/** The provider searches only inside a request, so this makes one. Pages come back encrypted, and the passages that it cites do not. */
export function providerSearch(provider: Provider): Engine {
  return async ({ query, config, model: { id, inference_geo }, signal }) => {
    const { allowed_domains, blocked_domains, user_location } = config ?? {};
    const { content, usage } = await provider.respond(
      { id, inference_geo },
      {
        system:
          'Search the web once for exactly the query that you are given. Then report what each useful result says, citing it.',
        serverTools: [
          {
            type: 'web_search_20250305',
            name: 'web_search',
            max_uses: 1,
            allowed_domains,
            blocked_domains,
            user_location,
          },
        ],
        messages: [{ role: 'user', content: query }],
      },
      { signal, onProgress: () => {} },
    );
    // A model that tries a second search is refused it, which takes nothing from the first.
    const outcomes = content
      .filter((block) => block.type === 'web_search_tool_result')
      .map((block) => block.content);
    const found = outcomes.find((outcome) => Array.isArray(outcome));
    if (!found) {
      const [code] = outcomes.flatMap((outcome) => (Array.isArray(outcome) ? [] : outcome.error_code));
      return {
        usage,
        error: code ? `The provider's search failed: ${code}.` : 'The provider made no search.',
      };
    }
    const citations = content
      .flatMap((block) => (block.type === 'text' ? (block.citations ?? []) : []))
      .filter((citation) => citation.type === 'web_search_result_location');
    const passagesOf = (url: string): string[] =>
      citations.flatMap((citation) => (citation.url === url ? citation.cited_text : []));
    return {
      usage,
      hits: found.map(({ url, title }) => ({ url, title, text: [...new Set(passagesOf(url))].join('\n') })),
    };
  };
}
