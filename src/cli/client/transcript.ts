// A session's events as a person reads them.

import { scriptIdAt } from '../../session/events.js';
import type { PublicEvent } from '../../wire/events.js';
import { describeJobCall } from '../../wire/job-calls.js';
import { safe, safeJson, safeLine } from '../safe-text.js';
import type { FollowedItem } from './follow.js';
import { count, fit } from './format.js';
import { MarkdownStream } from './markdown.js';
import { err, type Output, out, type Style } from './terminal.js';
import { WorkflowLines } from './workflow-lines.js';

export type ToolUseEvent = Extract<PublicEvent, { type: `agent.${'' | 'mcp_' | 'custom_'}tool_use` }>;

export interface TranscriptOptions {
  /** Where all but the agent's own words goes. */
  activity?: Output;
  /** Whether calls and their results are shown whole. */
  verbose?: boolean;
}

const GRADES: Record<string, [Style, string]> = {
  satisfied: ['green', '✓ The grader finds the rubric met'],
  needs_revision: ['yellow', '↻ The grader asks for a revision'],
  max_iterations_reached: ['red', '✗ The grader finds the rubric unmet, and no revision is left'],
  failed: ['red', '✗ The grading failed'],
  interrupted: ['yellow', '■ Not graded'],
};
const FOLDED_LINES = 6;
const FOLDED_COLUMNS = 200;
// biome-ignore lint/suspicious/noControlCharactersInRegex: programs colour their output, which would be only clutter here
export const COLOURS = /\x1b\[[\d;]{0,40}[mK]/g;

export class TranscriptPrinter {
  /** Replace it to show another session, or to begin with runs that have been read already. */
  workflows = new WorkflowLines();
  private readonly activity: Output;
  private readonly verbose: boolean;
  /** Calls that have no result yet. */
  private readonly open = new Map<string, ToolUseEvent>();
  private lastCall: string | undefined;
  private preview: { id: string; shown: string } | undefined;
  /** The message that is being shown on a terminal. */
  private markdown: MarkdownStream | undefined;
  private isEmpty = true;
  private hasSpoken = false;

  constructor({ activity = out, verbose = false }: TranscriptOptions = {}) {
    this.activity = activity;
    this.verbose = verbose;
  }

  /** `sender` is the name of whoever sent it, if that is to be shown. */
  show(item: FollowedItem, sender?: string): void {
    const aboutRun = this.workflows.take(item);
    if (aboutRun) this.remark(...aboutRun);
    if (!this.verbose && this.workflows.leavesOut(item)) return;
    switch (item.type) {
      case 'event_delta':
        this.showDelta(item.event_id, item.delta.content.text);
        break;
      case 'agent.message':
        this.showMessage(item.id, shownText(item.content, ''));
        break;
      case 'session.status_idle':
        this.endWords();
        break;
      case 'user.message':
        this.paragraph();
        if (sender) this.say('dim', `${safeLine(sender)}:`);
        for (const line of safe(shownText(item.content)).split('\n')) this.say('bold', `› ${line}`);
        break;
      case 'user.tool_confirmation':
        if (sender)
          this.say('dim', `  ${item.result === 'allow' ? '✓ Allowed' : '✗ Denied'} by ${safeLine(sender)}`);
        break;
      case 'agent.tool_use':
      case 'agent.mcp_tool_use':
      case 'agent.custom_tool_use':
        this.open.set(item.id, item);
        this.showCall(item.id, nameOf(item), gistOf(item));
        break;
      case 'script.started':
        this.showCall(item.id, scriptIdAt(item.position), item.source);
        break;
      case 'script.ended':
        this.remark('dim', `○ ${item.script} has ended`);
        this.showResult(item.script, item);
        break;
      case 'agent.tool_result':
      case 'user.tool_result':
        this.showResult(item.tool_use_id, item);
        break;
      case 'agent.mcp_tool_result':
        this.showResult(item.mcp_tool_use_id, item);
        break;
      case 'user.custom_tool_result':
        this.showResult(item.custom_tool_use_id, item);
        break;
      default: {
        const remark = remarkOn(item);
        if (remark) this.remark(remark[0], sender ? `${remark[1]} (${safeLine(sender)})` : remark[1]);
      }
    }
  }

  /** Leaves a blank line before the first thing shown. */
  continueBelow(): void {
    this.isEmpty = false;
  }

  /** A line that is neither the agent's nor a call's. */
  remark(style: Style, text: string): void {
    this.paragraph();
    this.say(style, safe(text).replaceAll('\n', '\n  '));
  }

  /** Of the client's own, and already safe. A message that is being written carries on below it. */
  aside(text: string): void {
    err.line(`\n${text}`);
    this.lastCall = undefined;
  }

  private showDelta(id: string, delta: string): void {
    // Only a terminal is watched. A file should not keep half of a response that was then tried again.
    if (!out.isTerminal) return;
    if (this.preview?.id !== id) {
      this.endWords();
      this.preview = { id, shown: '' };
    }
    this.preview.shown += delta;
    this.showWords(delta);
  }

  /** A preview may have stopped short, so the event supplies the rest. */
  private showMessage(id: string, text: string): void {
    const shown = this.preview?.id === id && text.startsWith(this.preview.shown) ? this.preview.shown : '';
    this.preview = undefined;
    if (shown === '') this.endWords();
    if (text !== shown) this.showWords(text.slice(shown.length));
    this.endWords();
  }

  private showWords(text: string): void {
    if (!this.markdown) this.paragraph(out);
    if (out.isTerminal) this.markdown ??= new MarkdownStream();
    if (this.markdown) this.markdown.write(text);
    else out.write(safe(text));
  }

  private endWords(): void {
    this.markdown?.end();
    this.markdown = undefined;
    out.endLine();
  }

  private showCall(id: string, name: string, gist: string): void {
    const [first = '', ...rest] = this.folded(safe(gist), name.length + 3);
    this.paragraph();
    this.activity.line(`${this.activity.paint('cyan', '●')} ${this.activity.paint('bold', name)} ${first}`);
    for (const line of rest) this.activity.line(`  ${line}`);
    this.lastCall = id;
  }

  private showResult(callId: string, result: { content?: Block[]; is_error?: boolean | null }): void {
    this.endWords();
    const call = this.open.get(callId);
    this.open.delete(callId);
    if (call && this.lastCall !== callId) {
      this.paragraph();
      this.say('dim', fit(`○ ${nameOf(call)} ${safeLine(gistOf(call))}`, this.width));
    }
    const text = safe(shownText(result.content).replace(COLOURS, '')).trimEnd() || '(no output)';
    for (const line of this.folded(text, 4))
      this.say(result.is_error ? 'red' : 'dim', `  ${result.is_error ? '✗' : '│'} ${line}`);
    this.lastCall = undefined;
  }

  private get width(): number {
    return Math.min(this.activity.columns, FOLDED_COLUMNS);
  }

  private folded(text: string, indent: number): string[] {
    const lines = text.split('\n');
    if (this.verbose) return lines;
    const hidden = lines.length - FOLDED_LINES;
    const kept = hidden > 1 ? [...lines.slice(0, FOLDED_LINES), `… ${count(hidden, 'more line')}`] : lines;
    return kept.map((line) => fit(line.replaceAll('\t', '  '), Math.max(20, this.width - indent)));
  }

  private paragraph(on = this.activity): void {
    this.endWords();
    // Where the agent's words go elsewhere than the rest, only they need parting.
    const isApart = on !== this.activity && !on.isTerminal;
    if (isApart ? this.hasSpoken : !this.isEmpty) on.line();
    this.hasSpoken ||= on === out;
    this.isEmpty = false;
    this.lastCall = undefined;
  }

  private say(style: Style, line: string): void {
    this.activity.line(this.activity.paint(style, line));
  }
}

export function nameOf(call: ToolUseEvent): string {
  return safeLine('mcp_server_name' in call ? `${call.mcp_server_name}.${call.name}` : call.name);
}

/** The one input that says most about a built-in tool's call, or else all of them. */
export function gistOf({ type, input }: ToolUseEvent): string {
  const command = input.run_in_background ? `${input.command} (in the background)` : input.command;
  const main =
    describeJobCall(input) ?? command ?? input.pattern ?? input.file_path ?? input.url ?? input.query;
  return type === 'agent.tool_use' && typeof main === 'string' ? main : safeJson(input);
}

interface Block {
  type: string;
  text?: string;
}

export function shownText(content: Block[] = [], between = '\n'): string {
  return content.map(({ type, text }) => text ?? `[${type}]`).join(between);
}

export function remarkOn(item: FollowedItem): [Style, string] | undefined {
  switch (item.type) {
    case 'session.error':
      return item.error.retry_status.type === 'retrying'
        ? ['yellow', `! ${item.error.message}`]
        : ['red', `✗ ${item.error.message}`];
    case 'agent.thinking':
      return item.note === undefined ? undefined : ['dim', item.note];
    case 'link':
      return ['yellow', item.isUp ? '↻ The server is back' : '! The server is out of reach. Reconnecting…'];
    case 'user.interrupt':
      return ['yellow', '■ Interrupted'];
    case 'system.message':
      return ['dim', `System: ${shownText(item.content)}`];
    case 'agent.thread_context_compacted':
      return ['dim', '· The context was compacted'];
    case 'agent.thread_message_sent':
      return ['dim', `→ ${item.to_agent_name ?? item.to_session_thread_id}: ${shownText(item.content)}`];
    case 'agent.thread_message_received':
      return ['dim', `← ${item.from_agent_name ?? item.from_session_thread_id}: ${shownText(item.content)}`];
    case 'user.define_outcome':
      return ['bold', `› Outcome: ${item.description}`];
    case 'span.outcome_evaluation_end': {
      const [style, verdict] = GRADES[item.result] ?? ['dim', `· Graded ${item.result}`];
      return [style, `${verdict}: ${item.explanation}`];
    }
    case 'session.status_terminated':
      return ['red', '■ The session has ended'];
    case 'session.deleted':
      return ['red', '■ The session was deleted'];
    default:
      return undefined;
  }
}
