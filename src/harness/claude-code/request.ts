// What Claude Code asks of the model and of its one tool, as the relay takes it.

import { blocksOf } from '../../model/cross-provider.js';
import type { Block, Message, ModelRequest } from '../../model/model.js';
import { type TextBlock, textContent } from '../../wire/content.js';
import type { CallResult } from '../context/groups.js';
import type { GatewayAnswer } from '../jail/gateway.js';
import type { Relay } from '../vendor/relay.js';
import { CUE } from './transcript.js';

/** The one tool that Claude Code has. Each of the agent's is an alias of it. */
export const TOOL = { server: 'hands', name: 'execute', fullName: 'mcp__hands__execute' };

/** In characters. Claude Code cuts a longer result, or puts it in a file that the model cannot read. */
const LONGEST = { results: 40_000, error: 9000 };

interface Turn {
  role: Message['role'];
  content: Block[];
}

export class ClaudeCodeRequests {
  private summarising: { replies: number } | undefined;

  constructor(private readonly relay: Relay) {}

  answer(body: ModelRequest): Promise<GatewayAnswer> {
    const { relay } = this;
    const messages = withoutCues(body.messages);
    const { tools } = relay.opening;
    const request = { system: body.system, tools, cacheInputs: { type: 'ephemeral' } as const, messages };
    // It may give up on a summary, and go on without.
    if (!asksForSummary(body)) this.summarising = undefined;
    if (this.summarising)
      this.summarising.replies = messages.filter(({ role }) => role === 'assistant').length;
    const isOurs = body.tools?.some(({ name }) => name === TOOL.fullName);
    return isOurs && !this.summarising ? relay.respond(request) : relay.aside(request);
  }

  async execute(callId: string): Promise<{ content: TextBlock[]; isError: boolean }> {
    const { blocks, isError } = await this.relay.resultOf(callId, fits);
    const said = blocks.filter((block) => block.type === 'text').filter(({ text }) => text.trim() !== '');
    return { content: said.length > 0 ? said : textContent('(no output)'), isError };
  }

  beginSummary(): void {
    this.summarising = { replies: 0 };
  }

  endSummary(text: string): Promise<never> {
    return this.relay.summarise(text, this.summarising?.replies ?? 0);
  }
}

function fits(results: CallResult[]): boolean {
  const isPlain = ({ blocks, isError }: CallResult): boolean =>
    blocks.every(({ type }) => type === 'text') &&
    !(isError && JSON.stringify(blocks).length > LONGEST.error);
  return (
    results.every(isPlain) && JSON.stringify(results.map(({ blocks }) => blocks)).length <= LONGEST.results
  );
}

function asksForSummary({ messages }: ModelRequest): boolean {
  const last = blocksOf(messages.findLast(({ role }) => role === 'user')?.content ?? []).at(-1);
  return last?.type === 'text' && last.text.includes('<summary>');
}

function withoutCues(messages: Message[]): Message[] {
  const turns: Turn[] = [];
  for (const { role, content } of messages) {
    for (const block of blocksOf(content)) {
      const last = turns.at(-1);
      const beforeSystem = last?.role === 'system' ? turns.at(-2) : undefined;
      if (block.type === 'text' && block.text.trim() === CUE) {
        const before = last?.content.at(-1);
        if (before && block.cache_control) Object.assign(before, { cache_control: block.cache_control });
      } else if (last?.role === role) last.content.push(inOneForm(block));
      // No user turn may follow a system message, and Claude Code can put its request for a summary there.
      else if (role === 'user' && beforeSystem?.role === 'user') beforeSystem.content.push(inOneForm(block));
      else turns.push({ role, content: [inOneForm(block)] });
    }
  }
  return turns.map(({ role, content }) =>
    role === 'system'
      ? { role, content: content.filter((block) => block.type === 'text') }
      : { role, content },
  );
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
