import { on } from 'node:events';
import type { WebSocket } from 'ws';
import * as z from 'zod';
import { anyOf, settledBy } from '../../base/deadline.js';
import { FRAME, type Frame } from '../../runner/visit-protocol.js';
import type { Visitor, VisitorsCommands } from '../../services/visits/commands.js';
import type { Visits } from '../../services/visits/visits.js';
import { ApiError, invalid } from '../../wire/errors.js';
import { parse } from '../../wire/parse.js';
import { visitControl, visitQuery, visitStart } from '../../wire/visit-requests.js';
import { OUTPUT_STREAMS, type VisitNews } from '../../wire/visits.js';
import { sourceOf } from '../audit-trail.js';
import { type ApiRoute, route } from '../route.js';
import type { WebSockets } from '../web-sockets.js';

/** Beyond this many unread messages, the socket is not read. */
const MESSAGES_AHEAD = { highWaterMark: 16, lowWaterMark: 4 };
const BYTES_AHEAD = 256 * 1024;

export interface VisitServices {
  visits: Visits;
  visitorsCommands: VisitorsCommands;
}

export function visitRoutes({ visits, visitorsCommands }: VisitServices, sockets: WebSockets): ApiRoute[] {
  return [
    route('GET /v1/sessions/:id/visit', { audience: 'writers', query: visitQuery }, async (call) => {
      const address = { workspaceId: call.workspaceId, sessionId: call.id, hand: call.query.hand };
      await visits.check(address);
      return sockets.serve<VisitNews>(call.reply, async (socket, signal, principal) => {
        const tell = (news: VisitNews): void => socket.send(JSON.stringify(news));
        const messages = messagesOn(socket, signal);
        const visitor: Visitor = {
          source: sourceOf(call.reply.request, principal),
          signal,
          input: inputIn(messages),
          started: (visit_id) => tell({ type: 'started', visit_id }),
          show: (output) => send(socket, outputMessage(output), signal),
        };
        try {
          const start = parse(visitStart, jsonIn((await messages.next()).value));
          tell(await visitorsCommands.run(address, start, visitor));
        } catch (error) {
          if (!(error instanceof ApiError)) throw error;
          tell({ type: 'error', message: error.message });
        }
      });
    }),
  ];
}

/** Binary ones are buffers. */
async function* messagesOn(socket: WebSocket, signal: AbortSignal): AsyncGenerator<Buffer | string> {
  const arrival = z.tuple([z.instanceof(Buffer), z.boolean()]);
  for await (const each of on(socket, 'message', { signal, ...MESSAGES_AHEAD })) {
    const [bytes, isBinary] = arrival.parse(each);
    yield isBinary ? bytes : bytes.toString();
  }
}

async function* inputIn(messages: AsyncIterable<Buffer | string>): Visitor['input'] {
  for await (const message of messages)
    yield Buffer.isBuffer(message) ? message : parse(visitControl, jsonIn(message));
}

function jsonIn(message: Buffer | string): unknown {
  try {
    return JSON.parse(message.toString());
  } catch {
    throw invalid('The first message, and every text message, must be JSON.');
  }
}

async function send(socket: WebSocket, message: Buffer, signal: AbortSignal): Promise<void> {
  const sent = new Promise((resolve) => socket.send(message, resolve));
  if (socket.bufferedAmount > BYTES_AHEAD) await anyOf([signal], (stop) => settledBy(stop, [sent]));
}

function outputMessage({ kind, bytes }: Frame): Buffer {
  const stream = kind === FRAME.stdout ? OUTPUT_STREAMS.stdout : OUTPUT_STREAMS.stderr;
  return Buffer.concat([Buffer.of(stream), bytes]);
}
