import type * as Sdk from '@anthropic-ai/sdk/resources/beta/sessions/events';
import * as z from 'zod';
import { list } from './parse.js';

export type TextBlock = Sdk.BetaManagedAgentsTextBlock;
export type MediaBlock = Sdk.BetaManagedAgentsImageBlock | Sdk.BetaManagedAgentsDocumentBlock;
export type ResultBlock = TextBlock | MediaBlock | Sdk.BetaManagedAgentsSearchResultBlock;

const MAX_BLOCKS = 1000;

export const textBlock = z.strictObject({ type: z.literal('text'), text: z.string() });

export const fileSource = z.strictObject({ type: z.literal('file'), file_id: z.string().min(1).max(128) });

const mediaSources = [
  z.strictObject({ type: z.literal('base64'), media_type: z.string().max(255), data: z.string() }),
  z.strictObject({ type: z.literal('url'), url: z.url({ protocol: /^https?$/ }).max(8192) }),
  fileSource,
] as const;

const imageBlock = z.strictObject({
  type: z.literal('image'),
  source: z.discriminatedUnion('type', mediaSources),
});

const documentBlock = z.strictObject({
  type: z.literal('document'),
  source: z.discriminatedUnion('type', [
    ...mediaSources,
    z.strictObject({ type: z.literal('text'), media_type: z.literal('text/plain'), data: z.string() }),
  ]),
  title: z.string().nullish(),
  context: z.string().nullish(),
});

const searchResultBlock = z.strictObject({
  type: z.literal('search_result'),
  source: z.string(),
  title: z.string(),
  content: list(textBlock, 0, MAX_BLOCKS),
  citations: z.strictObject({ enabled: z.boolean() }),
});

export const systemContent = list(textBlock, 1, MAX_BLOCKS);

export const messageContent = list(
  z.discriminatedUnion('type', [textBlock, imageBlock, documentBlock]),
  1,
  MAX_BLOCKS,
);

export const resultContent: z.ZodType<ResultBlock[]> = list(
  z.discriminatedUnion('type', [textBlock, imageBlock, documentBlock, searchResultBlock]),
  0,
  MAX_BLOCKS,
);

const fromFile = { file_id: fileSource.shape.file_id.optional() };
const loggedBlocks = [textBlock, imageBlock.extend(fromFile), documentBlock.extend(fromFile)] as const;

/** A client's content as a log holds it, where a block that named a file has that file's bytes as its source. */
export const loggedMessage = list(z.discriminatedUnion('type', loggedBlocks), 1, MAX_BLOCKS);
export const loggedResultBlock = z.discriminatedUnion('type', [...loggedBlocks, searchResultBlock]);

export function textContent(text: string): TextBlock[] {
  return [{ type: 'text', text }];
}

export function textOf(content: readonly ResultBlock[]): string {
  return content.map(textIn).filter(Boolean).join('\n');
}

/** The text of any block that has some: a search result and a plain document too. */
export function textIn(block: ResultBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'search_result')
    return [block.title, block.source, ...block.content.map(textIn)].join('\n');
  return block.source.type === 'text' ? block.source.data : '';
}
