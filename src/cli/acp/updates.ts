// A session's events as an editor shows them.

import { randomUUID } from 'node:crypto';
import type {
  ContentBlock,
  SessionUpdate,
  ToolCall,
  ToolCallContent,
  ToolKind,
} from '@agentclientprotocol/sdk';
import type { FollowedItem } from '../client/follow.js';
import { fit } from '../client/format.js';
import { COLOURS, gistOf, nameOf, remarkOn, shownText, type ToolUseEvent } from '../client/transcript.js';
import type { Outcome } from '../folder/apply.js';
import { asText } from '../folder/git.js';
import { wordsFor } from '../folder/report.js';
import { INTRODUCTION } from '../folder/work.js';
import { safeLine } from '../safe-text.js';
import { type ApiBlock, editorBlockOf } from './content.js';
import { code, codeBlock } from './markdown.js';
import type { Project } from './project.js';

/** It ends a session's first message, and the person is not shown it. */
export const BRIEFING = `${INTRODUCTION} I am in an editor. Your changes reach my folder after each turn, and my edits reach /workspace before each message. So put whatever I should get in /workspace.`;

const KINDS = new Map<string, ToolKind>([
  ['bash', 'execute'],
  ['read', 'read'],
  ['write', 'edit'],
  ['edit', 'edit'],
  ['glob', 'search'],
  ['grep', 'search'],
  ['web_search', 'search'],
  ['web_fetch', 'fetch'],
]);
const TITLE_COLUMNS = 200;
const LISTED_FILES = 20;

export class Updates {
  /** Calls that have no result yet. */
  private readonly open = new Map<string, { shown: ToolCall; isOfChild: boolean }>();
  private preview = { id: '', shown: '' };

  constructor(
    private readonly project: Project,
    /** The text of the file that a call is about to replace. */
    private readonly textBefore: (call: ToolUseEvent) => Promise<string | undefined>,
  ) {}

  async of(item: FollowedItem): Promise<SessionUpdate[]> {
    switch (item.type) {
      case 'user.message':
        return item.content
          .filter((block) => block.type !== 'text' || block.text !== BRIEFING)
          .map((block) => ({
            sessionUpdate: 'user_message_chunk',
            messageId: item.id,
            content: editorBlockOf(block),
          }));
      case 'event_delta':
        if (this.preview.id !== item.event_id) this.preview = { id: item.event_id, shown: '' };
        this.preview.shown += item.delta.content.text;
        return [words(item.event_id, item.delta.content.text)];
      case 'agent.message': {
        // A preview may have stopped short, so the event supplies the rest.
        const [text, { id, shown }] = [shownText(item.content, ''), this.preview];
        const rest = id === item.id && text.startsWith(shown) ? text.slice(shown.length) : text;
        return rest ? [words(item.id, rest)] : [];
      }
      case 'agent.tool_use':
      case 'agent.mcp_tool_use':
      case 'agent.custom_tool_use': {
        const shown = await this.describe(item);
        this.open.set(item.id, { shown, isOfChild: Boolean(item.session_thread_id) });
        return [{ sessionUpdate: 'tool_call', ...shown }];
      }
      case 'user.tool_confirmation': {
        if (item.result === 'deny') return this.end(item.tool_use_id, { is_error: true });
        return [{ sessionUpdate: 'tool_call_update', toolCallId: item.tool_use_id, status: 'in_progress' }];
      }
      case 'agent.tool_result':
      case 'user.tool_result':
        return this.end(item.tool_use_id, item);
      case 'agent.mcp_tool_result':
        return this.end(item.mcp_tool_use_id, item);
      case 'user.custom_tool_result':
        return this.end(item.custom_tool_use_id, item);
      case 'session.status_idle':
        if (item.stop_reason.type === 'requires_action') return [];
        // The results of a child's calls are not seen here.
        return [...this.open].flatMap(([id, { isOfChild }]) => this.end(id, { is_error: !isOfChild }));
      case 'user.interrupt':
        return [];
      default: {
        const [style, text] = remarkOn(item) ?? [];
        if (text === undefined) return [];
        if (style !== 'dim') return [remark(text)];
        return [{ sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: `${text}\n\n` } }];
      }
    }
  }

  async describe(call: ToolUseEvent): Promise<ToolCall> {
    const known = this.open.get(call.id);
    if (known) return known.shown;
    const kind = (call.type === 'agent.tool_use' && KINDS.get(call.name)) || 'other';
    const { file_path, path = file_path, hand = 'main' } = call.input;
    const isInProject = kind !== 'other' && hand === 'main' && typeof path === 'string';
    const local = isInProject ? this.project.localPath(path) : undefined;
    const gist = local && file_path ? gistOf(call).replace(/^\/workspace\//, '') : gistOf(call);
    // A diff shows only one of the places that change.
    const name = kind === 'edit' && call.input.replace_all ? 'edit every match in' : nameOf(call);
    const title = fit(safeLine(kind === 'execute' ? gist : `${name} ${gist}`), TITLE_COLUMNS);
    const diff = local && kind === 'edit' ? await this.diffOf(call, local) : undefined;
    // What is approved is what was seen, and a title may be cut short.
    const asks = call.evaluated_permission === 'ask';
    const input = kind === 'execute' ? gist : JSON.stringify(call.input, null, 2);
    const content = diff ?? (asks && input !== title ? outputOf({ type: 'text', text: input }) : undefined);
    return {
      toolCallId: call.id,
      title,
      kind,
      status: asks ? 'pending' : 'in_progress',
      locations: local ? [{ path: local }] : [],
      content: content ? [content] : [],
      rawInput: call.input,
    };
  }

  private async diffOf(call: ToolUseEvent, path: string): Promise<ToolCallContent | undefined> {
    const { old_string: oldText, new_string: newText, content } = call.input;
    if (typeof oldText === 'string' && typeof newText === 'string')
      return { type: 'diff', path, oldText, newText };
    if (typeof content !== 'string') return undefined;
    return { type: 'diff', path, oldText: (await this.textBefore(call)) ?? null, newText: content };
  }

  /** An edit that worked keeps its diff. */
  private end(
    toolCallId: string,
    result: { content?: ApiBlock[]; is_error?: boolean | null },
  ): SessionUpdate[] {
    const hasDiff = this.open.get(toolCallId)?.shown.content?.[0]?.type === 'diff';
    this.open.delete(toolCallId);
    const content = hasDiff && !result.is_error ? undefined : result.content?.map(outputOf);
    return [
      {
        sessionUpdate: 'tool_call_update',
        toolCallId,
        status: result.is_error ? 'failed' : 'completed',
        content,
      },
    ];
  }
}

/** Of Cuttle's own. It is a paragraph even in an editor that joins all chunks. */
export function remark(text: string): SessionUpdate {
  return words(randomUUID(), `\n\n${text}\n\n`);
}

/** Says what became of each file. Only the list of those that went well is cut short. */
export function reportOf(outcomes: Outcome[]): SessionUpdate[] {
  const [troubles, others]: [string[], string[]] = [[], []];
  for (const outcome of outcomes) {
    if (outcome.type === 'unchanged') continue;
    const { word, note } = wordsFor(outcome.type, outcome);
    const path = code(asText(outcome.path));
    if ('why' in outcome) troubles.push(`- **${word}** ${path}: ${code(outcome.why)}`);
    else if (note && outcome.copy) troubles.push(`- ${word} ${path}: ${code(note)}`);
    else others.push(`- ${word} ${path}${note ? `: ${note}` : ''}`);
  }
  const hidden = others.splice(LISTED_FILES).length;
  const lines = [...troubles, ...others, ...(hidden > 0 ? [`- and ${hidden} more`] : [])];
  return lines.length > 0 ? [remark(`In your folder:\n\n${lines.join('\n')}`)] : [];
}

function words(messageId: string, text: string): SessionUpdate {
  return { sessionUpdate: 'agent_message_chunk', messageId, content: { type: 'text', text } };
}

function outputOf(block: ApiBlock): ToolCallContent {
  const shown = editorBlockOf(block);
  const content: ContentBlock =
    shown.type === 'text' ? { type: 'text', text: codeBlock(shown.text.replace(COLOURS, '')) } : shown;
  return { type: 'content', content };
}
