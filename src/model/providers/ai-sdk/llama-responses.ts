// llama.cpp's Responses API differs from OpenAI's in ways that OpenAI's package does not put up with.
// This translates each request on its way out, and each event on its way in.

import { EventSourceParserStream } from 'eventsource-parser/stream';
import * as z from 'zod';

const inputItem = z.looseObject({
  type: z.string().default('message'),
  summary: z.array(z.looseObject({ text: z.string() })).optional(),
});
const request = z.looseObject({ input: z.array(inputItem) });

const streamEvent = z.looseObject({
  type: z.string().optional(),
  response: z.looseObject({}).optional(),
  item: z.looseObject({ id: z.string().optional(), call_id: z.string().optional() }).optional(),
  item_id: z.string().optional(),
});
type StreamEvent = z.output<typeof streamEvent>;

export function withLlamaResponses(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const response = await send(url, { ...init, body: forLlama(String(init?.body)) });
    const itemIds: string[] = [];
    const translation = new TransformStream<{ data: string }, string>({
      transform({ data }, controller) {
        const event = streamEvent.parse(JSON.parse(data));
        controller.enqueue(`data: ${JSON.stringify(fromLlama(event, itemIds))}\n\n`);
      },
    });
    const body = response.body
      ?.pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .pipeThrough(translation)
      .pipeThrough(new TextEncoderStream());
    return new Response(body, response);
  };
}

/** It refuses a reply that does not say that it is a message, and reasoning that has no `content`. */
function forLlama(json: string): string {
  const body = request.parse(JSON.parse(json));
  const input = body.input.flatMap((item) => {
    if (item.type !== 'reasoning') return item;
    const content = (item.summary ?? []).map(({ text }) => ({ type: 'reasoning_text', text }));
    return content.length > 0 ? { ...item, content } : [];
  });
  return JSON.stringify({ ...body, input });
}

/** It numbers no items, gives a call no `id`, and streams reasoning whole. `itemIds` are those so far, in order. */
function fromLlama(event: StreamEvent, itemIds: string[]): StreamEvent {
  if (event.type === 'response.created')
    return { ...event, response: { created_at: 0, model: '', ...event.response } };
  if (event.type === 'response.reasoning_text.delta')
    return { ...event, type: 'response.reasoning_summary_text.delta', summary_index: 0 };

  const id = event.item_id ?? event.item?.id ?? event.item?.call_id;
  if (id === undefined) return event;
  if (!itemIds.includes(id)) itemIds.push(id);
  return { ...event, output_index: itemIds.indexOf(id), item: event.item && { ...event.item, id } };
}
