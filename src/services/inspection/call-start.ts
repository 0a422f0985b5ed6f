// The calls of one response are all logged before the first of them runs, so a call's own event is not where it began.

import { type CallEvent, callIdOf, isCall, isResult, type LoggedEvent } from '../../session/events.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { openCall } from '../../session/state/open-calls.js';
import { invalid } from '../../wire/errors.js';
import type { CallStart } from '../../wire/inspection.js';
import type { Moment } from './moment.js';

const PAGE = 50;
const STAGES: LoggedEvent['type'][] = [
  'call.started',
  'call.sent',
  'agent.tool_result',
  'agent.mcp_tool_result',
  'user.tool_result',
  'user.custom_tool_result',
];

export async function findCallStart(log: SessionLog, { head, event: call }: Moment): Promise<CallStart> {
  if (!isCall(call))
    throw invalid(`${call.id} is not a tool call, but a ${call.type}. Give the id of an agent.tool_use.`);
  const { start, result } = await stagesOf(log, head, call);
  const position = ((start ?? result)?.position ?? head.state.length) - 1;
  const [before = call] = await log.eventsOf(head, { from: position, to: position + 1 });
  return {
    type: 'call_start',
    status: start ? 'started' : result ? 'never_started' : 'waiting',
    hand: openCall(call, 'server').hand ?? null,
    event_id: before.id,
    position: before.position,
    result_position: result?.position ?? null,
  };
}

async function stagesOf(
  log: SessionLog,
  head: SessionHead,
  call: CallEvent,
): Promise<{ start?: LoggedEvent; result?: LoggedEvent }> {
  let start: LoggedEvent | undefined;
  for (let from = call.position, more = true; more; ) {
    const page = await log.search(head, { from, threadId: call.thread_id, types: STAGES, limit: PAGE });
    for (const event of page.events) {
      if (isResult(event) && callIdOf(event) === call.id) return { start, result: event };
      const isStart = event.type === 'call.started' || event.type === 'call.sent';
      if (isStart && event.call_id === call.id) start ??= event;
      from = event.position + 1;
    }
    more = page.more;
  }
  return { start };
}
