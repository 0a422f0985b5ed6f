import type { Readable } from 'node:stream';
import { createParser } from 'eventsource-parser';
import * as z from 'zod';
import { DeadlineError, withDeadline } from '../../base/deadline.js';
import type { Diagnosis } from '../../wire/diagnosis.js';
import type { PublicEvent } from '../../wire/events.js';
import { isWorking, needOf, standing, standingOf, textOf } from './standing.js';
import { READS, sessionId, type ToolContext, timeoutSeconds, tool } from './tool.js';

const MAX_REPORT = 200;

type StreamItem = PublicEvent | { type: 'ping' };

export const waitForTask = tool({
  name: 'wait_for_task',
  title: 'Wait for a task',
  description:
    'Waits until the agent stops or needs something, and gives its answer and outputs, or what it waits for. If the ' +
    'time runs out first, the status is "working" and the task goes on: call this again.',
  annotations: READS,
  inputSchema: z.strictObject({
    session_id: sessionId,
    timeout_seconds: timeoutSeconds.describe('With 0, it only looks'),
  }),
  outputSchema: standing,
  async run({ session_id, timeout_seconds }, context) {
    const diagnosis = await waitUntil((now) => !isWorking(now), session_id, timeout_seconds, context);
    return standingOf(context.api, diagnosis);
  },
});

/** Gives the session's diagnosis once it passes the test, the time is up, or the stream has ended. */
export async function waitUntil(
  isReached: (diagnosis: Diagnosis) => boolean,
  id: string,
  seconds: number,
  { api, signal, report }: ToolContext,
): Promise<Diagnosis> {
  const diagnose = (): Promise<Diagnosis> => api.get(`/v1/sessions/${id}/diagnosis`);
  const watch = async (stop: AbortSignal): Promise<Diagnosis> => {
    let isFirst = true;
    // A stream begins with a ping, and misses nothing after that.
    for await (const item of itemsIn(await api.stream(`/v1/sessions/${id}/events/stream`, stop))) {
      const diagnosis = isFirst || mayStopWork(item) ? await diagnose() : undefined;
      if (diagnosis && isReached(diagnosis)) return diagnosis;
      isFirst = false;
      const news = newsOf(item);
      if (news) report(news.slice(0, MAX_REPORT).toWellFormed());
    }
    return diagnose();
  };
  if (seconds === 0) return diagnose();
  return withDeadline(seconds, signal, watch).catch((error: unknown) =>
    error instanceof DeadlineError ? diagnose() : Promise.reject(error),
  );
}

async function* itemsIn(stream: Readable): AsyncGenerator<StreamItem> {
  const arrived: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => arrived.push(data) });
  for await (const text of stream.setEncoding('utf8')) {
    parser.feed(text);
    for (const data of arrived.splice(0)) yield JSON.parse(data);
  }
}

/** A call can need the client while other work goes on. */
function mayStopWork(item: StreamItem): boolean {
  return item.type === 'session.status_idle' || (item.type !== 'ping' && needOf(item) !== undefined);
}

function newsOf(item: StreamItem): string | undefined {
  switch (item.type) {
    case 'ping':
      return 'Working';
    case 'agent.tool_use':
    case 'agent.mcp_tool_use':
      return `Calling ${item.name}`;
    case 'agent.message':
      return textOf(item);
    case 'session.error':
      return item.error.message;
    default:
      return undefined;
  }
}
