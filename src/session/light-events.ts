// A light event is a copy without the bytes of its images and PDFs. Each of those says instead where the log has its bytes,
// and all that the checks need to know of them. It is never logged, or shown to a client or to a harness of the user's own.

import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { remembered } from '../base/remembered.js';
import { MB } from '../base/units.js';
import { examine, type StoredBytes, storedBytesOf } from '../model/media.js';
import type { Block, Message } from '../model/model.js';
import { StreamedText } from '../model/providers/body.js';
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

/** Gives a whole event, by its position. */
type EventReader = (position: number) => Promise<LoggedEvent>;

/** Messages that were built from light events, as they would be from the whole ones. */
export async function withBytes(messages: Message[], eventAt: EventReader): Promise<Message[]> {
  const read = bytesReader(eventAt);
  const found = new Map<StoredBytes, string>();
  for (const { content } of messages)
    for (const stored of lackedBy(content)) found.set(stored, await read(stored));
  return withData(messages, (stored) => found.get(stored));
}

/** Each step sends the same few screenshots again. A key is a part of one event, which never changes, so none goes stale. */
const sentLately = new LRUCache<StoredBytes, Buffer>({
  maxSize: 64 * MB,
  sizeCalculation: ({ length }) => length + 1,
  ttl: 60_000,
  ttlAutopurge: true,
});

/** The same, but each block's bytes are read only as they are sent. */
export function withStreamedBytes(messages: Message[], eventAt: EventReader): Message[] {
  const read = bytesReader(eventAt);
  return withData(
    messages,
    (stored) =>
      new StreamedText(stored.size, async function* () {
        const bytes = sentLately.get(stored) ?? Buffer.from(await read(stored), 'latin1');
        sentLately.set(stored, bytes);
        yield bytes;
      }),
  );
}

/** An event may hold many blocks, so it is kept until its last has been read. */
function bytesReader(eventAt: EventReader): (stored: StoredBytes) => Promise<string> {
  let kept: LoggedEvent | undefined;
  return async ({ position, index, isTidy }) => {
    // Reading a large event holds the thread, so other work goes first.
    await setImmediate();
    const event = kept?.position === position ? kept : await eventAt(position);
    const blocks = contentOf(event);
    const data = bytesIn(blocks[index]);
    if (data === undefined) throw new Error(`The log has no media at position ${position}.`);
    kept = blocks.slice(index + 1).some(isMediaBlock) ? event : undefined;
    return isTidy ? data : examine(data).data;
  };
}

function withData(
  messages: Message[],
  dataOf: (stored: StoredBytes) => string | StreamedText | undefined,
): Message[] {
  const filled = <Part extends { type: string }>(block: Part): Part => {
    if (isResultBlock(block) && Array.isArray(block.content))
      return { ...block, content: block.content.map(filled) };
    if (!isMediaBlock(block) || block.source.type !== 'base64') return block;
    const { type, media_type } = block.source;
    const stored = storedBytesOf(block.source);
    return stored ? { ...block, source: { type, media_type, data: dataOf(stored) } } : block;
  };
  return messages.map((message) =>
    typeof message.content !== 'string' && lacksBytes(message)
      ? Object.assign({}, message, { content: message.content.map(filled) })
      : message,
  );
}

export const lacksBytes = remembered(({ content }: Message) => lackedBy(content).length > 0);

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
