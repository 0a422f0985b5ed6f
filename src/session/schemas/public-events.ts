// The API's events. Their types are the SDK's, and the compiler sees to it that each, and each of its fields, has a schema.

import * as z from 'zod';
import type { CacheMark } from '../../model/model.js';
import { refusal, usage } from '../../model/response-shape.js';
import { counter, idSchema, word } from '../../wire/archive-values.js';
import { loggedMessage, systemContent } from '../../wire/content.js';
import { defineOutcomeEvent, type PublicEvent, textRubric } from '../../wire/events.js';
import { metadataParams } from '../../wire/metadata.js';
import { sessionAgent } from '../../wire/session-agent.js';
import { connectionTarget } from '../../wire/vault-connections.js';
import {
  blocks,
  type EventsOf,
  eventId,
  explanation,
  object,
  sdkValue,
  stopReason,
  texts,
} from './fields.js';
import { WORKFLOW_EVENTS } from './workflows.js';

/** What the log adds to the SDK's event for the start of a request. Clients' lists and streams leave it out. */
const requestStart = {
  /** Enough to make the request again, and to know that the copy is true. Old logs have none for an aside. */
  sent: z
    .strictObject({
      /** The slice of the log that the thread had at hand. */
      from: counter,
      to: counter,
      cache: sdkValue<CacheMark>(object).optional(),
      /** Of `text`, or else of the messages. */
      digest: word,
      /** The model that it went to, if the turn had fallen back. */
      fallback: word.optional(),
      /** Set if it is no part of the conversation. Its system prompt and tools are then in `text`. */
      aside: z.strictObject({ model: word }).optional(),
      /** Its JSON. Absent if its messages are the conversation that the events amount to. */
      text: z
        .strictObject({
          /** The position of an earlier request's start. */
          base: counter.optional(),
          /** Each is text, `[from, to]` in the base's text, or `[from, to, position]` in what an event holds. */
          pieces: z.array(
            z.union([z.string(), z.tuple([counter, counter]), z.tuple([counter, counter, counter])]),
          ),
        })
        .optional(),
    })
    .optional(),
};

/** A client's input that waits in the inbox until its thread takes it up. */
export const waitingInput = {
  'user.message': { content: loggedMessage },
  'system.message': { content: systemContent },
  'user.interrupt': { session_thread_id: word.nullish() },
};

type Unstamped<Event> = Event extends unknown ? Omit<Event, 'id' | 'processed_at'> : never;

export type PublicBody =
  | Exclude<Unstamped<PublicEvent>, { type: 'span.model_request_start' }>
  | EventsOf<{ 'span.model_request_start': typeof requestStart }>;

/** Cuttle writes no such event, so no archive may hold one. */
export const NEVER = null;

type PublicTable = {
  [Event in PublicBody as Event['type']]: Record<Exclude<keyof Event, 'type'>, z.ZodType> | typeof NEVER;
};

const absent = z.null().optional();
const call = {
  name: word,
  input: object,
  evaluated_permission: z.enum(['allow', 'ask', 'deny']).optional(),
  evaluation: z.looseObject({ type: word }).optional(),
  session_thread_id: absent,
};
const result = { content: blocks.optional(), is_error: z.boolean().nullish() };
const thread = { session_thread_id: idSchema('sthr'), agent_name: word };
const stop = { stop_reason: stopReason, stop_details: refusal.nullable() };
const grading = { outcome_id: idSchema('outc'), iteration: counter };

export const PUBLIC_EVENTS: PublicTable = {
  ...waitingInput,
  'user.tool_confirmation': {
    tool_use_id: eventId,
    result: z.enum(['allow', 'deny']),
    deny_message: z.string().nullish(),
    session_thread_id: absent,
  },
  'user.custom_tool_result': { ...result, custom_tool_use_id: eventId, session_thread_id: absent },
  'user.tool_result': { ...result, tool_use_id: eventId, session_thread_id: absent },
  'agent.message': { content: texts },
  'agent.thinking': { note: z.string().optional() },
  'agent.tool_use': call,
  'agent.custom_tool_use': call,
  'agent.mcp_tool_use': { ...call, mcp_server_name: word },
  'agent.tool_result': { ...result, tool_use_id: eventId },
  'agent.mcp_tool_result': { ...result, mcp_tool_use_id: eventId },
  'agent.thread_context_compacted': {},
  'session.status_running': {},
  'session.status_rescheduled': {},
  'session.status_idle': stop,
  'session.thread_status_running': thread,
  'session.thread_status_rescheduled': thread,
  'session.thread_status_idle': { ...thread, ...stop },
  'session.error': {
    error: z.looseObject({
      type: word,
      message: z.string(),
      retry_status: z.strictObject({ type: word }),
      connect: connectionTarget.optional(),
    }),
  },
  'session.updated': {
    title: word.nullish(),
    metadata: metadataParams,
    agent: sessionAgent.optional(),
    budget: object.nullish(),
  },
  'session.usage': { usage: object, budget: object.nullish() },
  'span.model_request_start': requestStart,
  'span.model_request_end': {
    model_request_start_id: eventId,
    is_error: z.boolean().nullable(),
    model_usage: usage,
  },

  'session.thread_created': { ...thread, workflow_run_id: idSchema('wrun').nullable() },
  'session.thread_status_terminated': thread,
  'agent.thread_message_sent': {
    content: texts,
    to_session_thread_id: idSchema('sthr'),
    to_agent_name: word.optional(),
  },
  'agent.thread_message_received': {
    content: texts,
    from_session_thread_id: idSchema('sthr'),
    from_agent_name: word.optional(),
  },
  'user.define_outcome': {
    ...defineOutcomeEvent.omit({ type: true }).shape,
    rubric: textRubric,
    outcome_id: idSchema('outc'),
  },
  'span.outcome_evaluation_start': grading,
  'span.outcome_evaluation_ongoing': grading,
  'span.outcome_evaluation_end': {
    ...grading,
    outcome_evaluation_start_id: word,
    result: word,
    explanation,
    usage,
  },

  ...WORKFLOW_EVENTS,

  'session.deleted': NEVER,
  'session.status_terminated': NEVER,
};
