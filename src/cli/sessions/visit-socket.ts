// The client's end of a visit to a session's sandbox.

import { on } from 'node:events';
import { json } from 'node:stream/consumers';
import Anthropic from '@anthropic-ai/sdk';
import { WebSocket } from 'ws';
import type { VisitControl, VisitStart } from '../../wire/visit-requests.js';
import { OUTPUT_STREAMS, type VisitNews } from '../../wire/visits.js';
import { err, withProgress } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safe } from '../safe-text.js';
import { openSession } from './lookup.js';

const PIECE_BYTES = 64 * 1024;
const KEEPALIVE_MS = 15_000;
/** Beyond this many unread messages, the socket is not read. */
const MESSAGES_AHEAD = { highWaterMark: 16, lowWaterMark: 4 };

export interface HandFlags {
  hand?: string;
}

export interface VisitOutput {
  stream: 'stdout' | 'stderr';
  bytes: Buffer;
}

export class VisitSocket {
  /** Known once `output` has ended. */
  exitCode: number = EXIT.failed;
  private readonly messages: AsyncIterator<unknown[]>;
  private inputFailure: unknown;

  private constructor(private readonly socket: WebSocket) {
    this.messages = on(socket, 'message', { close: ['close'], ...MESSAGES_AHEAD });
  }

  /** Resolves once its command has started, for which a sandbox may have to be woken. */
  static async open(given: string, { hand = '' }: HandFlags, start: VisitStart): Promise<VisitSocket> {
    const { client, session } = await openSession(given);
    return withProgress('Reaching the sandbox', async () => {
      const visit = new VisitSocket(
        await dial(client, `${session.id}/visit?${new URLSearchParams({ hand })}`),
      );
      visit.tell(start);
      await visit.next();
      return visit;
    });
  }

  tell(message: VisitStart | VisitControl): void {
    this.socket.send(JSON.stringify(message));
  }

  /** Sends these as its stdin, no faster than they are taken. If they cannot be read, the visit fails. */
  async sendInput(chunks: AsyncIterable<Buffer>): Promise<void> {
    try {
      for await (const chunk of chunks)
        for (let at = 0; at < chunk.length; at += PIECE_BYTES)
          await new Promise((sent) => this.socket.send(chunk.subarray(at, at + PIECE_BYTES), sent));
      this.tell({ type: 'end_input' });
    } catch (error) {
      this.inputFailure = error;
      this.socket.terminate();
    }
  }

  async *output(): AsyncGenerator<VisitOutput> {
    for (;;) {
      const message = await this.next();
      if (Buffer.isBuffer(message)) {
        yield {
          stream: message[0] === OUTPUT_STREAMS.stdout ? 'stdout' : 'stderr',
          bytes: message.subarray(1),
        };
      } else if (message.type === 'exited') {
        if (message.warning) err.line(`cuttle: ${safe(message.warning)}`);
        this.exitCode = message.exit_code;
        return;
      }
    }
  }

  private async next(): Promise<Buffer | VisitNews> {
    const { done, value } = await this.messages.next();
    if (done)
      throw this.inputFailure ?? new Failure('The connection to the server was lost.', EXIT.unreachable);
    const [bytes, isBinary] = value;
    if (isBinary && Buffer.isBuffer(bytes)) return bytes;
    const news: VisitNews = JSON.parse(String(bytes));
    if (news.type === 'error') throw new Failure(news.message);
    return news;
  }
}

/** It fails with the SDK's errors, which are then explained as any request's are. */
function dial({ baseURL, apiKey }: Anthropic, path: string): Promise<WebSocket> {
  const socket = new WebSocket(`${baseURL}/v1/sessions/${path}`, {
    headers: { authorization: `Bearer ${apiKey}` },
    perMessageDeflate: false,
  });
  return new Promise((resolve, reject) => {
    socket.on('error', (cause) => reject(new Anthropic.APIConnectionError({ cause })));
    socket.once('upgrade', (response) => response.socket.setKeepAlive(true, KEEPALIVE_MS));
    socket.once('open', () => resolve(socket));
    socket.once('unexpected-response', async (_, response) => {
      const body = await json(response).catch(() => undefined);
      const said = typeof body === 'object' && body ? body : undefined;
      reject(Anthropic.APIError.generate(response.statusCode, said, undefined, new Headers()));
      socket.terminate();
    });
  });
}
