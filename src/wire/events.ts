import type * as Sdk from '@anthropic-ai/sdk/resources/beta/sessions/events';
import type * as SdkSessions from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import * as z from 'zod';
import { fileSource, messageContent, resultContent, systemContent } from './content.js';
import { isId } from './ids.js';
import { integer, order, pageParams, repeated, timeBounds } from './paging.js';
import { list, text } from './parse.js';
import type { ConnectionTarget } from './vault-connections.js';

/** `note` is Cuttle's addition: what the model wrote, for whoever is watching, about the calls that follow. */
type Thinking = Sdk.BetaManagedAgentsAgentThinkingEvent & { note?: string };

export type PublicEvent = Exclude<Sdk.BetaManagedAgentsSessionEvent, { type: 'agent.thinking' }> | Thinking;
export type Preview = SdkSessions.BetaManagedAgentsStartEvent | SdkSessions.BetaManagedAgentsDeltaEvent;
export type PreviewType = SdkSessions.BetaManagedAgentsDeltaType;
export type StopReason = Sdk.BetaManagedAgentsSessionStatusIdleEvent['stop_reason'];
export type StopDetails = Sdk.BetaManagedAgentsSessionRefusalStopDetails;
/** `connect` is Cuttle's addition: what to connect, for an MCP server to let the session in. */
export type SessionError = Sdk.BetaManagedAgentsSessionErrorEvent['error'] & { connect?: ConnectionTarget };

/** An error that the session goes on in spite of, where the API has no type of its own for it. */
export function sessionWarning(message: string): SessionError {
  return { type: 'unknown_error', message, retry_status: { type: 'retrying' } };
}

export function isToolResult({ type }: InputEvent): boolean {
  return type === 'user.tool_result' || type === 'user.custom_tool_result';
}

/** What `events.list` and streams show. Every other type in a log is internal. */
export const PUBLIC_TYPES = [
  'agent.custom_tool_use',
  'agent.mcp_tool_result',
  'agent.mcp_tool_use',
  'agent.message',
  'agent.thinking',
  'agent.thread_context_compacted',
  'agent.thread_message_received',
  'agent.thread_message_sent',
  'agent.tool_result',
  'agent.tool_use',
  'session.deleted',
  'session.error',
  'session.status_idle',
  'session.status_rescheduled',
  'session.status_running',
  'session.status_terminated',
  'session.thread_created',
  'session.thread_status_idle',
  'session.thread_status_rescheduled',
  'session.thread_status_running',
  'session.thread_status_terminated',
  'session.updated',
  'session.usage',
  'span.model_request_end',
  'span.model_request_start',
  'span.outcome_evaluation_end',
  'span.outcome_evaluation_ongoing',
  'span.outcome_evaluation_start',
  'system.message',
  'user.custom_tool_result',
  'user.define_outcome',
  'user.interrupt',
  'user.message',
  'user.tool_confirmation',
  'user.tool_result',
  'workflow_run.created',
  'workflow_run.error',
  'workflow_run.phase_ended',
  'workflow_run.phase_started',
  'workflow_run.status_ended',
  'workflow_run.status_idle',
  'workflow_run.status_running',
] as const satisfies PublicEvent['type'][];

const reference = z.string().max(128);

/** Older clients send the thread of the call that they answer. The call's id already says it. */
const routing = { session_thread_id: reference.nullish() };

const result = {
  content: resultContent.nullish().transform((content) => content ?? undefined),
  is_error: z.boolean().nullish(),
  ...routing,
};

const userMessage = z.strictObject({ type: z.literal('user.message'), content: messageContent });
const systemMessage = z.strictObject({ type: z.literal('system.message'), content: systemContent });
export const MAX_RUBRIC_CHARACTERS = 262_144;
export const textRubric = z.strictObject({
  type: z.literal('text'),
  content: text(1, MAX_RUBRIC_CHARACTERS),
});
export const defineOutcomeEvent = z.strictObject({
  type: z.literal('user.define_outcome'),
  description: text(1, 32_768),
  rubric: z.discriminatedUnion('type', [textRubric, fileSource]),
  max_iterations: z
    .int()
    .min(1)
    .max(20)
    .nullish()
    .transform((given) => given ?? 3),
});

const inputEvent = z.discriminatedUnion('type', [
  userMessage,
  systemMessage,
  z.strictObject({ type: z.literal('user.interrupt'), session_thread_id: reference.nullish() }),
  z
    .strictObject({
      type: z.literal('user.tool_confirmation'),
      tool_use_id: reference,
      result: z.enum(['allow', 'deny']),
      deny_message: z.string().nullish(),
      ...routing,
    })
    .refine((event) => event.result === 'deny' || event.deny_message == null, {
      path: ['deny_message'],
      error: 'Allowed only when result is "deny"',
    }),
  z.strictObject({
    type: z.literal('user.custom_tool_result'),
    custom_tool_use_id: reference,
    ...result,
  }),
  z.strictObject({ type: z.literal('user.tool_result'), tool_use_id: reference, ...result }),
  defineOutcomeEvent,
]);

export type InputEvent = z.output<typeof inputEvent>;

export const initialEvents = list(z.discriminatedUnion('type', [userMessage, defineOutcomeEvent]), 0, 50);

export const deploymentEvents = list(
  z.discriminatedUnion('type', [userMessage, defineOutcomeEvent, systemMessage]),
  1,
  50,
).refine((events) => events.some(({ type }) => type !== 'system.message'), {
  error: 'Must include a user.message or a user.define_outcome',
  when: ({ issues }) => issues.length === 0,
});

export const eventSend = z.strictObject({ events: list(inputEvent, 1, 1000) });

export const eventListQuery = z.strictObject({
  ...pageParams(1000, 1000),
  ...timeBounds,
  order: order.default('asc'),
  types: repeated(z.enum(PUBLIC_TYPES), 100),
});

export const threadEventsQuery = z.strictObject(pageParams(1000, 1000));

export const searchQuery = z
  .string()
  .max(500)
  .refine((query) => query.trim().split(/\s+/).length <= 20, 'Must be at most 20 words');

export const logQuery = z.strictObject({
  ...pageParams(1000, 1000),
  from: integer.optional(),
  to: integer.optional(),
  query: searchQuery.optional(),
  thread_id: z.string().refine(isId, 'Not an id').optional(),
  types: repeated(z.string().regex(/^[\w.]{1,64}$/, 'Must be the type of an event'), 100),
  order: order.default('asc'),
});

export const eventStreamQuery = z.strictObject({
  event_deltas: repeated(z.enum(['agent.message', 'agent.thinking']), 100),
});

export type EventListQuery = z.output<typeof eventListQuery>;
export type LogQuery = z.output<typeof logQuery>;
export type EventStreamQuery = z.output<typeof eventStreamQuery>;
