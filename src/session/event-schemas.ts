// What each type of event must look like. The compiler sees to it that every type and field is in the table.

import * as z from 'zod';
import { refusal, responseWith, usage } from '../model/response-shape.js';
import { checkpointId, counter, idOf, time } from '../wire/archive-values.js';
import { loggedMessage, loggedResult, systemContent } from '../wire/content.js';
import { invalid, messageOf } from '../wire/errors.js';
import { defineOutcome, textRubric } from '../wire/events.js';
import { handName } from '../wire/hands.js';
import { metadataParams } from '../wire/metadata.js';
import { list, parse } from '../wire/parse.js';
import { sessionAgent } from '../wire/session-agent.js';
import type { HarnessEvent, Logged, LoggedEvent } from './events.js';
import type { WaitingEvent, WaitingInput } from './session.js';

const many = (item: z.ZodType) => list(item, 0, 10_000);
const eventId = idOf('sevt');
const word = z.string().max(4096);
const note = z.string().max(2 ** 20);
const amount = z.number().min(0).max(Number.MAX_SAFE_INTEGER);
const object = z.looseObject({});
const absent = z.null().optional();

// The API bounds the blocks of one request. The runtime's own lists may be longer.
const eachOf = (content: z.ZodType) => many(z.preprocess((block) => [block], content));
const texts = eachOf(systemContent);
const blocks = eachOf(loggedResult);

const tool = z.looseObject({ name: word, description: z.string().optional(), input_schema: object });

const call = {
  name: word,
  input: object,
  evaluated_permission: z.enum(['allow', 'ask', 'deny']).optional(),
  evaluation: z.looseObject({ type: word }).optional(),
  session_thread_id: absent,
};
const result = { content: blocks.optional(), is_error: z.boolean().nullish() };
const thread = { session_thread_id: idOf('sthr'), agent_name: word };
const stopReason = z.discriminatedUnion('type', [
  z.strictObject({ type: z.enum(['end_turn', 'retries_exhausted', 'budget_reached', 'refusal']) }),
  z.strictObject({ type: z.literal('requires_action'), event_ids: many(eventId) }),
]);
const stop = { stop_reason: stopReason, stop_details: refusal.nullable() };
const origin = z.discriminatedUnion('role', [
  z.strictObject({ role: z.literal('member'), name: word, member: word }),
  z.strictObject({ role: z.literal('inline'), name: word, system: z.string().max(8000).nullable() }),
  z.strictObject({ role: z.literal('advisor'), name: word, model: word, call: word, turn: counter }),
  z.strictObject({ role: z.literal('grader'), name: word }),
]);
const grading = { outcome_id: idOf('outc'), iteration: counter };
const explanation = z.string().max(100_000);
const input = {
  'user.message': { content: loggedMessage },
  'system.message': { content: systemContent },
  'user.interrupt': { session_thread_id: word.nullish() },
} satisfies Record<WaitingInput['type'], z.ZodRawShape>;

/** Cuttle writes no such event, so no archive may hold one. */
const NEVER = null;

const stamp = {
  id: eventId,
  processed_at: time,
  position: counter,
  thread_id: idOf('sthr'),
  key: z.string().optional(),
  cross_posted: z.literal(true).optional(),
};

type Shape<Value> = { [Field in keyof Value]-?: z.ZodType };
type Fields<Event> = Event extends unknown ? Shape<Omit<Event, 'type' | keyof typeof stamp>> : never;
type Table = { [Type in LoggedEvent['type']]: Fields<Logged<Type>> | Fields<Logged<Type>>[] | typeof NEVER };

const SHAPES: Table = {
  ...input,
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
    error: z.looseObject({ type: word, message: z.string(), retry_status: z.strictObject({ type: word }) }),
  },
  'session.updated': {
    title: word.nullish(),
    metadata: metadataParams,
    agent: sessionAgent.optional(),
    budget: object.nullish(),
  },
  'session.usage': { usage: object, budget: object.nullish() },
  'span.model_request_start': {
    sent: z
      .strictObject({
        from: counter,
        to: counter,
        cache: object.optional(),
        digest: word,
        fallback: word.optional(),
      })
      .optional(),
  },
  'span.model_request_end': {
    model_request_start_id: eventId,
    is_error: z.boolean().nullable(),
    model_usage: usage,
  },

  'session.thread_created': { ...thread, workflow_run_id: z.null() },
  'session.thread_status_terminated': thread,
  'agent.thread_message_sent': {
    content: texts,
    to_session_thread_id: idOf('sthr'),
    to_agent_name: word.optional(),
  },
  'agent.thread_message_received': {
    content: texts,
    from_session_thread_id: idOf('sthr'),
    from_agent_name: word.optional(),
  },
  'user.define_outcome': {
    ...defineOutcome.omit({ type: true }).shape,
    rubric: textRubric,
    outcome_id: idOf('outc'),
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

  'thread.opened': { origin },
  'thread.equipped': { hands: list(handName, 0, 100) },
  'thread.status': {
    status: z.enum(['idle', 'running', 'rescheduling']),
    stop_reason: stopReason.optional(),
  },
  'thread.closed': {
    resource: z
      .looseObject({
        id: idOf('sthr'),
        created_at: time,
        stats: z.looseObject({ active_seconds: amount }).nullable(),
      })
      .optional(),
  },
  'outcome.briefing': { content: texts },
  'outcome.verdict': {
    verdict: z.strictObject({ result: z.enum(['satisfied', 'needs_revision', 'failed']), explanation }),
  },
  'turn.started': {},
  'model.inputs': { digest: word, model: word, system: z.string().optional(), tools: many(tool).optional() },
  'model.response': {
    response: responseWith({ id: z.string().regex(/^[\w-]{1,128}$/), input: object }),
    request: word.optional(),
    cost: amount.optional(),
  },
  'model.aside': { response: responseWith({}), request: word.optional() },
  'model.usage': { model: word, usage, searches: amount.optional(), cost: amount.optional() },
  'model.retry': { at: time, after: z.strictObject({ model: word, kind: word, until: time }).optional() },
  'model.fallback': { from: word, to: word, makes_room: z.literal(true).optional() },
  'call.sent': { call_id: eventId },
  'call.started': {
    call_id: eventId,
    generation: counter,
    writes: z.boolean(),
    note: note.optional(),
    provisioned: z.strictObject({ ms: amount, restored: z.boolean(), after_loss: z.boolean() }).optional(),
    keeps_shell: z.literal(true).optional(),
  },
  'hand.checkpoint': {
    hand: handName,
    checkpoint_id: checkpointId.nullable(),
    calls: many(eventId),
    jobs: z.literal(true).optional(),
  },
  'hand.shell_lost': { hand: handName },
  'hand.ended': { hand: handName, reason: note },
  'hand.advice': { hand: handName, text: note.optional() },
  'hand.attached': { hand: handName, hand_id: idOf('hand') },
  'hand.served': { by: z.enum(['client', 'server']) },
  'hand.released': { hand: handName },
  fault: {
    part: z.enum(['model', 'harness', 'hand']),
    message: note,
    hand: handName.optional(),
    call_id: eventId.optional(),
  },
  'harness.left': {},
  'harness.took_over': { epoch: counter },
  'context.trimmed': [
    { drop: z.literal('thinking') },
    { drop: z.literal('results'), before: amount },
    { drop: z.literal('excess'), characters: amount },
    { drop: z.literal('media'), from: amount },
    { drop: z.literal('tool'), tool },
  ],
  'context.compacted': {
    from: counter,
    summary: z.string(),
    notes: z.string().optional(),
    request: z.string().optional(),
    system: texts.optional(),
    refused_tools: many(tool).optional(),
  },
  'harness.result': { content: blocks, is_error: z.boolean() },
  'harness.state': { data: z.unknown().optional() },
  'session.archived': {},
  'session.forked': { session_id: idOf('sesn'), event_id: eventId.nullable(), unfinished: z.boolean() },

  'session.deleted': NEVER,
  'session.status_terminated': NEVER,
  'workflow_run.created': NEVER,
  'workflow_run.error': NEVER,
  'workflow_run.phase_ended': NEVER,
  'workflow_run.phase_started': NEVER,
  'workflow_run.status_ended': NEVER,
  'workflow_run.status_idle': NEVER,
  'workflow_run.status_running': NEVER,
};

type Check<Event> = (value: unknown) => asserts value is Event;

// These check, and give back no copy: zod's would have its keys in another order, and so change the model's requests.
export const assertEvent: Check<LoggedEvent> = checkOf(SHAPES, stamp);
export const assertWaiting: Check<WaitingEvent> = checkOf(input, { id: eventId });

const HARNESS_TYPES: HarnessEvent['type'][] = [
  'agent.message',
  'agent.thinking',
  'context.trimmed',
  'context.compacted',
  'harness.result',
  'harness.state',
];
const assertHarnessEvent: Check<HarnessEvent> = checkOf(
  Object.fromEntries(HARNESS_TYPES.map((type) => [type, SHAPES[type]])),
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
  table: Record<string, z.ZodRawShape | z.ZodRawShape[] | null>,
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
