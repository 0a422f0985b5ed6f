import type { ResultBlock } from '../../wire/content.js';

/** An event with its blocks as the client sent them: naming a file, where the log holds its bytes. */
export function asSent<Event extends { type: string }>(event: Event): Event {
  const content = contentOf(event);
  if (!content.some((block) => 'file_id' in block)) return event;
  const sent = content.map((block) => {
    if (!('file_id' in block)) return block;
    const { file_id, ...rest } = block;
    return { ...rest, source: { type: 'file', file_id } };
  });
  return { ...event, content: sent };
}

/** The blocks of an event that a client sent. */
export function contentOf(event: { type: string; content?: ResultBlock[] }): ResultBlock[] {
  return event.type.startsWith('user.') ? (event.content ?? []) : [];
}
