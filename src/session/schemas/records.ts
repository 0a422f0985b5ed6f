// Cuttle's own records. Their types are inferred from these schemas.

import * as z from 'zod';
import type { ModelResponse, ModelUsage, ToolDefinition } from '../../model/model.js';
import { responseWith, usage } from '../../model/response-shape.js';
import { checkpointId, counter, idSchema, many, time, word } from '../../wire/archive-values.js';
import { MAX_STEP_DESCRIPTION, PREPARATION_STEPS } from '../../wire/diagnosis.js';
import { handName } from '../../wire/hands.js';
import { list } from '../../wire/parse.js';
import type { ThreadResource } from '../../wire/sessions.js';
import { blocks, eventId, explanation, object, sdkValue, stopReason, texts } from './fields.js';
import { WORKFLOW_RECORDS, workflowOrigin } from './workflows.js';

const note = z.string().max(2 ** 20);
const amount = z.number().min(0).max(Number.MAX_SAFE_INTEGER);
const anything: z.ZodType = z.unknown().optional();
const tool = sdkValue<ToolDefinition>(
  z.looseObject({ name: word, description: z.string().optional(), input_schema: object }),
);
const priced = {
  /** Of the tokens, in US cents. Absent if the model had no price. */
  cost: amount.optional(),
};

/** The fields of each record that the runtime and harnesses keep beside the public events. `events.list` hides these. */
export const RECORDS = {
  /** Keys on effects are unique from here to the next such record. */
  'turn.started': {},
  /** The turn ends once its open calls have their results, with no more model requests. A child gives its report. */
  'turn.yielded': { report: texts.optional() },

  /** The model, system prompt and tools of every request from here on. */
  'model.inputs': {
    digest: word,
    model: word,
    system: z.string().optional(),
    tools: many(tool).optional(),
    /** What the runtime's instructions say of the day and of who reads. A thread keeps its first. */
    situation: note.optional(),
  },
  /** What the runtime tells the model before its next request: a new situation, what it has lost of a hand's projects, or that a person was in a sandbox. */
  'model.notice': { text: note, hand: handName.optional(), of_visits: z.literal(true).optional() },
  /** The provider's answer as it came, signatures included. */
  'model.response': {
    response: sdkValue<ModelResponse>(
      responseWith({ id: z.string().regex(/^[\w-]{1,128}$/), input: object }),
    ),
    /** A digest of the request, if the harness gave it outright. */
    request: word.optional(),
    ...priced,
  },
  /** The answer to a harness's request that is no part of the conversation. */
  'model.aside': { response: sdkValue<ModelResponse>(responseWith({})), request: word.optional() },
  /** The cost of a request that is no part of the conversation, or that did not finish. */
  'model.usage': { model: word, usage: sdkValue<ModelUsage>(usage), searches: amount.optional(), ...priced },
  'model.retry': {
    at: time,
    /** The request that failed, as far as it bears on the next. */
    after: z
      .strictObject({
        model: word,
        /** A `costly` one was paid for. A `lasting` one would come again. */
        kind: z.enum(['passing', 'costly', 'lasting', 'too_long']),
        /** When that model may be asked again. */
        until: time,
      })
      .optional(),
  },
  /** The turn goes on with another model. With `makes_room`, no other is left, so the context is cut to fit this one. */
  'model.fallback': { from: word, to: word, makes_room: z.literal(true).optional() },

  /** Committed before an MCP or web call goes to the proxy. */
  'call.sent': { call_id: eventId },
  /** What is being done to the sandbox that a call waits for. With no `preparation`, that work was broken off. */
  'call.preparing': {
    call_id: eventId,
    preparation: z
      .strictObject({
        step: z.enum(PREPARATION_STEPS),
        description: z.string().max(MAX_STEP_DESCRIPTION),
        since: time,
      })
      .optional(),
  },
  /** Committed before a hand is given the call. From here on the call may have had its effect. */
  'call.started': {
    call_id: eventId,
    generation: counter,
    writes: z.boolean(),
    note: note.optional(),
    /** Set if the sandbox was made for this call. */
    provisioned: z
      .strictObject({
        /** How long the call waited for it. */
        ms: amount,
        /** Whether it began with a checkpoint's files. */
        restored: z.boolean(),
        /** Whether the one before it died, and was not saved and put away. */
        after_loss: z.boolean(),
      })
      .optional(),
    /** Absent if the sandbox's checkpoints do not hold its shells. */
    keeps_shell: z.literal(true).optional(),
    /** Set if the sandbox is a replacement, and is to bring back the thread's shell. */
    restores_shell: z.literal(true).optional(),
  },

  /** The model has stopped waiting for a call, which goes on as a task. It is given `content` in place of the result. */
  'call.detached': { call_id: eventId, content: texts },
  /** A model's script, and the tools that it has. Its id comes from this record's position, and is in the keys of its calls. */
  'script.started': { source: note, tools: many(word) },
  /** What the sandbox had to say with the result of a script's call. It is for the model, and not for the script. */
  'script.note': { script: word, call_id: eventId, text: note },
  /** What a script has printed since the last of these, with how many `prints` that makes. With none, a call said it beside its data. */
  'script.printed': { script: word, text: note, prints: counter.optional() },
  'script.ended': { script: word, content: blocks, is_error: z.boolean() },
  /** The model has stopped a task, so any command that it has running is to be ended. */
  'task.stopped': { task: word },
  /** The model is told of its tasks: of the event at the position `about`, if any. With no `content`, a tool's result told it. */
  'model.news': { about: counter.optional(), content: blocks.optional() },

  /** The checkpoint that holds these calls' changes. With no calls, it may be the one that the hand starts with. */
  'hand.checkpoint': {
    hand: handName,
    checkpoint_id: checkpointId.nullable(),
    calls: many(eventId),
    /** Set if processes were running, which may have changed the files since. */
    jobs: z.literal(true).optional(),
    /** How long it took, if it was taken here. */
    ms: amount.optional(),
  },
  /** The thread's shell there is not what its open commands were written for, so none of them may run. */
  'hand.shell_lost': { hand: handName },
  /** What the hand's projects say to the model, which is given it with the result of the call that starts next. */
  'hand.projects': { hand: handName, text: note },
  'hand.ended': { hand: handName, reason: note },
  /** A trouble with checkpoints. The model is given its text with the result of its next call. */
  'hand.advice': { hand: handName, text: note.optional() },
  'hand.attached': { hand: handName, hand_id: idSchema('hand') },
  /** Who runs the main hand's calls from here on: an SDK worker, through the event API, or the server. */
  'hand.served': { by: z.enum(['client', 'server']) },
  'hand.released': { hand: handName },

  /** Committed before a person's command runs in a hand's sandbox, or their files are copied to or from `path`. */
  'visit.opened': {
    visit_id: idSchema('visit'),
    hand: handName,
    key_id: word,
    kind: z.enum(['run', 'upload', 'download']),
    command: list(note, 1, 10_000).optional(),
    terminal: z
      .strictObject({ columns: z.int().min(1).max(2000), rows: z.int().min(1).max(2000) })
      .optional(),
    path: note.optional(),
  },
  /** The next part of what it showed. `left_out` counts the characters before it that were not kept. */
  'visit.output': { visit_id: idSchema('visit'), text: note, left_out: amount.optional() },
  /** It has a `reason` if it was cut short. */
  'visit.closed': {
    visit_id: idSchema('visit'),
    hand: handName,
    exit_code: counter.optional(),
    reason: note.optional(),
  },

  /** Where something went wrong, in words that hold no content of the session's. */
  fault: {
    part: z.enum(['model', 'harness', 'hand']),
    /** The thread's own model or harness ended its turn, while all that they depend on was working. */
    is_own_doing: z.literal(true).optional(),
    message: note,
    /** Of a hand's fault: the hand's name, and the call that it cut short or kept from starting. */
    hand: handName.optional(),
    call_id: eventId.optional(),
  },

  /** The harness gave up work that it had begun, because its server was stopping or sharing out its load. */
  'harness.left': {},
  /** A harness took up work that another had begun. Unless that one left, it had crashed or been cut off. */
  'harness.took_over': { epoch: counter },
  /** The result of a tool that the harness offered and answered itself. Its key is the call's id. */
  'harness.result': { content: blocks, is_error: z.boolean() },
  /** A harness's private state. */
  'harness.state': { data: anything },

  /** Leaves something that came before it out of every later request. It has one of these forms. */
  'context.trimmed': [
    { drop: z.literal('thinking') },
    { drop: z.literal('results'), before: amount },
    /** The images that tools gave. */
    { drop: z.literal('images'), before: amount },
    /** What the model was told between any two of its replies, beyond this many characters. */
    { drop: z.literal('excess'), characters: amount },
    { drop: z.literal('media'), from: amount },
    { drop: z.literal('tool'), tool },
  ] as const,
  /** Puts a summary in place of the thread's events before `from`. They are no longer loaded, and their keys are forgotten. */
  'context.compacted': {
    from: counter,
    summary: z.string(),
    /** This and the rest are what the native harness carries from each compaction to the next. */
    notes: z.string().optional(),
    request: z.string().optional(),
    system: texts.optional(),
    refused_tools: many(tool).optional(),
  },

  'thread.opened': {
    /** What a thread other than the primary one is for. */
    origin: z.discriminatedUnion('role', [
      /** `member` is its name in the roster. */
      z.strictObject({ role: z.literal('member'), name: word, member: word }),
      z.strictObject({ role: z.literal('inline'), name: word, system: z.string().max(8000).nullable() }),
      /** It answers the call with this key, of the turn that began at this position. */
      z.strictObject({ role: z.literal('advisor'), name: word, model: word, call: word, turn: counter }),
      z.strictObject({ role: z.literal('grader'), name: word }),
      workflowOrigin,
    ]),
  },
  /** The only hands that it sees from here on. */
  'thread.equipped': { hands: list(handName, 0, 100) },
  /** For a thread that clients are not told of. */
  'thread.status': {
    status: z.enum(['idle', 'running', 'rescheduling']),
    stop_reason: stopReason.optional(),
  },
  'thread.closed': {
    /** The thread as the API shows it from here on, if it shows it. */
    resource: sdkValue<ThreadResource>(
      z.looseObject({
        id: idSchema('sthr'),
        created_at: time,
        stats: z.looseObject({ active_seconds: amount }).nullable(),
      }),
    ).optional(),
  },

  /** What an agent or its grader is told of an outcome. */
  'outcome.briefing': { content: texts },
  'outcome.verdict': {
    verdict: z.strictObject({ result: z.enum(['satisfied', 'needs_revision', 'failed']), explanation }),
  },

  ...WORKFLOW_RECORDS,

  'session.archived': {},
  /** The log up to here is that of another session, up to one of its events. */
  'session.forked': {
    session_id: idSchema('sesn'),
    event_id: eventId.nullable(),
    /** Whether the model was to speak next. */
    unfinished: z.boolean(),
  },
};
