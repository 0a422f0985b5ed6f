import { derived } from '../../base/remembered.js';
import { toModelBlocks, toResultBlock } from '../../model/blocks.js';
import type { Block, Message } from '../../model/model.js';
import { textContent } from '../../wire/content.js';
import type { BuiltRequest } from '../harness.js';
import type { Context } from './context.js';
import type { Group } from './groups.js';

export function toRequest({ system, tools, cacheInputs, groups, omitted }: Context): BuiltRequest {
  const messages: Message[] = [];
  for (const group of groups) for (const message of messagesOf(group)) messages.push(message);
  return { system, tools, cacheInputs, messages, omitted };
}

const messagesOf = derived(toMessages);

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
