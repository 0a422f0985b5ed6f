// What the primary thread's commands print while they run. It goes to stderr, and the transcript has their results.

import type Anthropic from '@anthropic-ai/sdk';
import { OutputTail } from '../../runner/output-tail.js';
import type { LoggedEvent, LogItem } from '../../session/events.js';
import { lastLines } from '../../wire/call-output.js';
import type { Page } from '../../wire/paging.js';
import { safe } from '../safe-text.js';
import { setPane } from './footer.js';
import { duration, fit } from './format.js';
import { err } from './terminal.js';

/** Is told when the call that has run longest began, and is given nothing once none runs. */
export type RunningListener = (since: number | undefined) => void;

const LINES = 6;
const MAX_COLUMNS = 200;
/** A pipe or a file cannot take lines back, so it gets the latest only this often. */
const REPORT_MS = 2000;

interface RunningCall {
  since: number;
  tail: OutputTail;
  /** How far a pipe or a file has been given it. */
  reported: number;
  reporting?: NodeJS.Timeout;
}

export class RunningCalls {
  private readonly calls = new Map<string, RunningCall>();
  private threadId: string | undefined;

  constructor(private readonly listener: RunningListener) {}

  /** Finds the calls that began before the log's stream was opened. */
  async catchUp(client: Anthropic, sessionId: string, signal: AbortSignal): Promise<void> {
    for await (const { id, parent_thread_id } of client.beta.sessions.threads.list(
      sessionId,
      {},
      { signal },
    )) {
      if (parent_thread_id !== null) continue;
      this.threadId = id;
      break;
    }
    const query = {
      thread_id: this.threadId,
      from: -1000,
      types: ['call.started', 'agent.tool_result'],
      order: 'desc',
      limit: 20,
    };
    const { data } = await client.get<Page<LoggedEvent>>(`/v1/sessions/${sessionId}/log`, { query, signal });
    for (const event of data.toReversed()) this.take(event);
  }

  take(item: LogItem): void {
    if (item.thread_id !== this.threadId) return;
    if (item.type === 'call.started') this.begin(item.call_id, Date.parse(item.processed_at));
    else if (item.type === 'agent.tool_result') this.end(item.tool_use_id);
    else if (item.type === 'call.output') {
      this.calls.get(item.call_id)?.tail.add(item);
      this.draw();
    }
  }

  close(): void {
    for (const id of this.calls.keys()) this.end(id);
  }

  private begin(id: string, since: number): void {
    if (this.calls.has(id)) return;
    const call: RunningCall = { since, tail: new OutputTail(), reported: 0 };
    if (!err.isTerminal) call.reporting = setInterval(report, REPORT_MS, call).unref();
    this.calls.set(id, call);
    this.tellListener();
  }

  private end(id: string): void {
    clearInterval(this.calls.get(id)?.reporting);
    if (!this.calls.delete(id)) return;
    this.draw();
    this.tellListener();
  }

  private tellListener(): void {
    const [oldest] = this.calls.values();
    this.listener(oldest?.since);
  }

  private draw(): void {
    if (!err.isTerminal) return;
    const lines = [...this.calls.values()].flatMap(({ tail }) => lastLines(tail, LINES));
    setPane('output', () => lines.map((line) => err.paint('dim', fitted(`  ┆ ${line}`))));
  }
}

/** A line that has not ended is given again with what it has gained. */
function report(call: RunningCall): void {
  const { tail, reported, since } = call;
  if (tail.end === reported) return;
  const lineStart = tail.text.slice(0, Math.max(reported - tail.offset, 0)).lastIndexOf('\n') + 1;
  const unreported = { text: tail.text.slice(lineStart), offset: Math.max(tail.offset - reported, 0) };
  call.reported = tail.end;
  const elapsed = duration(Math.max(Date.now() - since, 0));
  for (const line of lastLines(unreported, LINES)) err.line(fitted(`  ${elapsed} ┆ ${line}`));
}

function fitted(line: string): string {
  return fit(safe(line).replaceAll('\t', '  '), Math.min(err.columns - 1, MAX_COLUMNS));
}
