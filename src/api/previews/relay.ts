// Carries a browser's requests to a port of a sandbox, over connections that are kept for the next.

import * as http from 'node:http';
import { type Duplex, duplexPair } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { splice } from '../../base/splice.js';
import { codeOf } from '../../wire/errors.js';
import { headersForBrowser, headersForSandbox } from './headers.js';

/** Less than most servers wait before they close a connection. */
const KEEP_MS = 4000;
/** To one port. Further requests wait, since a page may ask for more modules at once than a sandbox takes connections. */
const MAX_CONNECTIONS = 32;
const REPEATABLE = ['GET', 'HEAD', 'OPTIONS'];

export interface Exchange {
  request: http.IncomingMessage;
  response: http.ServerResponse;
  /** Set if the request asks for a WebSocket. */
  socket?: Duplex;
}

export interface Destination {
  origin: string;
  port: number;
  connect(): Promise<Duplex>;
}

interface Answer {
  message: http.IncomingMessage;
  /** Set if the app has taken up the WebSocket. */
  upgraded?: Duplex;
}

type RelayOptions = http.RequestOptions & { destination?: Destination };

/** Its connections are streams, which lack the methods of a socket that Node's own would call. */
class SandboxAgent extends http.Agent {
  private readonly expiries = new WeakMap<Duplex, NodeJS.Timeout>();

  override getName({ destination }: RelayOptions = {}): string {
    return destination?.origin ?? '';
  }

  /** Node counts a connection towards the limit only once it has it, so it is given one end of a pair at once. */
  override createConnection({ destination }: RelayOptions): Duplex {
    const [near, far] = duplexPair();
    near.on('error', () => {}).once('close', () => far.destroy());
    destination?.connect().then(
      (connection) => splice(far, connection).catch(() => near.destroy()),
      (error: Error) => near.destroy(error),
    );
    return near;
  }

  override keepSocketAlive(connection: Duplex): boolean {
    if (!this.expiries.has(connection)) connection.once('end', () => connection.destroy());
    this.expiries.set(connection, setTimeout(() => connection.destroy(), KEEP_MS).unref());
    return true;
  }

  override reuseSocket(connection: Duplex, request: http.ClientRequest): void {
    clearTimeout(this.expiries.get(connection));
    request.reusedSocket = true;
  }
}

export class Relay {
  private readonly agent = new SandboxAgent({ keepAlive: true, maxSockets: MAX_CONNECTIONS });

  /** Resolves when the exchange is over. */
  async carry(exchange: Exchange, destination: Destination): Promise<void> {
    const { response, socket } = exchange;
    const { message, upgraded } = await this.ask(exchange, destination);
    const { statusCode = 502, headers } = message;
    const passed = headersForBrowser(headers, destination.origin, destination.port);
    if (socket && upgraded) {
      response.writeHead(101, { ...passed, connection: 'Upgrade', upgrade: 'websocket' }).flushHeaders();
      await splice(socket, upgraded);
    } else {
      response.writeHead(statusCode, passed);
      if (headers['content-length'] === undefined) response.flushHeaders();
      await pipeline(message, response);
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private ask(exchange: Exchange, destination: Destination): Promise<Answer> {
    const { request, response, socket } = exchange;
    const { method = 'GET', url: path } = request;
    const headers = headersForSandbox(request.headers, destination.origin, destination.port);
    if (socket) Object.assign(headers, { connection: 'Upgrade', upgrade: 'websocket' });
    const hasBody = !socket && ('content-length' in headers || 'transfer-encoding' in headers);
    const options: RelayOptions = { agent: this.agent, destination, method, path, headers };

    return new Promise((resolve, reject) => {
      if (response.destroyed) throw new Error('The browser has gone.');
      const outgoing = http.request(options);
      let isAnswered = false;
      const answer = (answered: Answer | Promise<Answer>): void => {
        isAnswered = true;
        resolve(answered);
      };
      outgoing.on('response', (message) => answer({ message }));
      if (socket)
        outgoing.on('upgrade', (message, upgraded, head) => {
          upgraded.unshift(head);
          answer({ message, upgraded });
        });
      outgoing.on('error', (error) => {
        // The app may have closed a kept connection just as it was taken up again.
        const wasStale = outgoing.reusedSocket && codeOf(error) === 'ECONNRESET' && !isAnswered;
        if (wasStale && !hasBody && REPEATABLE.includes(method)) answer(this.ask(exchange, destination));
        else reject(error);
      });
      const abandon = (): void => void outgoing.destroy();
      response.once('close', abandon);
      outgoing.once('close', () => {
        response.off('close', abandon);
        // An app may answer before it has read the body, and the browser reads no answer until it has sent that.
        request.unpipe().resume();
        reject(new Error('It closed the connection.'));
      });
      if (hasBody) request.pipe(outgoing);
      else outgoing.end();
    });
  }
}
