import { type ClientRequestArgs, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { FastifyRequest } from 'fastify';
import { WebSocket } from 'ws';
import { type ApiError, type ErrorEnvelope, invalid } from '../../wire/errors.js';
import type { Page } from '../../wire/paging.js';
import { connectWithin } from '../inner-connection.js';

/** These describe the client's own message or connection, and not who the client is. */
const NOT_PASSED_ON =
  /^(content-|accept|mcp-|sec-|x-stainless-|(connection|transfer-encoding|expect|upgrade|cookie|last-event-id)$)/;

interface Sending {
  body?: Buffer | string;
  headers?: OutgoingHttpHeaders;
  signal?: AbortSignal;
}

/**
 * Calls this server's own routes as the client of a request, with that client's key and address. So a tool is
 * checked and recorded exactly as its routes are. A refusal is thrown, with the route's message.
 */
export class RouteClient {
  private readonly headers: OutgoingHttpHeaders;
  private readonly createConnection: () => Duplex;

  constructor({ headers, ip, server }: FastifyRequest) {
    this.headers = Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_PASSED_ON.test(name)));
    this.createConnection = () => connectWithin(server.server, ip);
  }

  async get<Answer>(path: string): Promise<Answer> {
    return jsonIn(await this.send('GET', path));
  }

  async post<Answer>(path: string, body: object): Promise<Answer> {
    return jsonIn(await this.send('POST', path, { body: JSON.stringify(body) }));
  }

  async delete(path: string): Promise<void> {
    await jsonIn(await this.send('DELETE', path));
  }

  async upload<Answer>(path: string, file: File): Promise<Answer> {
    const form = new FormData();
    form.set('file', file);
    const encoded = new Response(form);
    const body = Buffer.from(await encoded.arrayBuffer());
    return jsonIn(await this.send('POST', path, { body, headers: Object.fromEntries(encoded.headers) }));
  }

  /** The items of a list, whose pages are read as they are needed. `path` has a query. */
  async *list<Item>(path: string): AsyncGenerator<Item> {
    let page: string | null = '';
    while (page !== null) {
      const { data, next_page }: Page<Item> = await this.get(`${path}&page=${encodeURIComponent(page)}`);
      yield* data;
      page = next_page;
    }
  }

  /** Bytes as they come. Leaving a loop over them hangs up, as `signal` does. */
  stream(path: string, signal: AbortSignal): Promise<IncomingMessage> {
    return this.send('GET', path, { signal });
  }

  async openSocket(path: string): Promise<WebSocket> {
    const options: ClientRequestArgs = { headers: this.headers, createConnection: this.createConnection };
    const socket = new WebSocket(`ws://localhost${path}`, options);
    return new Promise((resolve, reject) => {
      // With no network between the two, a message sent at once could arrive before the route listens.
      socket.on('error', reject).once('open', () => setImmediate(resolve, socket));
      socket.once('unexpected-response', (_, response) => refusalIn(response).then(reject, reject));
    });
  }

  private async send(method: string, path: string, sending: Sending = {}): Promise<IncomingMessage> {
    const { body, signal, headers } = sending;
    const { createConnection } = this;
    const options = { method, path, signal, createConnection, headers: { ...this.headers, ...headers } };
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(options, resolve).on('error', reject).end(body),
    );
    if (response.statusCode !== 200) throw await refusalIn(response);
    return response;
  }
}

async function jsonIn<Answer>(response: IncomingMessage): Promise<Answer> {
  return JSON.parse(await text(response));
}

async function refusalIn(response: IncomingMessage): Promise<ApiError> {
  return invalid((await jsonIn<ErrorEnvelope>(response)).error.message);
}
