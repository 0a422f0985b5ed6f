// The model, as a process in a jail meets it. Nothing else can reach its socket, so it asks for no key.

import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { ModelError, type ModelRequest, type ModelResponse } from '../../model/model.js';
import { messageOf } from '../../wire/errors.js';
import { JsonGauge } from '../../wire/json-limits.js';
import type { Jail } from './jail.js';

/** A response, and the id of its record in the log. */
export interface GatewayAnswer {
  id: string;
  response: ModelResponse;
}

/** What every route asks, whichever protocol it speaks. */
export type Answerer = (request: ModelRequest, http: IncomingMessage) => Promise<GatewayAnswer>;

/** It is sent once it is whole and logged, so no call starts before the log has it. */
export type GatewayReply = { json: unknown } | { stream: string };

/** By path. What one throws is a 400, which no client sends again: retries are the runtime's. */
export type GatewayRoutes = Record<
  string,
  (body: unknown, request: IncomingMessage) => Promise<GatewayReply>
>;

/** For all of one jail's open requests together. */
const MAX_HELD_MB = 128;
const JSON_LIMITS = { depth: 256, values: 1_000_000 };
const MAX_CONNECTIONS = 64;

/** It closes with the jail. */
export function openGateway(jail: Jail, routes: GatewayRoutes): Server {
  let held = 0;

  async function* bounded(request: IncomingMessage, share: { bytes: number }): AsyncGenerator<Buffer> {
    const gauge = new JsonGauge(JSON_LIMITS);
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      share.bytes += chunk.length;
      held += chunk.length;
      const excess = gauge.excessIn(chunk);
      if (excess) throw new Error(excess);
      if (held > MAX_HELD_MB * 2 ** 20)
        throw new Error(`Open requests can be at most ${MAX_HELD_MB} MB together.`);
      yield chunk;
    }
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path = ''] = request.url?.split('?') ?? [];
    const route = request.method === 'POST' && Object.hasOwn(routes, path) && routes[path];
    if (!route)
      return refuse(response, 404, `This gateway serves only POST ${Object.keys(routes).join(', ')}.`);
    const share = { bytes: 0 };
    const reply = await json(bounded(request, share))
      .then((body) => route(body, request))
      .finally(() => {
        held -= share.bytes;
        // A client reads a refusal only once it has sent all.
        request.resume();
      });
    if ('json' in reply) return sendJson(response, 200, reply.json);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(reply.stream);
  }

  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    serve(request, response).catch((error: unknown) =>
      refuse(response, 400, messageOf(error), codeOf(error)),
    );
  });
  server.maxConnections = MAX_CONNECTIONS;
  void jail.listener.then((listener) => server.listen(listener));
  void jail.closed.then(() => server.close().closeAllConnections());
  return server;
}

/** By which OpenAI's clients know that they must make room. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof ModelError && error.failure === 'overflow' ? 'context_length_exceeded' : undefined;
}

/** In a shape that Anthropic's and OpenAI's clients both read. */
function refuse(response: ServerResponse, status: 400 | 404, message: string, code?: string): void {
  const type = status === 400 ? 'invalid_request_error' : 'not_found_error';
  sendJson(response, status, { type: 'error', error: { type, message, code } });
}

function sendJson(response: ServerResponse, status: number, value: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}
