// A light event is a copy without the bytes of its images and PDFs. Each of those says instead where the log has its bytes,
// and all that the checks need to know of them. It is never logged, or shown to a client or to a harness of the user's own.

import { examine, type StoredBytes, storedBytesOf } from '../model/media.js';
import type { Block, Message } from '../model/model.js';
import type { MediaBlock, ResultBlock } from '../wire/content.js';
import type { LoggedEvent } from './events.js';

type EventBlock = ResultBlock | { type: 'redacted' };

/** The store and the runtime both want the copy of a new event, and decoding its media takes milliseconds. */
const copies = new WeakMap<LoggedEvent, LoggedEvent>();

/** The event itself, if it holds no such bytes. */
export function lightened(event: LoggedEvent): LoggedEvent {
  const blocks = contentOf(event);
  if (blocks.every((block) => bytesIn(block) === undefined)) return event;
  const known = copies.get(event);
  if (known) return known;
  const content = blocks.map((block, index) => {
    const data = bytesIn(block);
    if (data === undefined || !isMediaBlock(block)) return block;
    const stored: StoredBytes = { position: event.position, index, ...examine(data).facts };
    return { ...block, source: { ...block.source, data: '', stored } };
  });
  const copy = Object.assign({}, event, { content });
  copies.set(event, copy);
  return copy;
}

export function isLight(event: LoggedEvent): boolean {
  return contentOf(event).some((block) => storedIn(block) !== undefined);
}

/** The positions of the events whose bytes these messages lack. */
export function positionsLackedBy(messages: readonly Message[]): number[] {
  const positions = new Set<number>();
  for (const { content } of messages) for (const { position } of lackedBy(content)) positions.add(position);
  return [...positions];
}

/** Messages that were built from light events, as they would be from the whole ones. */
export function withBytes(messages: readonly Message[], whole: ReadonlyMap<number, LoggedEvent>): Message[] {
  const filled = <Part extends { type: string }>(block: Part): Part => {
    if (isResultBlock(block) && Array.isArray(block.content))
      return { ...block, content: block.content.map(filled) };
    if (!isMediaBlock(block) || block.source.type !== 'base64') return block;
    const stored = storedBytesOf(block.source);
    if (!stored) return block;
    const event = whole.get(stored.position);
    const data = event && bytesIn(contentOf(event)[stored.index]);
    if (data === undefined) throw new Error(`The log has no ${block.type} at position ${stored.position}.`);
    const { type, media_type } = block.source;
    return { ...block, source: { type, media_type, data: stored.isTidy ? data : examine(data).data } };
  };
  return messages.map((message) =>
    typeof message.content === 'string' || lackedBy(message.content).length === 0
      ? message
      : Object.assign({}, message, { content: message.content.map(filled) }),
  );
}

function lackedBy(content: string | readonly { type: string }[] = []): StoredBytes[] {
  if (typeof content === 'string') return [];
  return content.flatMap((block) =>
    isResultBlock(block) ? lackedBy(block.content) : (storedIn(block) ?? []),
  );
}

function contentOf(event: LoggedEvent): readonly EventBlock[] {
  return ('content' in event && event.content) || [];
}

function bytesIn(block: EventBlock | undefined): string | undefined {
  return block && isMediaBlock(block) && block.source.type === 'base64' && !storedBytesOf(block.source)
    ? block.source.data
    : undefined;
}

function storedIn(block: { type: string }): StoredBytes | undefined {
  return isMediaBlock(block) ? storedBytesOf(block.source) : undefined;
}

function isMediaBlock(block: { type: string }): block is MediaBlock {
  return block.type === 'image' || block.type === 'document';
}

function isResultBlock(block: { type: string }): block is Extract<Block, { type: 'tool_result' }> {
  return block.type === 'tool_result';
}
