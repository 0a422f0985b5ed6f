// From a request of Claude Code's to one of ours. The model and its settings are the agent's, whatever it asked for.

import { createHash } from 'node:crypto';
import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import {
  type Block,
  isThinking,
  type Message,
  type ModelRequest,
  type ToolDefinition,
} from '../../model/model.js';
import type { LoggedEvent } from '../../session/events.js';
import { textContent } from '../../wire/content.js';
import { CUE } from './transcript.js';

interface Turn {
  role: Messages.MessageParam['role'];
  content: Block[];
}

export interface TranslatedRequest {
  request: ModelRequest;
  /** Of all that a thinking block in the response will be signed with. The key of that response must end in it. */
  digest: string;
}

export function translate(
  body: Messages.MessageCreateParams,
  tools: ToolDefinition[],
  events: readonly LoggedEvent[],
): TranslatedRequest {
  const system = blocksOf(body.system ?? [])
    .flatMap((block) => (block.type === 'text' ? block.text : []))
    .join('\n\n');
  const answered = new Set(
    events.flatMap(({ type, key }) => (type === 'model.response' ? key?.split(' ').at(-1) : [])),
  );

  // Thinking is refused if anything before it has changed, so it goes back only after the very request that it answered.
  const prefix = createHash('sha256').update(JSON.stringify([body.model, system, tools]));
  const messages = withoutCues(body.messages).map(({ role, content }): Message => {
    const plain = content.filter((block) => !isThinking(block));
    const isIntact = answered.has(prefix.copy().digest('base64url'));
    prefix.update(
      JSON.stringify([role, plain], (key, value) => (key === 'cache_control' ? undefined : value)),
    );
    if (role === 'system') return { role, content: content.filter((block) => block.type === 'text') };
    return { role, content: isIntact ? content : plain };
  });
  return {
    request: { system, tools, cacheInputs: { type: 'ephemeral' }, messages },
    digest: prefix.digest('base64url'),
  };
}

export function asksForSummary({ messages }: Messages.MessageCreateParams): boolean {
  const last = blocksOf(messages.findLast(({ role }) => role === 'user')?.content ?? []).at(-1);
  return last?.type === 'text' && last.text.includes('<summary>');
}

function withoutCues(messages: Messages.MessageParam[]): Turn[] {
  const turns: Turn[] = [];
  for (const { role, content } of messages) {
    for (const block of blocksOf(content)) {
      const last = turns.at(-1);
      if (block.type === 'text' && block.text.trim() === CUE) {
        const before = last?.content.at(-1);
        if (before && block.cache_control) Object.assign(before, { cache_control: block.cache_control });
      } else if (last?.role === role) last.content.push(inOneForm(block));
      else turns.push({ role, content: [inOneForm(block)] });
    }
  }
  return turns;
}

/** A result must read the same whether Claude Code had it from a tool or from its transcript. */
function inOneForm(block: Block): Block {
  if (block.type !== 'tool_result') return block;
  const { type, tool_use_id, content, is_error, cache_control } = block;
  return {
    type,
    tool_use_id,
    content: typeof content === 'string' ? textContent(content) : content,
    is_error: is_error || undefined,
    cache_control,
  };
}

function blocksOf(content: string | Block[]): Block[] {
  return typeof content === 'string' ? textContent(content) : content;
}
