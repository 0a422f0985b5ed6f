import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import type { Block, Message } from '../../model/model.js';
import { type MediaBlock, type ResultBlock, textContent } from '../../wire/content.js';
import type { BuiltRequest } from '../harness.js';
import type { Context } from './context.js';
import type { CallResult, Group } from './groups.js';
import { isImageType } from './media.js';

type ModelBlock =
  | Messages.TextBlockParam
  | Messages.ImageBlockParam
  | Messages.DocumentBlockParam
  | Messages.SearchResultBlockParam;

export function toRequest({ system, tools, cacheInputs, groups, omitted }: Context): BuiltRequest {
  const messages: Message[] = [];
  for (const group of groups) messages.push(...toMessages(group));
  return { system, tools, cacheInputs, messages, omitted };
}

function toMessages({ reply, results, input, system, mark }: Group): Message[] {
  const told: Block[] = results.map(toResultBlock);
  for (const { blocks } of input) for (const block of toModelBlocks(blocks)) told.push(block);
  if (told.length === 0) told.push(...textContent('(empty message)'));
  if (mark) told.push(Object.assign({}, told.pop(), { cache_control: mark }));
  const instructions = toModelBlocks(system).filter((block) => block.type === 'text');
  const messages: Message[] = reply ? [{ role: 'assistant', content: reply.blocks }] : [];
  messages.push({ role: 'user', content: told });
  if (instructions.length > 0) messages.push({ role: 'system', content: instructions });
  return messages;
}

/** A client's or a tool's content as the model takes it. The provider refuses blank text, so that goes. */
function toModelBlocks(blocks: readonly ResultBlock[]): ModelBlock[] {
  return blocks.map(toModelBlock).filter((block) => block !== undefined);
}

function toModelBlock(block: ResultBlock): ModelBlock | undefined {
  if (block.type === 'text') return hasText(block) ? block : undefined;
  if (block.type !== 'search_result') return toMediaBlock(block);
  const content = block.content.filter(hasText);
  // One request cannot mix results with and without citations, and agent.message has no place for them.
  return content.length > 0
    ? { type: 'search_result', source: block.source, title: block.title, content }
    : undefined;
}

function toResultBlock({ toolUseId, blocks, isError }: CallResult): Messages.ToolResultBlockParam {
  const content = toModelBlocks(blocks);
  const result = { type: 'tool_result', tool_use_id: toolUseId } as const;
  if (content.length === 0) content.push(...textContent('(no output)'));
  if (!isError) return { ...result, content };
  // An error result may hold only text. A screenshot of what went wrong is worth more than the flag.
  if (content.every(({ type }) => type === 'text')) return { ...result, content, is_error: true };
  return { ...result, content: [...textContent('[The tool reported an error.]'), ...content] };
}

function toMediaBlock(block: MediaBlock): ModelBlock | undefined {
  const { source } = block;
  if (source.type === 'file') return undefined;
  if (block.type === 'image') {
    if (source.type === 'url') return { type: 'image', source };
    return isImageType(source.media_type)
      ? { type: 'image', source: { type: 'base64', media_type: source.media_type, data: source.data } }
      : undefined;
  }
  if (source.type === 'text' && source.data.trim() === '')
    return { type: 'text', text: '[An empty document.]' };
  return {
    type: 'document',
    source: source.type === 'base64' ? { ...source, media_type: 'application/pdf' } : source,
    title: block.title?.trim().slice(0, 500) || undefined,
    context: block.context?.trim() || undefined,
  };
}

function hasText({ text }: { text: string }): boolean {
  return text.trim() !== '';
}
