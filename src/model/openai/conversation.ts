// OpenAI's protocols let a conversation come in almost any order. This puts it in the one that every provider takes.

import { type MediaBlock, type TextBlock, textContent } from '../../wire/content.js';
import { toModelBlocks, toResultBlock } from '../blocks.js';
import { type Accepted, fits, judge, note } from '../media.js';
import type { Block, CacheMark, Message, ModelRequest, ToolUse } from '../model.js';
import { plainName } from './tools.js';

export type Part = TextBlock | MediaBlock;

/** One thing that was said, in either protocol. */
export type Entry =
  | { type: 'system' | 'user' | 'assistant'; parts: Part[] }
  | { type: 'thinking'; block: Block }
  | { type: 'result'; id: string; parts: Part[] }
  | ToolUse;

interface Call {
  id: string;
  exchange: Exchange;
  result?: Part[];
}

/** A reply of the model, and all that it is told before the next. */
interface Exchange {
  reply: Block[];
  calls: Call[];
  input: Part[];
  system: Part[];
}

const MARK: CacheMark = { type: 'ephemeral' };

/** A longer conversation gives the same messages and then more, which keeps the provider's cache warm. */
export function toConversation(entries: Entry[]): Pick<ModelRequest, 'system' | 'messages' | 'cacheInputs'> {
  const said = withinMediaLimits(entries);
  const first = said.findIndex(({ type }) => type !== 'system');
  const opening = said.splice(0, first < 0 ? said.length : first);
  const system = textIn(opening.flatMap((entry) => ('parts' in entry ? entry.parts : [])));
  const exchanges = toExchanges(said);
  return {
    system: system.map(({ text }) => text).join('\n\n') || undefined,
    cacheInputs: MARK,
    // One mark writes the cache, and the one before it reads what the last request wrote.
    messages: exchanges.flatMap((exchange, index) => toMessages(exchange, index >= exchanges.length - 2)),
  };
}

function toExchanges(entries: Entry[]): Exchange[] {
  let last: Exchange = { reply: [], calls: [], input: [], system: [] };
  const exchanges = [last];
  const calls = new Map<string, Call>();
  const takenIds = new Set<string>();
  /** A reply may not end in thinking, so that waits for what it led to. */
  let thinking: Block[] = [];
  let isReplying = false;

  const reply = (block: Block): void => {
    if (!isReplying) {
      last = { reply: [], calls: [], input: [], system: [] };
      exchanges.push(last);
    }
    last.reply.push(...thinking, block);
    [thinking, isReplying] = [[], true];
  };

  for (const entry of entries) {
    if (entry.type === 'thinking') thinking.push(entry.block);
    else if (entry.type === 'assistant') textIn(entry.parts).forEach(reply);
    else if (entry.type === 'tool_use') {
      const id = newId(entry.id, takenIds);
      reply({ ...entry, id });
      const call = { id, exchange: last };
      last.calls.push(call);
      calls.set(entry.id, call);
    } else {
      [thinking, isReplying] = [[], false];
      if (entry.type === 'result') addResult(last, calls.get(entry.id), entry);
      else last[entry.type === 'user' ? 'input' : 'system'].push(...entry.parts);
    }
  }
  return exchanges;
}

/** A call can have several outputs. One that comes after the model has gone on, or has no call, is told as input. */
function addResult(
  last: Exchange,
  call: Call | undefined,
  { id, parts }: { id: string; parts: Part[] },
): void {
  if (call && (!call.result || call.exchange === last)) {
    call.result ??= [];
    call.result.push(...parts);
  } else last.input.push(...textContent(`[Output of the call ${id} follows.]`), ...parts);
}

function newId(given: string, taken: Set<string>): string {
  let id = plainName(given);
  while (taken.has(id)) id = plainName(`${id}_${taken.size}`);
  taken.add(id);
  return id;
}

function toMessages({ reply, calls, input, system }: Exchange, isMarked: boolean): Message[] {
  const results = calls.map(({ id, result }) =>
    toResultBlock({
      toolUseId: id,
      blocks: result ?? textContent('The harness gave no result for this call.'),
      isError: !result,
    }),
  );
  const told: Block[] = [...results, ...toModelBlocks(input)];
  if (told.length === 0) told.push(...textContent('(empty message)'));
  if (isMarked) told.push(Object.assign({}, told.pop(), { cache_control: MARK }));
  const turns = [
    { role: 'assistant', content: reply },
    { role: 'user', content: told },
  ] satisfies Message[];
  return [...turns, { role: 'system' as const, content: textIn(system) }].filter(
    ({ content }) => content.length > 0,
  );
}

function textIn(parts: Part[]): TextBlock[] {
  return parts.filter((part) => part.type === 'text').filter(({ text }) => text.trim() !== '');
}

/** Puts a note in place of media that a provider would refuse: alone, or, oldest first, in total. */
function withinMediaLimits(entries: Entry[]): Entry[] {
  const shown: (Accepted & { drop(): void })[] = [];
  return entries.map((entry) => {
    if (!('parts' in entry)) return entry;
    const parts = [...entry.parts];
    for (const [index, part] of entry.parts.entries()) {
      if (part.type === 'text') continue;
      const verdict = judge(part);
      const leaveOut = (reason: string): void => {
        parts[index] = note(part, reason);
      };
      if ('reason' in verdict) leaveOut(verdict.reason);
      else {
        parts[index] = verdict.block;
        shown.push({ ...verdict, drop: () => leaveOut('newer media needed its room') });
      }
      if (!fits(shown, 1)) while (shown.length > 1 && !fits(shown, 0.5)) shown.shift()?.drop();
    }
    return { ...entry, parts };
  });
}
