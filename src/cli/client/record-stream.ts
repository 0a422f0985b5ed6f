// The SDK's stream shows neither a script nor what a workflow's agents came to. The log's own stream has all, in order.

import type Anthropic from '@anthropic-ai/sdk';
import type { Stream } from '@anthropic-ai/sdk/core/streaming';
import type { Logged } from '../../session/events.js';
import type { LogStreamItem, PublicStreamItem } from '../../session/log/follower.js';
import { publicEventsIn } from '../../session/state/views.js';
import { isWorkflowRecord, type WorkflowRecord } from '../../session/state/workflow-progress.js';

type ScriptRecord = Logged<'script.started' | 'script.ended'>;
export type ShownRecord = ScriptRecord | WorkflowRecord;

/** What `events.stream` gives, the start and end of each of the primary thread's scripts, and the records of workflow runs. */
export async function streamWithRecords(
  client: Anthropic,
  sessionId: string,
  query: object,
  options: Anthropic.RequestOptions,
): Promise<AsyncIterable<PublicStreamItem | ShownRecord>> {
  const { data } = await client.beta.sessions.threads.list(sessionId, { limit: 1 }, options);
  const path = `/v1/sessions/${sessionId}/log/stream`;
  const log = await client.get<Stream<LogStreamItem>>(path, { ...options, query, stream: true });
  return seenFrom(data[0]?.id ?? '', log);
}

async function* seenFrom(
  threadId: string,
  log: AsyncIterable<LogStreamItem>,
): AsyncGenerator<PublicStreamItem | ShownRecord> {
  for await (const item of log) {
    if (item.type === 'call.output') continue;
    if (item.type === 'session.deleted' || isWorkflowRecord(item)) yield item;
    else if (item.type === 'event_start' || item.type === 'event_delta' || isScriptRecord(item)) {
      if (item.thread_id === threadId) yield item;
    } else yield* publicEventsIn({ threadId, isPrimary: true }, [item]);
  }
}

function isScriptRecord(item: LogStreamItem): item is ScriptRecord {
  return item.type === 'script.started' || item.type === 'script.ended';
}
