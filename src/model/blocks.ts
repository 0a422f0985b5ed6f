import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import { type MediaBlock, type ResultBlock, textContent } from '../wire/content.js';
import { isImageType, storedBytesOf } from './media.js';

type ModelBlock =
  | Messages.TextBlockParam
  | Messages.ImageBlockParam
  | Messages.DocumentBlockParam
  | Messages.SearchResultBlockParam;

interface Result {
  toolUseId: string;
  blocks: readonly ResultBlock[];
  isError?: boolean;
}

/** A client's or a tool's content as the model takes it. The provider refuses blank text, so that goes. */
export function toModelBlocks(blocks: readonly ResultBlock[]): ModelBlock[] {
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

export function toResultBlock({ toolUseId, blocks, isError }: Result): Messages.ToolResultBlockParam {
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
    const stored = storedBytesOf(source);
    return isImageType(source.media_type)
      ? {
          type: 'image',
          source: {
            type: 'base64',
            media_type: source.media_type,
            data: source.data,
            ...(stored && { stored }),
          },
        }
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
