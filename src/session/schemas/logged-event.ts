// Every event that a log can hold, as a type and as a check.

import * as z from 'zod';
import { actor } from '../../wire/actors.js';
import { counter, idSchema, time } from '../../wire/archive-values.js';
import { invalid, messageOf } from '../../wire/errors.js';
import type { InputEvent } from '../../wire/events.js';
import { parse } from '../../wire/parse.js';
import { type EventsOf, eventId, type Inferred } from './fields.js';
import { type NEVER, PUBLIC_EVENTS, type PublicBody, waitingInput } from './public-events.js';
import { RECORDS } from './records.js';

/** Who sent a client's input, or made the change that a record tells of. Clients' lists and streams leave it out. */
const attribution = { actor: actor.optional() };

export type Attribution = Inferred<typeof attribution>;

/** What every event has once it is in the log. */
const stamp = {
  id: eventId,
  processed_at: time,
  /** Dense from 0. */
  position: counter,
  thread_id: idSchema('sthr'),
  /** The key of the effect that wrote it. */
  key: z.string().optional(),
  /** Set if the primary thread's view shows it too. */
  cross_posted: z.literal(true).optional(),
  ...attribution,
};

const HARNESS_TYPES = [
  'agent.message',
  'agent.thinking',
  'context.trimmed',
  'context.compacted',
  'harness.result',
  'harness.state',
] as const;

export type EventBody = PublicBody | EventsOf<typeof RECORDS>;
export type LoggedEvent = EventBody & Inferred<typeof stamp>;

/** What a harness may emit. */
export type HarnessEvent = Extract<EventBody, { type: (typeof HARNESS_TYPES)[number] }>;

/** What an inbox holds: a client's input, or what one thread tells another. */
export type WaitingEvent = { id: string } & Attribution &
  (
    | Extract<InputEvent, { type: keyof typeof waitingInput }>
    | Extract<EventBody, { type: 'agent.thread_message_received' | 'outcome.briefing' | 'workflow.report' }>
  );

const EVENTS = { ...PUBLIC_EVENTS, ...RECORDS };

type Check<Event> = (value: unknown) => asserts value is Event;

// These check, and give back no copy: zod's would have its keys in another order, and so change the model's requests.
export const assertEvent: Check<LoggedEvent> = checkOf(EVENTS, stamp);
export const assertWaiting: Check<WaitingEvent> = checkOf(waitingInput, { id: eventId, ...attribution });
const assertHarnessEvent: Check<HarnessEvent> = checkOf(
  Object.fromEntries(HARNESS_TYPES.map((type) => [type, EVENTS[type]])),
  {},
  `A harness can emit only ${HARNESS_TYPES.join(', ')}.`,
);

/** A checked copy, as it will read back from the log. */
export function harnessEventOf(given: unknown): HarnessEvent {
  try {
    const event: unknown = JSON.parse(JSON.stringify(given) ?? 'null');
    assertHarnessEvent(event);
    return event;
  } catch (error) {
    throw new TypeError(`emitEvent: ${messageOf(error)}`);
  }
}

function checkOf(
  table: Record<string, z.ZodRawShape | readonly z.ZodRawShape[] | typeof NEVER>,
  common: z.ZodRawShape,
  unknown = 'This server knows no such event. Upgrade it, if the archive is newer.',
): (value: unknown) => void {
  const typed = z.object({ type: z.string() });
  const schemas = new Map<string, z.ZodType>();
  return (value) => {
    const { type } = parse(typed, value);
    const shapes = Object.hasOwn(table, type) && table[type];
    if (!shapes) throw invalid(`type: ${unknown}`);
    // Built on first use, so that a server which imports nothing pays nothing.
    const schema =
      schemas.get(type) ??
      z.union([shapes].flat().map((shape) => z.strictObject({ ...typed.shape, ...common, ...shape })));
    schemas.set(type, schema);
    parse(schema, value);
  };
}
