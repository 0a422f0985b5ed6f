// The Messages API as one process of Claude Code meets it, on a socket and with a token of its own.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import { framesOf, MessageEvents } from '../../model/messages/response.js';
import type { ModelResponse } from '../../model/model.js';
import { messageOf } from '../../wire/errors.js';

export interface GatewayAnswer {
  id: string;
  response: ModelResponse;
}

export interface MessagesGateway {
  socket: string;
  token: string;
  /** Takes the socket off the disk. A process that has it mounted can still connect. */
  unlink(): Promise<void>;
  close(): Promise<void>;
}

/** What `answer` throws is a 400, which Claude Code does not send again. */
export async function openGateway(
  answer: (body: Messages.MessageCreateParams) => Promise<GatewayAnswer>,
): Promise<MessagesGateway> {
  const token = randomBytes(32).toString('hex');

  async function serve(request: IncomingMessage, reply: ServerResponse): Promise<void> {
    if (request.headers['x-api-key'] !== token)
      return refuse(reply, 401, 'authentication_error', 'This is not the token of this run.');
    if (request.method !== 'POST' || request.url?.split('?')[0] !== '/v1/messages')
      return refuse(reply, 404, 'not_found_error', 'This gateway serves POST /v1/messages only.');
    // A response is sent once it is whole and logged, so no call starts before the log has it.
    const { id, response } = await answer((await json(request)) as Messages.MessageCreateParams);
    reply.writeHead(200, { 'content-type': 'text/event-stream' });
    reply.end(framesOf(new MessageEvents(id, response.model).finish(response)));
  }

  const server = createServer({ keepAliveTimeout: 0 }, (request, reply) => {
    serve(request, reply).catch((error) => refuse(reply, 400, 'invalid_request_error', messageOf(error)));
  });
  const folder = await mkdtemp(join(tmpdir(), 'cuttle-gateway-'));
  const socket = join(folder, 'socket');
  const unlink = (): Promise<void> => rm(folder, { recursive: true, force: true });
  await once(server.listen(socket), 'listening');
  return {
    socket,
    token,
    unlink,
    close() {
      server.close().closeAllConnections();
      return unlink();
    },
  };
}

function refuse(reply: ServerResponse, status: number, type: string, message: string): void {
  reply.writeHead(status, { 'content-type': 'application/json' });
  reply.end(JSON.stringify({ type: 'error', error: { type, message } }));
}
