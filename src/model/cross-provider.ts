// What lets a log that was written under one provider go on under another.

import { hash } from 'node:crypto';
import { derived, remembered } from '../base/remembered.js';
import {
  type Block,
  type CacheMark,
  type Controls,
  isThinking,
  type Message,
  type ModelRequest,
} from './model.js';

/** OpenAI's limit, which is the least but for Mistral's. */
const MAX_CALL_ID = 40;

export function blocksIn({ content }: Message): Block[] {
  return blocksOf<Block>(content);
}

export function blocksOf<Each>(content: string | Each[]): (Each | Extract<Block, { type: 'text' }>)[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content;
}

/** Only the one who signed thinking can read it back, so each signature is logged behind its maker's `stamp`. */
export function stamped(block: Block, stamp: string): Block {
  if (block.type === 'redacted_thinking') return { ...block, data: stamp + block.data };
  return block.type === 'thinking' && block.signature
    ? { ...block, signature: stamp + block.signature }
    : block;
}

/** The stamp of a logged block, if it has one. */
export function stampOf(block: Block): string | undefined {
  const signed =
    block.type === 'redacted_thinking' ? block.data : block.type === 'thinking' && block.signature;
  return /^[0-9a-f]{12}:/.exec(signed || '')?.[0];
}

/** Gives the maker its own thinking as it sent it, and nobody else's. */
export function ownThinkingFor(stamp: string): (messages: Message[]) => Message[] {
  const unstamped = (block: Block): Block | Block[] => {
    if (block.type === 'redacted_thinking')
      return block.data.startsWith(stamp) ? { ...block, data: block.data.slice(stamp.length) } : [];
    if (block.type !== 'thinking') return block;
    return block.signature?.startsWith(stamp)
      ? { ...block, signature: block.signature.slice(stamp.length) }
      : [];
  };
  const own = derived((message: Message): Message | null => {
    if (message.role !== 'assistant') return message;
    const content = blocksIn(message).flatMap(unstamped);
    return content.length > 0 ? { ...message, content } : null;
  });
  return (messages) =>
    messages.some(hasThinking) ? messages.map(own).filter((message) => message !== null) : messages;
}

const hasThinking = remembered((message: Message) => blocksIn(message).some(isThinking));

/** What a harness may ask of the form of an answer. The other settings are the agent's. */
export type Demands = Pick<Controls, 'tool_choice' | 'format' | 'stop_sequences'>;

/** A request with `controls` has no stamp taken off its thinking, and is not asked to think. So it goes without any. */
export function withDemands(
  request: ModelRequest,
  { tool_choice, format, stop_sequences }: Demands,
): ModelRequest {
  const isFree = tool_choice?.type === 'auto' || (tool_choice?.type === 'none' && !request.tools?.length);
  const demands = {
    tool_choice: isFree ? undefined : tool_choice,
    format,
    stop_sequences: stop_sequences?.length ? stop_sequences : undefined,
  };
  if (!Object.values(demands).some(Boolean)) return request;
  const messages = request.messages.flatMap((message) => {
    if (message.role !== 'assistant') return message;
    const content = blocksIn(message).filter((block) => !isThinking(block));
    return content.length > 0 ? { ...message, content } : [];
  });
  return { ...request, messages, controls: { ...demands, betas: [] } };
}

/** A mark for the cache on a whole request stands for one on its last block, which is the form that every host takes. */
export function withMarkOnLastBlock(request: ModelRequest): ModelRequest {
  const { controls, messages } = request;
  if (!controls?.cache_control) return request;
  const { cache_control, ...others } = controls;
  const turn = messages.findLastIndex((message) => blocksIn(message).some(isCacheable));
  const marked = (content: string | Block[]): Block[] => {
    if (typeof content === 'string') return [{ type: 'text', text: content, cache_control }];
    const last = content.findLastIndex(isCacheable);
    return content.map((block, index) =>
      index === last && !markOf(block) ? Object.assign({}, block, { cache_control }) : block,
    );
  };
  return {
    ...request,
    controls: others,
    messages: messages.map((message, index) =>
      index === turn ? Object.assign({}, message, { content: marked(message.content) }) : message,
    ),
  };
}

function isCacheable(block: Block): boolean {
  return !isThinking(block) && !(block.type === 'text' && block.text === '');
}

export function markOf(block: { type: string; cache_control?: CacheMark | null }): CacheMark | undefined {
  return block.cache_control ?? undefined;
}

/** The same for the same name, so that a request still begins like the last. */
export function shortened(name: string, limit: number): string {
  return name.length <= limit ? name : `${name.slice(0, limit - 16)}${hash('sha256', name).slice(0, 16)}`;
}

/** The log's call ids are unique and plain, but may be longer than a provider allows. */
export const withShortCallIds = callIdsBy((id) => shortened(id, MAX_CALL_ID));

export function callIdsBy(shorten: (id: string) => string): (messages: Message[]) => Message[] {
  const short = (block: Block): Block => {
    if (block.type === 'tool_use') return { ...block, id: shorten(block.id) };
    return block.type === 'tool_result' ? { ...block, tool_use_id: shorten(block.tool_use_id) } : block;
  };
  const renamed = derived(
    (message: Message): Message =>
      message.role === 'system' ? message : { ...message, content: blocksIn(message).map(short) },
  );
  return (messages) => messages.map(renamed);
}

/** For a model that takes instructions only at the start. Later ones join the user's turn that they follow. */
export function withoutSystemTurns(messages: Message[]): Message[] {
  const turns: Message[] = [];
  for (const message of messages) {
    if (message.role !== 'system') {
      turns.push(message);
      continue;
    }
    const before = turns.at(-1)?.role === 'user' ? turns.splice(-1).flatMap(blocksIn) : [];
    const label: Block = { type: 'text', text: '[A system message follows.]' };
    turns.push({ role: 'user', content: [...before, label, ...blocksIn(message)] });
  }
  return turns;
}
