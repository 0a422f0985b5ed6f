import type { ModelConfig } from '../wire/agents.js';
import { promptTokens } from '../wire/tokens.js';
import { SCRIPTED_MODEL } from './capabilities.js';
import { listedPrice } from './catalogue.js';
import type { ModelUsage } from './model.js';
import type { Price } from './price-table.js';
import type { RouteConfig } from './provider-config.js';
import { entryFor } from './provider-config.js';
import { splitVendor } from './vendors.js';

export interface PriceConfig extends RouteConfig {
  prices: Record<string, Price | null>;
}

const FREE: Price = { input: 0, output: 0, fast: 1 };
const ANTHROPIC = { type: 'anthropic' };
const US_ONLY = 1.1;
const CENTS_PER_MILLIONTH = 100 / 1_000_000;

export function hasPrice(config: PriceConfig, model: ModelConfig): boolean {
  return priceOf(config, model) !== undefined;
}

/** In US cents, unrounded. Nothing if the model has no price. */
export function costOf(config: PriceConfig, model: ModelConfig, usage: ModelUsage): number | undefined {
  const speed = usage.speed ?? model.speed;
  const found = priceOf(config, { ...model, speed });
  if (!found) return undefined;
  const { input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens } = usage;
  const rate = found.long && promptTokens(usage) > found.long.above ? found.long : found;
  const forAnHour = usage.cache_creation?.ephemeral_1h_input_tokens ?? 0;
  const millionths =
    input_tokens * rate.input +
    output_tokens * rate.output +
    cache_read_input_tokens * (rate.cache_read ?? rate.input) +
    (cache_creation_input_tokens - forAnHour) * (rate.cache_write_5m ?? rate.input) +
    forAnHour * (rate.cache_write_1h ?? rate.input);
  const premium = ((speed === 'fast' && found.fast) || 1) * (model.inference_geo === 'us' ? US_ONLY : 1);
  return millionths * premium * CENTS_PER_MILLIONTH;
}

/** A dated snapshot costs what its model does. No price is guessed from a like name. */
function priceOf(config: PriceConfig, { id, speed }: ModelConfig): Price | undefined {
  const own = [id, id.replace(/-\d{8}$/, '')].find((name) => Object.hasOwn(config.prices, name));
  const found = own === undefined ? listPriceOf(config, id) : config.prices[own];
  return found && (speed !== 'fast' || found.fast) ? found : undefined;
}

/** The id of one of Anthropic's models keeps its price behind a gateway, or under a name that nobody lists. */
function listPriceOf(config: PriceConfig, id: string): Price | undefined {
  if (id === SCRIPTED_MODEL) return FREE;
  return routedPrice(config, id) ?? listedPrice(ANTHROPIC, id);
}

function routedPrice({ models, providers }: PriceConfig, id: string): Price | undefined {
  const { provider, name } = entryFor(models, id);
  const seller = provider === undefined ? undefined : providers[provider];
  if (seller) return listedPrice(seller, name);
  const split = splitVendor(name);
  return split ? listedPrice({ type: split.vendor }, split.name) : listedPrice(ANTHROPIC, name);
}
