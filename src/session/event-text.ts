// What an event says, for reading and for searching.

import { firstCharacters, lastCharacters } from '../runner/shorten.js';
import { type ResultBlock, textOf } from '../wire/content.js';
import { isCall, isResult, type LoggedEvent } from './events.js';

/** The events of the conversation itself. */
export const READABLE_TYPES = [
  'user.message',
  'system.message',
  'agent.message',
  'agent.thread_message_sent',
  'agent.thread_message_received',
  'outcome.briefing',
  'workflow.report',
  'agent.tool_use',
  'agent.tool_result',
  'user.tool_result',
  'agent.mcp_tool_use',
  'agent.mcp_tool_result',
  'agent.custom_tool_use',
  'user.custom_tool_result',
  'harness.result',
  'model.news',
  'context.compacted',
] as const satisfies LoggedEvent['type'][];

export function blocksOfEvent(event: LoggedEvent): ResultBlock[] {
  const { type } = event;
  const speaks =
    isResult(event) ||
    type === 'user.message' ||
    type === 'system.message' ||
    type === 'agent.message' ||
    type === 'agent.thread_message_received' ||
    type === 'outcome.briefing' ||
    type === 'model.news' ||
    type === 'workflow.report' ||
    type === 'harness.result';
  return speaks ? (event.content ?? []).filter((block) => block.type !== 'redacted') : [];
}

export function textOfEvent(event: LoggedEvent): string {
  if (event.type === 'context.compacted') return event.summary;
  if (event.type === 'user.define_outcome') return event.description;
  if (event.type === 'agent.thread_message_sent')
    return textOf(event.content.filter((block) => block.type === 'text'));
  if (!isCall(event)) return textOf(blocksOfEvent(event));
  const fields = Object.entries(event.input).map(
    ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  return [event.name, ...fields].join('\n');
}

/** What a search matches against. A harness's own results are left out, or each search would find the last. */
export function searchableText(event: LoggedEvent): string | null {
  return (event.type !== 'harness.result' && fold(textOfEvent(event))) || null;
}

/** Each is matched as a substring, so text with no spaces between its words can be searched too. */
export function wordsOf(query: string): string[] {
  return fold(query).split(/\s+/).filter(Boolean);
}

/** About where the query's first word is. Folding changes lengths, so they are added up piece by piece. */
export function firstMatch(text: string, query: string): number {
  let left = fold(text).indexOf(wordsOf(query)[0] ?? '');
  let index = 0;
  for (; index < text.length; index += PIECE) {
    const { length } = fold(text.slice(index, index + PIECE));
    if (left < length) break;
    left -= length;
  }
  return index + Math.max(left, 0);
}

const PIECE = 64;

/** Evens out case, width and composition, and leaves nothing that a database refuses. */
function fold(text: string): string {
  return text.toWellFormed().normalize('NFKC').toLowerCase().replaceAll('ς', 'σ').replaceAll('\0', ' ');
}

/** Keeps both ends, since a long message often says what it wants, or forbids, last. */
export function abridged(text: string, size: number): string {
  if (text.length <= size) return text;
  return `${firstCharacters(text, size / 2)}\n[cut]\n${lastCharacters(text, size / 2)}`;
}
