// A session as a text file, for a dream to read.

import { pace } from '../../base/time-slices.js';
import { abridged, textOfEvent } from '../../session/event-text.js';
import { isCall, isResult, type LoggedEvent } from '../../session/events.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';

const EVENTS_PER_READ = 200;
/** In characters. What people and agents said matters more than what tools were given and gave back. */
const LONGEST = { message: 50_000, tool: 4000 };

const SPEAKERS: Partial<Record<LoggedEvent['type'], string>> = {
  'user.message': 'user',
  'user.define_outcome': 'user sets a goal',
  'user.interrupt': 'user interrupts',
  'user.tool_confirmation': 'user answers a request for permission',
  'system.message': 'system',
  'agent.message': 'agent',
  'agent.thread_message_received': 'message from another agent',
  'agent.tool_use': 'tool call',
  'agent.mcp_tool_use': 'tool call',
  'agent.custom_tool_use': 'tool call',
  'agent.tool_result': 'tool result',
  'agent.mcp_tool_result': 'tool result',
  'user.tool_result': 'tool result',
  'user.custom_tool_result': 'tool result',
  'session.error': 'error',
};

/** Only a heading starts at the margin. So nothing that a tool returned can pass for the user's words. */
export async function* transcriptOf(log: SessionLog, head: SessionHead): AsyncGenerator<Buffer> {
  const { title, agent, primaryThreadId } = head.definition;
  const about = `Title: ${title ?? '(none)'}\nAgent: ${agent.name}`;
  yield entry(`# Session ${head.id}, begun ${toSecond(head.createdAt)}`, about);
  for (let from = 0, hasMore = true; hasMore; ) {
    const { events, more } = await log.search(head, {
      from,
      types: Object.keys(SPEAKERS),
      limit: EVENTS_PER_READ,
    });
    for (const event of events) {
      const failure = isResult(event) && event.is_error ? ', failed' : '';
      const thread = event.thread_id === primaryThreadId ? '' : `, in thread ${event.thread_id}`;
      yield entry(
        `## ${SPEAKERS[event.type]}${failure}${thread} (${toSecond(event.processed_at)})`,
        bodyOf(event),
      );
      from = event.position + 1;
      await pace();
    }
    hasMore = more;
  }
}

function bodyOf(event: LoggedEvent): string {
  if (event.type === 'session.error') return abridged(event.error.message, LONGEST.tool);
  if (event.type === 'user.tool_confirmation') return `${event.result} ${event.deny_message ?? ''}`;
  return abridged(textOfEvent(event), isCall(event) || isResult(event) ? LONGEST.tool : LONGEST.message);
}

/** With a control character in it, `grep` would take the file for binary. */
function entry(heading: string, body: string): Buffer {
  const lines = body.split(/\r\n|[\n\r\v\f\u0085\u2028\u2029]/);
  const indented = lines.map((line) => `  ${line.replace(/[^\P{Cc}\t]/gu, '\ufffd')}\n`);
  return Buffer.from(`${heading}\n${indented.join('')}\n`);
}

function toSecond(time: string): string {
  return `${time.slice(0, 19)}Z`;
}
