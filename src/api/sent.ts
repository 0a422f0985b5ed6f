// A handler's return type describes its response in /openapi.json: scripts/build-responses.mjs reads it. A value is sent
// as JSON, and a string as plain text. These are the return types of handlers that send something else themselves.

import type { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';

/** No value ever has this type. */
interface SentByHandler<Status, MediaType, Content> {
  status: Status;
  mediaType: MediaType;
  content: Content;
}

// biome-ignore lint/suspicious/noConfusingVoidType: such a handler returns nothing.
export type Sent<Status, MediaType, Content> = SentByHandler<Status, MediaType, Content> | void;

export type SentBytes<MediaType extends string> = Sent<200, MediaType, Buffer>;
/** Server-sent events, whose data are pings and these items. */
export type SentEvents<Item> = Sent<200, 'text/event-stream', Item | { type: 'ping' }>;
/** A WebSocket, on which the server's text messages are these. */
export type SentMessages<Message = never> = Sent<101, 'application/json', Message>;

export async function sendBytes<MediaType extends string>(
  reply: FastifyReply,
  type: MediaType,
  bytes: Readable | Uint8Array,
): Promise<SentBytes<MediaType>> {
  await reply.type(type).send(bytes);
}

export async function sendNothing(reply: FastifyReply): Promise<Sent<204, never, never>> {
  await reply.code(204).send();
}
