// How an agent tunes its context, through its metadata.

import * as z from 'zod';
import type { Metadata } from '../../wire/metadata.js';
import { parse } from '../../wire/parse.js';

const PREFIX = 'cuttle.context.';

/** How full the window is when a step acts. Off is never. */
const threshold = (byDefault: number) =>
  z
    .string()
    .regex(/^(off|0?\.[1-9]\d*)$/, 'Must be "off", or a fraction of the window from 0.1 up, such as "0.7"')
    .transform((text) => (text === 'off' ? Number.POSITIVE_INFINITY : Number(text)))
    .default(byDefault);

const fields = z.strictObject({
  [`${PREFIX}window` as const]: z
    .string()
    .regex(/^[1-9]\d{3,8}$/, 'Must be a number of tokens, from 1000 up')
    .transform(Number)
    .default(Number.POSITIVE_INFINITY),
  [`${PREFIX}trim_results` as const]: threshold(0.6),
  [`${PREFIX}trim_thinking` as const]: threshold(0.6),
  [`${PREFIX}compaction` as const]: threshold(0.8),
  [`${PREFIX}cache` as const]: z.enum(['5m', '1h', 'off']).default('5m'),
});
const schema = z.object({ metadata: fields });
const UNSET = schema.parse({ metadata: {} });

export interface ContextSettings {
  window: number;
  trimResults: number;
  trimThinking: number;
  compaction: number;
  cache: '5m' | '1h' | 'off';
}

/** The metadata for settings that are named without their prefix. */
export function contextMetadata(settings: Record<string, string>): Metadata {
  return Object.fromEntries(Object.entries(settings).map(([name, value]) => [PREFIX + name, value]));
}

/** Throws the API's refusal for a setting that is misspelt or out of range. */
export function contextSettingsOf(all: Metadata): ContextSettings {
  const ours = Object.entries(all).filter(([key]) => key.startsWith(PREFIX));
  const { metadata } = ours.length === 0 ? UNSET : parse(schema, { metadata: Object.fromEntries(ours) });
  return {
    window: metadata[`${PREFIX}window`],
    trimResults: metadata[`${PREFIX}trim_results`],
    trimThinking: metadata[`${PREFIX}trim_thinking`],
    compaction: metadata[`${PREFIX}compaction`],
    cache: metadata[`${PREFIX}cache`],
  };
}
