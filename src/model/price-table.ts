// The `prices` of the config file.

import * as z from 'zod';

const dollars = z.number().min(0).max(1_000_000);

/** In US dollars a million tokens. Where a cache rate is left out, those tokens cost what input does. */
const rates = z.strictObject({
  input: dollars,
  output: dollars,
  cache_read: dollars.optional(),
  cache_write_5m: dollars.optional(),
  cache_write_1h: dollars.optional(),
});

const price = rates.extend({
  /** What all rates are multiplied by in fast mode. Without it, fast mode has no price. */
  fast: z.number().positive().optional(),
  /** The rates for the whole of a request whose prompt is longer than `above` tokens. */
  long: rates.extend({ above: z.int().positive() }).optional(),
});

/** The operator's, by model id. `null` takes a built-in price away. */
export const priceTable = z.preprocess((value) => value ?? {}, z.record(z.string(), price.nullable()));

export type Price = z.output<typeof price>;
export type Rates = z.output<typeof rates>;
