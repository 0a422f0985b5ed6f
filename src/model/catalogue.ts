// What vendors list for their models, from the data that the build takes from @pydantic/genai-prices.

import { createRequire } from 'node:module';
import type { ConditionalPrice, MatchLogic, ModelInfo, ModelPrice, Provider } from '@pydantic/genai-prices';
import { LRUCache } from 'lru-cache';
import type { Price, Rates } from './price-table.js';

type Listing = Pick<ModelInfo, 'match' | 'prices' | 'context_window'>;

/** Each file is read once, when it is first wanted. */
const require = createRequire(import.meta.url);

/** The catalogue's name for the vendor behind each type of provider. What people serve themselves has none. */
const VENDORS = new Map(
  Object.entries({
    anthropic: 'anthropic',
    vertex: 'anthropic',
    bedrock: 'aws',
    openai: 'openai',
    azure: 'azure',
    google: 'google',
    deepseek: 'deepseek',
    mistral: 'mistral',
    xai: 'x-ai',
    groq: 'groq',
    openrouter: 'openrouter',
  }),
);

/** What follows a model's name in the name of one of its snapshots. */
const SNAPSHOT = /([-@]\d{8}|-\d{4}-\d\d-\d\d)$/;
const BEDROCK_VERSION = /-v1:0$/;

function claude(input: number, output: number, cache_read: number): Rates {
  return { input, output, cache_read, cache_write_5m: input * 1.25, cache_write_1h: input * 2 };
}

/** Anthropic's models that the catalogue lacks, from https://platform.claude.com/docs/en/about-claude/pricing. */
const UNLISTED = new Map(
  Object.entries({
    'claude-opus-5-6': claude(4, 20, 0.2),
    'claude-sonnet-5-6': claude(2, 10, 0.1),
    'claude-fable-5-2': claude(8, 40, 0.2),
    'claude-mythos-5-2': claude(8, 40, 0.2),
    'claude-mythos-5-1': claude(10, 50, 0.25),
    'claude-mythos-5': claude(10, 50, 1),
  }),
);

/** The catalogue has no prices for fast mode. In it, these cost twice as much. */
const WITH_FAST_MODE = ['claude-opus-5-5', 'claude-opus-5', 'claude-opus-4-8'];

/** A provider, as far as it decides whose prices apply. */
export interface Seller {
  type: string;
  base_url?: string;
}

/** The price at this moment, since some change on a date or with the hour. */
export function listedPrice(seller: Seller, name: string): Price | undefined {
  const vendor = vendorOf(seller);
  const listed = inForce(listing(vendor, name)?.prices ?? []);
  const price = listed && priceFrom(listed, name);
  if (vendor !== 'anthropic') return price;
  const model = name.replace(SNAPSHOT, '');
  const rates = price ?? UNLISTED.get(model);
  return rates && { ...rates, fast: WITH_FAST_MODE.includes(model) ? 2 : undefined };
}

export function listedLimits(type: string, name: string): { window?: number } {
  return { window: listing(VENDORS.get(type), name)?.context_window };
}

/** Many speak a vendor's protocol, so an address counts for more than a type. */
function vendorOf({ type, base_url }: Seller): string | undefined {
  if (base_url === undefined || type === 'vertex') return VENDORS.get(type);
  const { origin, href } = new URL(base_url);
  const vendors: Pick<Provider, 'id' | 'api_pattern'>[] = require('#prices/addresses');
  // A pattern also fits a host that only begins like the vendor's.
  return vendors.find(({ api_pattern }) => href.match(`^(?:${api_pattern})`)?.[0].startsWith(origin))?.id;
}

function priceFrom(listed: ModelPrice, name: string): Price | undefined {
  const { input_mtok: input, output_mtok: output } = listed;
  // An entry with no rates may be free, or may cost whatever the model that it picks does.
  if (input === undefined || output === undefined)
    return name.endsWith(':free') ? { input: 0, output: 0 } : undefined;
  const ratesAt = (tokens: number): Rates => {
    const rate = (given: NonNullable<ModelPrice[string]>): number =>
      typeof given === 'number'
        ? given
        : (given.tiers.findLast(({ start }) => tokens > start)?.price ?? given.base);
    const { cache_read_mtok = input, cache_write_mtok = input, cache_write_1h_mtok } = listed;
    return {
      input: rate(input),
      output: rate(output),
      cache_read: rate(cache_read_mtok),
      cache_write_5m: rate(cache_write_mtok),
      // Only Claude keeps a cache for an hour, and not every reseller's entry has the rate.
      cache_write_1h: cache_write_1h_mtok === undefined ? rate(input) * 2 : rate(cache_write_1h_mtok),
    };
  };
  // Of several tiers, the last one's rates apply from where the first begins, so that nothing is undercounted.
  const above = typeof input === 'number' ? undefined : input.tiers[0]?.start;
  return { ...ratesAt(0), long: above ? { above, ...ratesAt(Number.POSITIVE_INFINITY) } : undefined };
}

/** Every response is priced, and a search of the catalogue takes longer than the rest of that. */
const found = new LRUCache<string, { listing?: Listing }>({ max: 1000 });

function listing(vendor: string | undefined, name: string): Listing | undefined {
  const key = `${vendor} ${name}`;
  if (!found.has(key)) found.set(key, { listing: search(vendor, name) });
  return found.get(key)?.listing;
}

function search(vendor: string | undefined, name: string): Listing | undefined {
  const listings: Listing[] = vendor ? require(`#prices/${vendor}`) : [];
  const named = (wanted: string): Listing | undefined =>
    listings.find(({ match }) => spellsOut(match, wanted.toLowerCase()));
  return named(name) ?? named(name.replace(BEDROCK_VERSION, '')) ?? named(name.replace(SNAPSHOT, ''));
}

/** The catalogue would also take any name that begins like a model's, and so price a new "-pro" as the plain one. */
function spellsOut(match: MatchLogic, name: string): boolean {
  if ('or' in match) return match.or.some((part) => spellsOut(part, name));
  if ('and' in match) return match.and.some((part) => spellsOut(part, name));
  if ('regex' in match) return new RegExp(match.regex).exec(name)?.[0] === name;
  return Object.values(match).some((text) => text.toLowerCase() === name);
}

/** Of several prices, the last that applies is the one in force. */
function inForce(prices: Listing['prices']): ModelPrice | undefined {
  const now = new Date().toISOString();
  const time = now.slice('YYYY-MM-DDT'.length);
  const applies = ({ constraint }: ConditionalPrice): boolean => {
    if (constraint?.type !== 'time_of_date') return !constraint || now >= constraint.start_date;
    const [hasBegun, hasEnded] = [
      time >= constraint.start_time.replace('Z', ''),
      time >= constraint.end_time.replace('Z', ''),
    ];
    return constraint.start_time < constraint.end_time ? hasBegun && !hasEnded : hasBegun || !hasEnded;
  };
  return Array.isArray(prices) ? prices.findLast(applies)?.prices : prices;
}
