// What a program is told, and what it can call. docs/reference/extending/protocol.md is the contract.

import * as z from 'zod';
import { messageParams } from '../../model/messages/request.js';
import type { HarnessEvent } from '../../session/events.js';
import { harnessEventOf } from '../../session/schemas/logged-event.js';
import { searchQuery } from '../../wire/events.js';
import { describeIssues } from '../../wire/parse.js';
import type { HarnessContext } from '../harness.js';
import { GATEWAY_URL } from '../jail/jail.js';
import { urlOf } from '../jail/media-urls.js';

/** It goes up only for a change that would break a program. New fields and methods do not. */
const VERSION = 1;

export class InvalidParams extends Error {}

export interface Method {
  /** One that only `reads` is answered before the next message is taken. One that `logs` counts against the run's bytes. */
  kind: 'reads' | 'logs' | 'asks';
  call(params: unknown): unknown;
}

const optional = <Schema extends z.ZodType>(schema: Schema) =>
  schema.nullish().transform((value) => value ?? undefined);

const key = optional(z.string().max(1000));
const slice = { from: optional(z.int()), to: optional(z.int()) };

/** The model and its settings are the agent's, so the rest of a request is passed over. */
const request = z.object({
  system: optional(z.string()),
  tools: optional(messageParams.shape.tools),
  messages: messageParams.shape.messages,
  cacheInputs: optional(messageParams.shape.cache_control),
});

const PARAMS = {
  none: z.strictObject({}),
  getEvents: z.strictObject(slice),
  findEvents: z.strictObject({
    ...slice,
    query: optional(searchQuery),
    types: optional(z.array(z.string().regex(/^[\w.]{1,64}$/, 'Must be the type of an event')).max(100)),
    order: optional(z.enum(['asc', 'desc'])),
    limit: optional(z.int().min(1).max(1000)).transform((limit) => limit ?? 100),
  }),
  emitEvent: z.strictObject({ event: z.looseObject({}), key }),
  execute: z.strictObject({ name: z.string().max(1000), input: z.unknown().optional(), key }),
  respond: z.strictObject({ request: optional(request), key }),
  aside: z.strictObject({ request, key }),
};

/** The params of `run`. */
export function describe({ session, hands, model }: HarnessContext): object {
  return {
    version: VERSION,
    session: { id: session.id, agent: session.agent },
    hands: { tools: hands.tools, instructions: hands.instructions },
    model: { window: model.window, url: GATEWAY_URL },
  };
}

export function methodsOf(context: HarnessContext): Map<string, Method> {
  const { session, hands, model } = context;
  return new Map(
    Object.entries({
      getContext: method('reads', PARAMS.none, () => describe(context)),
      getEvents: method('reads', PARAMS.getEvents, (range) => session.getEvents(range)),
      recentEvents: method('reads', PARAMS.none, () => session.recentEvents()),
      findEvents: method('reads', PARAMS.findEvents, (query) => session.findEvents(query)),
      emitEvent: method('logs', PARAMS.emitEvent, ({ event, key }) =>
        session.emitEvent(withNoUrl(harnessEventOf(event)), { key }),
      ),
      execute: method('logs', PARAMS.execute, ({ name, input, key }) => hands.execute(name, input, { key })),
      respond: method('asks', PARAMS.respond, ({ request, key }) => model.respond(request, { key })),
      aside: method('asks', PARAMS.aside, ({ request, key }) => model.aside(request, { key })),
    }),
  );
}

/** A logged result goes into every request that is built from the log, under any harness. */
function withNoUrl(event: HarnessEvent): HarnessEvent {
  if (event.type === 'harness.result' && event.content.some(urlOf))
    throw new InvalidParams('event.content: An image or a PDF must have its data in base64, and no URL.');
  return event;
}

function method<Params>(
  kind: Method['kind'],
  schema: z.ZodType<Params>,
  call: (params: Params) => unknown,
): Method {
  return {
    kind,
    call(params) {
      const { data, error } = schema.safeParse(params ?? {});
      if (error) throw new InvalidParams(describeIssues(error));
      return call(data);
    },
  };
}
