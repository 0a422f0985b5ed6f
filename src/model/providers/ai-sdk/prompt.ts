// From a request in the shape of the Messages API to the AI SDK's.

import { hash } from 'node:crypto';
import type {
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3TextPart,
  LanguageModelV3ToolResultPart,
} from '@ai-sdk/provider';
import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import { derived } from '../../../base/remembered.js';
import { blocksIn, callIdsBy, markOf, withoutSystemTurns, withShortCallIds } from '../../cross-provider.js';
import type { Block, CacheMark, Message, ModelRequest } from '../../model.js';
import type { Target } from '../upstream.js';
import type { Protocol, SdkReply } from './protocols.js';
import { fromSignature, type VendorMetadata } from './signatures.js';
import { functionName } from './tools.js';

type Part = (LanguageModelV3TextPart | LanguageModelV3FilePart) & { mark?: CacheMark };
export type Content = Block | Extract<Messages.ToolResultBlockParam['content'], unknown[]>[number];
type Takes = Protocol['takes'];

/** What a model that must speak after its results is shown to have said, when it was given no chance to. */
const BRIDGE: SdkReply = { role: 'assistant', content: [text('Understood.')] };

const withMistralCallIds = callIdsBy((id) => hash('sha256', id).slice(0, 9));

export type PromptWriter = (request: ModelRequest) => LanguageModelV3Message[];

/** It writes a frozen turn once, however many requests hold it. Results come without the names of their calls. */
export function promptWriter(protocol: Protocol, quirks: Target['quirks']): PromptWriter {
  const isMistral = quirks.has('mistralTurns');
  const takes = { ...protocol.takes, systemTurns: protocol.takes.systemTurns && !isMistral };
  const messagesOf = derived((turn: Message): LanguageModelV3Message[] => {
    const blocks = blocksIn(turn);
    if (turn.role === 'system') return [instruction(blocks, takes)];
    if (turn.role === 'user') return toMessages(blocks, takes);
    const reply = toReply(blocks);
    return [markedReply(protocol.reply?.(reply) ?? reply, blocks, takes)];
  });

  return (request) => {
    const turns = (isMistral ? withMistralCallIds : withShortCallIds)(
      takes.systemTurns ? request.messages : withoutSystemTurns(request.messages),
    );
    const system = request.controls?.system ?? [
      { ...text(request.system ?? ''), cache_control: request.cacheInputs },
    ];
    const prompt = request.system ? [instruction(system, takes)] : [];
    for (const turn of turns)
      for (const message of messagesOf(turn)) {
        if (isMistral && message.role === 'user' && prompt.at(-1)?.role === 'tool') prompt.push(BRIDGE);
        prompt.push(message);
      }
    return prompt;
  };
}

/** Gemini and Mistral want each result to name the tool that was called. */
export function withToolNames(prompt: LanguageModelV3Message[]): LanguageModelV3Message[] {
  const called = new Map<string, string>();
  return prompt.map((message) => {
    if (message.role === 'assistant')
      for (const part of message.content)
        if (part.type === 'tool-call') called.set(part.toolCallId, part.toolName);
    if (message.role !== 'tool') return message;
    const content = message.content.map((part) =>
      part.type === 'tool-result'
        ? { ...part, toolName: called.get(part.toolCallId) ?? part.toolName }
        : part,
    );
    return { ...message, content };
  });
}

function instruction(blocks: Block[], takes: Takes): LanguageModelV3Message {
  const parts = blocks.flatMap((block) => markedParts(block, takes));
  return { role: 'system', content: textIn(parts), providerOptions: marking(parts) };
}

/** A call cannot have a mark, so the reply's text takes it. */
function markedReply(reply: SdkReply, blocks: Block[], takes: Takes): SdkReply {
  const mark = lastMarkIn(blocks, takes);
  const said = mark && reply.content.map((part) => (part.type === 'text' ? part.text : '')).join('');
  if (!said) return reply;
  const fields = {
    ...reply.providerOptions?.openaiCompatible,
    content: [{ ...text(said), cache_control: { ...mark } }],
  };
  return { ...reply, providerOptions: { openaiCompatible: fields } };
}

function toReply(blocks: Block[]): SdkReply {
  const content: SdkReply['content'] = [];
  for (const [index, block] of blocks.entries()) {
    const before = blocks[index - 1];
    const providerOptions = before?.type === 'redacted_thinking' ? fromSignature(before.data) : undefined;
    if (block.type === 'thinking')
      content.push({
        type: 'reasoning',
        text: block.thinking,
        providerOptions: fromSignature(block.signature),
      });
    if (block.type === 'text') content.push({ type: 'text', text: block.text, providerOptions });
    if (block.type === 'tool_use') {
      const { id: toolCallId, name, input } = block;
      content.push({ type: 'tool-call', toolCallId, toolName: functionName(name), input, providerOptions });
    }
  }
  return { role: 'assistant', content };
}

/** The results, and then what the user said, after any media that the results cannot hold. */
function toMessages(blocks: Block[], takes: Takes): LanguageModelV3Message[] {
  const results: LanguageModelV3ToolResultPart[] = [];
  const said: Part[] = [];
  for (const block of blocks) {
    if (block.type !== 'tool_result') {
      said.push(...markedParts(block, takes));
      continue;
    }
    const parts = toParts(block, takes);
    const mark = lastMarkIn([...(Array.isArray(block.content) ? block.content : []), block], takes);
    const files = parts.filter((part) => part.type === 'file');
    const held = files.flatMap((file) => (takes.resultMedia && resultFile(file)) || []);
    const following = held.length === files.length ? [] : files;
    const value = textIn([
      ...(block.is_error ? [text('[The tool reported an error.]')] : []),
      ...parts,
      ...(following.length > 0 ? [text('[The rest of this result is attached to the next message.]')] : []),
    ]);
    if (following.length > 0)
      said.push(text(`[Attached to the result of ${block.tool_use_id}:]`), ...following);
    results.push({
      type: 'tool-result',
      toolCallId: block.tool_use_id,
      toolName: 'tool',
      output:
        held.length > 0 && following.length === 0
          ? { type: 'content', value: [text(value || '[The result is attached.]'), ...held] }
          : { type: 'text', value },
      providerOptions: marking([{ ...text(value), mark }]),
    });
  }
  return [
    ...(results.length > 0 ? [{ role: 'tool' as const, content: results }] : []),
    ...(said.length > 0 ? [userMessage(said)] : []),
  ];
}

/** Every server takes one text, and not every one a list of them. */
function userMessage(parts: Part[]): LanguageModelV3Message {
  if (parts.every((part) => part.type === 'text'))
    return { role: 'user', content: [{ ...text(textIn(parts)), providerOptions: marking(parts) }] };
  const marked = ({ mark, ...part }: Part): Part =>
    mark ? { ...part, providerOptions: { openaiCompatible: { cache_control: { ...mark } } } } : part;
  return { role: 'user', content: parts.map(marked) };
}

/** A message with marks gives its text as a list that is cut at each, since what follows a mark may differ next time. */
function marking(parts: Part[]): VendorMetadata | undefined {
  if (!parts.some(({ mark }) => mark)) return undefined;
  const content = [];
  let start = 0;
  for (const [index, { mark }] of parts.entries()) {
    if (!mark && index < parts.length - 1) continue;
    content.push({
      ...text(textIn(parts.slice(start, index + 1))),
      ...(mark && { cache_control: { ...mark } }),
    });
    start = index + 1;
  }
  return { openaiCompatible: { content } };
}

function lastMarkIn(blocks: Content[], { cacheMarks }: Takes): CacheMark | undefined {
  return cacheMarks ? blocks.map(markOf).findLast(Boolean) : undefined;
}

function markedParts(block: Content, takes: Takes): Part[] {
  const [parts, mark] = [toParts(block, takes), lastMarkIn([block], takes)];
  return parts.map((part) => (mark && part === parts.at(-1) ? { ...part, mark } : part));
}

function toParts(block: Content, takes: Takes): Part[] {
  const within = (content: string | Content[] = []): Part[] =>
    typeof content === 'string' ? [text(content)] : content.flatMap((inner) => toParts(inner, takes));
  if (block.type === 'text') return [text(block.text)];
  if (block.type === 'tool_result') return within(block.content);
  if (block.type === 'search_result')
    return [text(`${block.title}\n${block.source}`), ...within(block.content)];
  if (block.type === 'image' && block.source.type === 'base64')
    return [{ type: 'file', mediaType: block.source.media_type, data: block.source.data }];
  if (block.type === 'image' && block.source.type === 'url' && URL.canParse(block.source.url))
    return [{ type: 'file', mediaType: 'image/*', data: new URL(block.source.url) }];
  if (block.type !== 'document') return [text(`[This model cannot be shown a block of type ${block.type}.]`)];

  const { source, title, context } = block;
  const heading = [title, context].flatMap((line) => (line ? text(line) : []));
  if (source.type === 'text') return [...heading, text(source.data)];
  if (source.type === 'content') return [...heading, ...within(source.content)];
  if (source.type === 'base64' && takes.pdfs)
    return [
      ...heading,
      { type: 'file', mediaType: source.media_type, filename: 'document.pdf', data: source.data },
    ];
  const where = source.type === 'url' ? `, at ${source.url}` : '';
  return [...heading, text(`[A PDF that this model cannot be shown${where}.]`)];
}

function resultFile({ data, mediaType, filename }: LanguageModelV3FilePart) {
  if (typeof data !== 'string') return undefined;
  return filename
    ? { type: 'file-data' as const, data, mediaType, filename }
    : { type: 'image-data' as const, data, mediaType };
}

function text(text: string): { type: 'text'; text: string } {
  return { type: 'text', text };
}

function textIn(parts: Part[]): string {
  return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
}
