// Where a task stands, in the few words that a model needs to decide its next step.

import * as z from 'zod';
import type { Diagnosis } from '../../wire/diagnosis.js';
import type { PublicEvent } from '../../wire/events.js';
import type { Page } from '../../wire/paging.js';
import { outputPage, outputsOf } from './outputs.js';
import type { RouteClient } from './route-client.js';
import { MAX_TEXT } from './tool.js';

type EventOf<Type extends PublicEvent['type']> = Extract<PublicEvent, { type: Type }>;

const NEXT_STEPS = {
  working: 'Call wait_for_task again.',
  needs_answer: 'Answer each call, with decide_approval or answer_call. Then call wait_for_task.',
  finished: 'Read any outputs with get_output. To follow up, use steer_task.',
  cancelled: 'To go on, use steer_task.',
  failed: 'Once the cause is dealt with, steer_task tries again.',
  refused: 'The model refused to go on.',
  budget_reached:
    "The agent goes on if a person raises the session's budget or the monthly limit. Cuttle's console says which it has reached.",
  archived: 'The session takes no more messages. Its outputs can still be read.',
};

const call = z.object({
  call_id: z.string(),
  needs: z.enum(['approval', 'result']),
  tool: z.string(),
  mcp_server: z.string().optional(),
  input: z.record(z.string(), z.unknown()),
});

export const standing = z.object({
  session_id: z.string(),
  status: z.keyof(z.object(NEXT_STEPS)),
  answer: z.string().optional().describe("The agent's last message in this turn"),
  calls: z.array(call).optional().describe('What the agent needs an answer to'),
  waiting_on: z.string().optional().describe('What a working agent is waiting for'),
  error: z.string().optional(),
  ...outputPage.partial().shape,
  next_step: z.string(),
});

type Standing = z.output<typeof standing>;
type Call = z.output<typeof call>;

/** A session is idle while an SDK worker runs its call, but its task goes on. */
export function isWorking({ status, attention, waiting_on }: Diagnosis): boolean {
  if (status === 'terminated' || attention === 'approval' || attention === 'tool_result') return false;
  return status !== 'idle' || waiting_on?.reason === 'answers';
}

/** The call in an event, if it is one for the client to answer. */
export function needOf(event: PublicEvent): Call | undefined {
  const isCustom = event.type === 'agent.custom_tool_use';
  const isUse = event.type === 'agent.tool_use' || event.type === 'agent.mcp_tool_use';
  if (!isCustom && !(isUse && event.evaluated_permission === 'ask')) return undefined;
  return {
    call_id: event.id,
    needs: isCustom ? 'result' : 'approval',
    tool: event.name,
    mcp_server: event.type === 'agent.mcp_tool_use' ? event.mcp_server_name : undefined,
    input: event.input,
  };
}

export function textOf({ content }: EventOf<'agent.message'>): string {
  return content.map((block) => (block.type === 'text' ? block.text : '')).join('');
}

export async function standingOf(api: RouteClient, diagnosis: Diagnosis): Promise<Standing> {
  const { session_id, waiting_on: wait, last_error } = diagnosis;
  const stands = (status: Standing['status'], details: Partial<Standing>): Standing => ({
    session_id,
    status,
    ...details,
    next_step: NEXT_STEPS[status],
  });
  if (isWorking(diagnosis)) {
    const waiting_on = wait ? `${wait.part}: ${wait.reason}` : undefined;
    return stands('working', { waiting_on, error: last_error?.message });
  }
  const turn = await lastTurn(api, session_id);
  const status = statusOf(diagnosis, turn);
  const answer = answerIn(turn);
  if (status === 'needs_answer') return stands(status, { answer, calls: await awaitedCalls(api, diagnosis) });
  const failure = status === 'failed' ? turn.find((event) => event.type === 'session.error') : undefined;
  const error = failure?.error.message ?? (await cloneFailure(api, session_id));
  return stands(status, { answer, error, ...(await outputsOf(api, session_id)) });
}

/** An agent goes on without a repository that could not be cloned, so its answer alone may mislead. */
async function cloneFailure(api: RouteClient, id: string): Promise<string | undefined> {
  for await (const event of api.list<PublicEvent>(eventsPath(id, ['user.message', 'session.error']))) {
    if (event.type !== 'session.error') break;
    if (event.error.type.startsWith('repository_')) return event.error.message;
  }
  return undefined;
}

/** Newest first. */
function eventsPath(id: string, types: PublicEvent['type'][]): string {
  return `/v1/sessions/${id}/events?order=desc&limit=30&types=${types.join('&types=')}`;
}

/** The end of what has happened since the last message that the agent took up, newest first. */
async function lastTurn(api: RouteClient, id: string): Promise<PublicEvent[]> {
  const { data } = await api.get<Page<PublicEvent>>(
    eventsPath(id, [
      'user.message',
      'user.interrupt',
      'span.model_request_start',
      'agent.message',
      'session.error',
      'session.status_idle',
    ]),
  );
  const processed = data.filter(({ processed_at }) => processed_at !== null);
  return before(processed, 'user.message');
}

function statusOf({ status, attention }: Diagnosis, turn: PublicEvent[]): Standing['status'] {
  if (status === 'terminated') return 'archived';
  if (attention === 'approval' || attention === 'tool_result') return 'needs_answer';
  if (attention === 'failed') return 'failed';
  const idle = turn.find((event) => event.type === 'session.status_idle');
  if (idle?.stop_reason.type === 'budget_reached') return 'budget_reached';
  if (idle?.stop_reason.type === 'refusal') return 'refused';
  // An interrupt that came after the end, or that the agent went on from, cancelled nothing.
  const ending = before(idle ? turn.slice(turn.indexOf(idle) + 1) : [], 'span.model_request_start');
  return ending.some(({ type }) => type === 'user.interrupt') ? 'cancelled' : 'finished';
}

/** One response of the model may be several messages. */
function answerIn(turn: PublicEvent[]): string | undefined {
  const last = turn.findIndex(({ type }) => type === 'agent.message');
  if (last === -1) return undefined;
  const response = before(turn.slice(last), 'span.model_request_start').reverse();
  const text = response
    .flatMap((event) => (event.type === 'agent.message' ? textOf(event) : []))
    .join('\n\n');
  if (text.length <= MAX_TEXT) return text;
  return `${text.slice(0, MAX_TEXT).toWellFormed()}\n[${text.length - MAX_TEXT} more characters are left out. Ask the agent to deliver this as a file.]`;
}

/** The events up to the first of this type, or all of them. */
function before(events: PublicEvent[], type: PublicEvent['type']): PublicEvent[] {
  const index = events.findIndex((event) => event.type === type);
  return index === -1 ? events : events.slice(0, index);
}

/** Their input is whole, since it is what an approval is given for. */
async function awaitedCalls(api: RouteClient, { session_id, awaited_event_ids }: Diagnosis): Promise<Call[]> {
  const path = eventsPath(session_id, ['agent.tool_use', 'agent.mcp_tool_use', 'agent.custom_tool_use']);
  const found: PublicEvent[] = [];
  for await (const event of api.list<PublicEvent>(path)) {
    if (awaited_event_ids.includes(event.id)) found.unshift(event);
    if (found.length === awaited_event_ids.length) break;
  }
  return found.flatMap((event) => needOf(event) ?? []);
}
