import { createRequire } from 'node:module';
import type * as Sdk from '@anthropic-ai/sdk/resources/beta/agents/agents';
import * as z from 'zod';
import { list, shorthand, text } from './parse.js';

export type FetchConfig = Sdk.BetaManagedAgentsWebFetchToolConfig;
export type SearchConfig = Sdk.BetaManagedAgentsWebSearchToolConfig;

const require = createRequire(import.meta.url);

function isPublicDomain(name: string): boolean {
  // Its list of suffixes is large, so it is loaded on first use.
  const { getDomain }: typeof import('tldts') = require('tldts');
  // A last label that begins with a digit is some spelling of an IP address.
  const wellFormed = /^([a-z0-9-]+\.)+[a-z][a-z0-9-]*$/i.test(name);
  return (
    wellFormed && !/\.(localhost|local|internal|localdomain|invalid)$/i.test(name) && getDomain(name) !== null
  );
}

/** A wildcard, a query or a fragment would be taken literally, and so would never match. */
const PATH = /\/[\w/.~%!$&'()+,;=:@-]*$/;

function isDistinct(names: string[]): boolean {
  return new Set(names).size === names.length;
}

function domains(pathAllowed: boolean) {
  const domain = text(1, 255).refine(
    (entry) => isPublicDomain(pathAllowed ? entry.replace(PATH, '') : entry),
    `Must be a public domain such as docs.example.com, with no scheme, port${pathAllowed ? '' : ', path'} or wildcard`,
  );
  const entries = list(domain, 1, 64)
    .refine((all) => isDistinct(all.map((entry) => entry.toLowerCase())), 'Names a domain twice')
    .optional();
  return { allowed_domains: entries, blocked_domains: entries };
}

const everyOrNone = [
  z.strictObject({ type: z.literal('all') }),
  z.strictObject({ type: z.literal('none') }),
] as const;
const named = list(z.strictObject({ type: z.literal('tool_reference'), name: text(1, 128) }), 1, 128).refine(
  (tools) => isDistinct(tools.map(({ name }) => name)),
  'Names a tool twice',
);
const source = <Schema extends z.ZodType>(schema: Schema) =>
  shorthand((type) => ({ type }), schema)
    .nullish()
    .transform((value) => value ?? null);
const toolFilter = source(
  z.discriminatedUnion('type', [
    ...everyOrNone,
    z.strictObject({ type: z.literal('only'), tools: named }),
    z.strictObject({ type: z.literal('except'), tools: named }),
  ]),
);

export const fetchOptions = {
  ...domains(false),
  max_content_tokens: z.int32().positive().nullish(),
  url_sources: z
    .strictObject({
      user_input: source(z.discriminatedUnion('type', everyOrNone)),
      client_tool_results: toolFilter,
      server_tool_results: toolFilter,
    })
    .refine(
      (sources) => Object.values(sources).some((value) => value?.type !== 'none'),
      'With every source "none", nothing could be fetched',
    )
    .nullish()
    .transform((value) => value ?? null),
};

function isTimeZone(timeZone: string): boolean {
  try {
    return /^[a-z]/i.test(new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone);
  } catch {
    return false;
  }
}

/** Intl also knows aliases such as UK, and regions that are no country. */
function isCountry(region: string): boolean {
  return (
    /^(?!EU|EZ|UN|QO|XA|XB|ZZ)[A-Z]{2}$/.test(region) &&
    new Intl.Locale(`und-${region}`).region === region &&
    new Intl.DisplayNames('en', { type: 'region', fallback: 'none' }).of(region) !== undefined
  );
}

export const searchOptions = {
  ...domains(true),
  user_location: z
    .strictObject({
      type: z.literal('approximate'),
      city: text(1, 255).nullish(),
      region: text(1, 255).nullish(),
      country: z
        .string()
        .refine(isCountry, 'Must be an ISO 3166-1 country code in capitals, such as GB')
        .nullish(),
      timezone: text(1, 255).refine(isTimeZone, 'Must be an IANA time zone').nullish(),
    })
    .nullish(),
};
