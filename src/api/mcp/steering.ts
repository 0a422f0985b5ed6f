// The tools that each send a session one event.

import * as z from 'zod';
import type { InputEvent } from '../../wire/events.js';
import type { RouteClient } from './route-client.js';
import { standing, standingOf } from './standing.js';
import { id, SETS_TO_WORK, sessionId, tool, USUAL_SECONDS, words } from './tool.js';
import { waitUntil } from './wait.js';

const receipt = z.object({ session_id: z.string(), event_id: z.string().optional() });
const callId = id.describe('From the calls that wait_for_task gave');

export function userMessage(text: string): InputEvent {
  return { type: 'user.message', content: [{ type: 'text', text }] };
}

async function send(
  api: RouteClient,
  session_id: string,
  event: InputEvent,
): Promise<z.output<typeof receipt>> {
  const path = `/v1/sessions/${session_id}/events`;
  const { data } = await api.post<{ data: { id: string }[] }>(path, { events: [event] });
  return { session_id, event_id: data[0]?.id };
}

export const steerTask = tool({
  name: 'steer_task',
  title: 'Send the agent a message',
  description:
    'Sends the agent a correction or a follow-up. One that is working reads it at its next step. One that has stopped ' +
    'starts again, with its history and files. Then call wait_for_task.',
  annotations: { ...SETS_TO_WORK, destructiveHint: false },
  inputSchema: z.strictObject({ session_id: sessionId, message: words }),
  outputSchema: receipt,
  run: ({ session_id, message }, { api }) => send(api, session_id, userMessage(message)),
});

export const decideApproval = tool({
  name: 'decide_approval',
  title: "Allow or deny an agent's call",
  description:
    'Allows or denies a call that needs "approval". The agent was set up to have a person decide this, so ask your ' +
    'user unless they have already said. Then call wait_for_task.',
  annotations: { ...SETS_TO_WORK, idempotentHint: true },
  inputSchema: z.strictObject({
    session_id: sessionId,
    call_id: callId,
    decision: z.enum(['allow', 'deny']),
    reason: z.string().optional().describe('Only with "deny". The agent reads it'),
  }),
  outputSchema: receipt,
  run: ({ session_id, call_id, decision, reason }, { api }) =>
    send(api, session_id, {
      type: 'user.tool_confirmation',
      tool_use_id: call_id,
      result: decision,
      deny_message: reason,
    }),
});

export const answerCall = tool({
  name: 'answer_call',
  title: "Answer an agent's call",
  description:
    'Gives the agent the outcome of a call that needs a "result": a custom tool, which its client is to run. Then call wait_for_task.',
  annotations: { ...SETS_TO_WORK, destructiveHint: false, idempotentHint: true },
  inputSchema: z.strictObject({
    session_id: sessionId,
    call_id: callId,
    result: z.string(),
    is_error: z.boolean().default(false),
  }),
  outputSchema: receipt,
  run: ({ session_id, call_id, result, is_error }, { api }) =>
    send(api, session_id, {
      type: 'user.custom_tool_result',
      custom_tool_use_id: call_id,
      content: result === '' ? [] : [{ type: 'text', text: result }],
      is_error,
    }),
});

export const cancelTask = tool({
  name: 'cancel_task',
  title: 'Cancel a task',
  description:
    'Interrupts the agent, ends what it is running, and waits for it to stop. The session keeps its history and ' +
    'files, and steer_task can start it again.',
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  inputSchema: z.strictObject({ session_id: sessionId }),
  outputSchema: standing,
  async run({ session_id }, context) {
    await send(context.api, session_id, { type: 'user.interrupt' });
    const diagnosis = await waitUntil(({ status }) => status === 'idle', session_id, USUAL_SECONDS, context);
    return standingOf(context.api, diagnosis);
  },
});
