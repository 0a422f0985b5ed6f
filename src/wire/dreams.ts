import type { BetaDream } from '@anthropic-ai/sdk/resources/beta/dreams';
import * as z from 'zod';
import { isId } from './ids.js';
import { flag, pageParams, repeated, timeBounds } from './paging.js';
import { list, shorthand, text } from './parse.js';

const MAX_SESSIONS = 100;

const status = z.enum(['pending', 'running', 'completed', 'failed', 'canceled']);
const store = z.strictObject({ type: z.literal('memory_store'), memory_store_id: z.string() });
const sessions = z.strictObject({ type: z.literal('sessions'), session_ids: z.array(z.string()) });
const outputBehavior = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('create_new') }),
  z.strictObject({ type: z.literal('update_existing'), memory_store_id: z.string() }),
]);

const error = z.strictObject({
  type: z.enum([
    'timeout',
    'internal_error',
    'input_memory_store_too_large',
    'input_memory_store_unavailable',
    'input_session_unavailable',
  ]),
  message: z.string(),
});

export const dreamResource = z.strictObject({
  type: z.literal('dream'),
  id: z.string(),
  status,
  inputs: z.array(z.discriminatedUnion('type', [store, sessions])),
  model: z.strictObject({ id: z.string(), speed: z.literal('standard') }),
  instructions: z.string().nullable(),
  output_behavior: outputBehavior,
  outputs: z.array(store),
  session_id: z.string().nullable(),
  usage: z.strictObject({
    input_tokens: z.int(),
    output_tokens: z.int(),
    cache_read_input_tokens: z.int(),
    cache_creation_input_tokens: z.int(),
  }),
  error: error.nullable(),
  created_at: z.iso.datetime(),
  ended_at: z.iso.datetime().nullable(),
  archived_at: z.iso.datetime().nullable(),
}) satisfies z.ZodType<BetaDream>;

const sessionIds = list(z.string(), 1, MAX_SESSIONS)
  .refine((ids) => new Set(ids).size === ids.length, 'Must name no session twice')
  .transform((ids) => ids.toSorted());

const ONE_OF_EACH = 'Must have exactly one memory_store entry and one sessions entry';

export const dreamCreate = z.strictObject({
  inputs: list(
    z.discriminatedUnion('type', [store, sessions.extend({ session_ids: sessionIds })]),
    0,
    100,
  ).refine((inputs) => inputs.length === 2 && inputs[0]?.type !== inputs[1]?.type, {
    error: ONE_OF_EACH,
    when: ({ issues }) => issues.length === 0,
  }),
  model: shorthand(
    (id) => ({ id }),
    z.strictObject({
      id: text(1, 256).regex(/^\S+$/, 'Must have no spaces'),
      speed: z.literal('standard', 'A dream runs only at standard speed').nullish(),
    }),
  ),
  instructions: text(1, 4096).nullish(),
  output_behavior: outputBehavior.nullish(),
});

export const dreamListQuery = z.strictObject({
  ...pageParams(20, 100),
  ...timeBounds,
  include_archived: flag,
  statuses: repeated(status, 100),
  memory_store_id: z.string().refine(isId, 'Not an id').optional(),
});

export type Dream = z.output<typeof dreamResource>;
export type DreamError = z.output<typeof error>;
export type DreamCreate = z.output<typeof dreamCreate>;
export type DreamListQuery = z.output<typeof dreamListQuery>;
