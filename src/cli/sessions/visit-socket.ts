// The client's end of a visit to a session's sandbox.

import { on } from 'node:events';
import type { WebSocket } from 'ws';
import type { VisitControl, VisitStart } from '../../wire/visit-requests.js';
import { OUTPUT_STREAMS, type VisitNews } from '../../wire/visits.js';
import { connect, type ServerConnection } from '../client/connection.js';
import { openSocket } from '../client/sockets.js';
import { err, withProgress } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safe } from '../safe-text.js';
import { sessionNamed } from './lookup.js';

const PIECE_BYTES = 64 * 1024;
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
    socket.resume();
  }

  /** Resolves once its command has started, for which a sandbox may have to be woken. */
  static async open(given: string, flags: HandFlags, start: VisitStart): Promise<VisitSocket> {
    const server = await connect({ start: 'again' });
    const { id } = await sessionNamed(server.client, given);
    return VisitSocket.openOn(server, id, start, flags);
  }

  static openOn(
    server: ServerConnection,
    id: string,
    start: VisitStart,
    { hand = '' }: HandFlags = {},
  ): Promise<VisitSocket> {
    return withProgress('Reaching the sandbox', async () => {
      const path = `/v1/sessions/${id}/visit?${new URLSearchParams({ hand })}`;
      const visit = new VisitSocket(await openSocket(server, path));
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
