// What the tables of events share: the schemas of their fields, and the way from a table to its types.

import * as z from 'zod';
import { idSchema, many } from '../../wire/archive-values.js';
import { loggedResultBlock, type ResultBlock, type TextBlock, textBlock } from '../../wire/content.js';
import type { StopReason } from '../../wire/events.js';

/** For a value that has one of the SDK's types, and is kept as it came. `check` covers what Cuttle reads of it. */
export const sdkValue = <Value>(check: z.ZodType): z.ZodType<Value> => check.pipe(z.custom<Value>());

export const eventId = idSchema('sevt');
export const explanation = z.string().max(100_000);
export const object = z.looseObject({});

export const texts: z.ZodType<TextBlock[]> = many(textBlock);
export const blocks: z.ZodType<ResultBlock[]> = many(loggedResultBlock);
export const stopReason: z.ZodType<StopReason> = z.discriminatedUnion('type', [
  z.strictObject({ type: z.enum(['end_turn', 'retries_exhausted', 'budget_reached', 'refusal']) }),
  z.strictObject({ type: z.literal('requires_action'), event_ids: many(eventId) }),
]);

export type Inferred<Shape> = Shape extends z.ZodRawShape ? z.output<z.ZodObject<Shape>> : never;
type Forms<Entry> = Entry extends readonly (infer Shape)[] ? Shape : Entry;
export type EventsOf<Table> = {
  [Type in keyof Table & string]: Inferred<{ type: z.ZodLiteral<Type> } & Forms<Table[Type]>>;
}[keyof Table & string];
