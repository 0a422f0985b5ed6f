// A session's log from the moment its page opened. After any break it goes on from the last record that it had.

import { useEffect, useState } from 'react';
import { isThreadStatus, type LoggedEvent, type LogItem } from '../../src/session/events.js';
import { type RunProgress, WorkflowProgress } from '../../src/session/state/workflow-progress.js';
import { api } from '../api/client.js';
import { readLog } from '../api/log.js';
import { keepListening, listen } from '../api/streams.js';
import { isShown } from './entries.js';
import { addOutput, forgetOutput } from './live-lines.js';

const PAINT_MS = 40;

export interface Live {
  /** The length of the log when the page opened. What came before is read in pages. */
  opened: number;
  length: number;
  /** Those since then that a transcript shows. */
  records: LoggedEvent[];
  /** By thread, what the model has written so far. It is empty while the model thinks. */
  previews: Record<string, string>;
  /** All its workflow runs, those from before the page opened too. */
  runs: RunProgress[];
  /** How often the threads that work for no run have changed since the page opened. */
  threadChanges: number;
  isCutOff: boolean;
}

export function useLiveLog(sessionId: string): Live | undefined {
  const [live, setLive] = useState<Live>();
  useEffect(() => {
    const closed = new AbortController();
    void new Follower(sessionId, setLive, closed.signal).follow();
    return () => {
      closed.abort();
      forgetOutput();
    };
  }, [sessionId]);
  return live;
}

class Follower {
  private live: Live = {
    opened: 0,
    length: 0,
    records: [],
    previews: {},
    runs: [],
    threadChanges: 0,
    isCutOff: false,
  };
  private readonly workflows = new WorkflowProgress();
  private lastId: string | undefined;
  private painting: number | undefined;

  constructor(
    private readonly sessionId: string,
    private readonly onChange: (live: Live) => void,
    private readonly closed: AbortSignal,
  ) {}

  follow(): Promise<void> {
    return keepListening(this.closed, () => this.attempt(), {
      onBreak: () => this.change({ previews: {}, isCutOff: !document.hidden }),
    });
  }

  private async open(): Promise<string> {
    const [last] = (await readLog(this.sessionId, { from: -1 })).data;
    const length = last ? last.position + 1 : 0;
    this.live = { ...this.live, opened: length, length };
    this.onChange(this.live);
    await this.workflows.catchUp((query) => readLog(this.sessionId, query), length);
    this.lastId = last?.id ?? this.sessionId;
    this.change({ runs: this.workflows.runs });
    return this.lastId;
  }

  private async attempt(): Promise<'ended' | 'broken'> {
    await listen<LogItem>(`/v1/sessions/${this.sessionId}/log/stream`, this.closed, {
      query: { event_deltas: ['agent.message', 'agent.thinking'] },
      headers: { 'last-event-id': this.lastId ?? (await this.open()) },
      onOpen: () => this.change({ isCutOff: false }),
      onItem: (item) => this.take(item),
    });
    const { status } = await api.beta.sessions.retrieve(this.sessionId);
    return status === 'terminated' ? 'ended' : 'broken';
  }

  private take(item: LogItem): void {
    if (item.type === 'call.output') return void addOutput(item);
    const { records, previews, length } = this.live;
    const { [item.thread_id]: written = '', ...others } = previews;
    if (item.type === 'event_start' || item.type === 'event_delta') {
      const more = item.type === 'event_delta' ? item.delta.content.text : '';
      this.change({ previews: { ...others, [item.thread_id]: written + more } });
    } else if (item.type === 'session.deleted') {
      this.change({ length: length + 1 });
    } else {
      this.lastId = item.id;
      if (item.type === 'agent.tool_result') forgetOutput(item.tool_use_id);
      if (isShown(item)) records.push(item);
      this.followThreads(item);
      const isWritten = item.type === 'agent.message' || item.type === 'span.model_request_end';
      this.change({ length: item.position + 1, previews: isWritten ? others : previews });
    }
  }

  private followThreads(event: LoggedEvent): void {
    if (this.workflows.take(event)) this.change({ runs: this.workflows.runs });
    else if (
      event.type === 'session.archived' ||
      (isThreadStatus(event) && !this.workflows.agentOn(event.thread_id))
    )
      this.change({ threadChanges: this.live.threadChanges + 1 });
  }

  private change(changes: Partial<Live>): void {
    this.live = { ...this.live, ...changes };
    if (this.lastId === undefined) return;
    this.painting ??= window.setTimeout(() => {
      this.painting = undefined;
      this.onChange({ ...this.live, records: [...this.live.records] });
    }, PAINT_MS);
  }
}
