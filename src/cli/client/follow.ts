import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import type { EventStreamParams } from '@anthropic-ai/sdk/resources/beta/sessions/events';
import type { Preview, PublicEvent } from '../../wire/events.js';
import type { SessionResource } from '../../wire/sessions.js';
import { Outage } from './outage.js';
import { type ProgressListeners, watchProgress } from './progress.js';
import type { ShownRecord } from './record-stream.js';

/** Said when the server is lost, and when it is back. It is no part of the log. */
export interface LinkChange {
  type: 'link';
  isUp: boolean;
}

export type FollowedItem = PublicEvent | Preview | ShownRecord | LinkChange;

export interface FollowOptions {
  /** The id of the last event that is not wanted. By default the whole history comes first. */
  after?: string;
  previews?: boolean;
  /** Whether to give the start and end of each script too, and the records of workflow runs. */
  records?: boolean;
  progress?: ProgressListeners;
  signal?: AbortSignal;
}

/** Whether its agent can run scripts or workflows, of which the public events tell only part. */
export function hasRecordsToShow({ async_tools, agent: { multiagent } }: SessionResource): boolean {
  const hasWorkflows = multiagent?.type === 'multiagent_20261001' && multiagent.workflows.type === 'enabled';
  return hasWorkflows || async_tools.type === 'enabled';
}

/** A session's events, each once and in order, across lost connections and restarts. Ends when the session does. */
export async function* follow(
  client: Anthropic,
  sessionId: string,
  { after = sessionId, previews = false, records = false, progress, signal }: FollowOptions = {},
): AsyncGenerator<FollowedItem> {
  const { sessions } = client.beta;
  let [last, hasConnected] = [after, false];
  let outage: Outage | undefined;
  while (!signal?.aborted) {
    const connection = new AbortController();
    try {
      // A stream ends in the same way at a shutdown as at an archiving. Only one that was opened after the end is whole.
      const isOver =
        hasConnected && (await sessions.retrieve(sessionId, {}, { signal, maxRetries: 0 }).then(hasEnded));
      const query: EventStreamParams = previews ? { event_deltas: ['agent.message', 'agent.thinking'] } : {};
      const options = { headers: { 'Last-Event-ID': last }, signal, maxRetries: 0 };
      const stream = await (records
        ? (await import('./record-stream.js')).streamWithRecords(client, sessionId, query, options)
        : sessions.events.stream(sessionId, query, options));
      if (outage) yield { type: 'link', isUp: true };
      [outage, hasConnected] = [undefined, true];
      if (progress) void watchProgress(client, sessionId, progress, connection.signal);
      for await (const item of stream) {
        if ('id' in item) last = item.id;
        yield item;
        if (item.type === 'session.deleted') return;
      }
      if (isOver) return;
      await sleep(50);
    } catch (error) {
      if (signal?.aborted) return;
      const isNews = !outage;
      outage ??= new Outage();
      if (!hasConnected || !outage.mayEnd(error)) throw error;
      if (isNews) yield { type: 'link', isUp: false };
      await outage.pause();
    } finally {
      connection.abort();
    }
  }
}

function hasEnded({ status, archived_at }: { status: string; archived_at: string | null }): boolean {
  return status === 'terminated' || archived_at !== null;
}
