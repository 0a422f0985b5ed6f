// The SDK's stream shows a script's calls, and not the script. The log's own stream has both, in their order.

import type Anthropic from '@anthropic-ai/sdk';
import type { Stream } from '@anthropic-ai/sdk/core/streaming';
import type { Logged } from '../../session/events.js';
import type { LogStreamItem, PublicStreamItem } from '../../session/log/follower.js';
import { publicEventsIn } from '../../session/state/views.js';

export type ScriptRecord = Logged<'script.started' | 'script.ended'>;

/** What `events.stream` gives, and the start and end of each of the primary thread's scripts. */
export async function streamWithScripts(
  client: Anthropic,
  sessionId: string,
  query: object,
  options: Anthropic.RequestOptions,
): Promise<AsyncIterable<PublicStreamItem | ScriptRecord>> {
  const { data } = await client.beta.sessions.threads.list(sessionId, { limit: 1 }, options);
  const path = `/v1/sessions/${sessionId}/log/stream`;
  const log = await client.get<Stream<LogStreamItem>>(path, { ...options, query, stream: true });
  return seenFrom(data[0]?.id ?? '', log);
}

async function* seenFrom(
  threadId: string,
  log: AsyncIterable<LogStreamItem>,
): AsyncGenerator<PublicStreamItem | ScriptRecord> {
  for await (const item of log) {
    if (item.type === 'call.output') continue;
    if (item.type === 'session.deleted') yield item;
    else if (item.type === 'event_start' || item.type === 'event_delta' || isScriptRecord(item)) {
      if (item.thread_id === threadId) yield item;
    } else yield* publicEventsIn({ threadId, isPrimary: true }, [item]);
  }
}

function isScriptRecord(item: LogStreamItem): item is ScriptRecord {
  return item.type === 'script.started' || item.type === 'script.ended';
}
