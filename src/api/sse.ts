import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import type { LiveStream } from '../services/sessions/conversations.js';
import type { AccessWatch } from './access-watch.js';

export const PING_INTERVAL_MS = 15_000;
const PING = 'event: ping\ndata: {"type":"ping"}\n\n';
/** A large event goes out in pieces, so that a reader who is slow and steady is not taken for a stalled one. */
const PIECE_BYTES = 64 * 1024;

interface Item {
  type: string;
}

/** The open event streams of a server. */
export class EventStreams {
  private readonly open = new Set<LiveStream<Item>>();

  /** A reader that takes nothing for `stallMs` is disconnected. It can come back with Last-Event-ID. */
  constructor(
    private readonly stallMs: number,
    private readonly access: AccessWatch,
  ) {}

  get count(): number {
    return this.open.size;
  }

  /** Clients wait for the headers before they send their first event, so those go out at once. */
  async serve(reply: FastifyReply, stream: LiveStream<Item>): Promise<void> {
    const response = beginStream(reply);
    // With this id, even a client that is cut off before its first event can resume.
    response.write(`id: ${stream.startsAfter}\n${PING}`);

    const pinging = setInterval(() => response.writableNeedDrain || response.write(PING), PING_INTERVAL_MS);
    const gone = new AbortController();
    const leave = (): void => {
      gone.abort();
      stream.stop();
    };
    if (response.closed) leave();
    response.on('close', leave);
    this.open.add(stream);
    this.endWithAccess(reply, () => stream.stop());
    try {
      for await (const batch of stream.batches) {
        const bytes = Buffer.from(batch.map(frame).join(''));
        for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
          if (writeNow(response, bytes.subarray(start, start + PIECE_BYTES))) continue;
          stream.congested();
          await this.drained(response, gone.signal);
        }
      }
      response.end();
    } catch (error) {
      if (!gone.signal.aborted) reply.log.error({ err: error }, 'stream failed');
      response.destroy();
    } finally {
      clearInterval(pinging);
      this.open.delete(stream);
      stream.stop();
    }
  }

  /** Calls `end` if the client's access ends before the response does. */
  endWithAccess({ request: { principal }, raw }: FastifyReply, end: () => void): void {
    if (principal && !raw.closed) raw.once('close', this.access.watch(principal, end));
  }

  close(): void {
    for (const stream of this.open) stream.stop();
  }

  private async drained(response: ServerResponse, signal: AbortSignal): Promise<void> {
    const stalled = setTimeout(() => response.destroy(), this.stallMs);
    await once(response, 'drain', { signal }).finally(() => clearTimeout(stalled));
  }
}

/** Takes the response from Fastify, with the headers that it has so far. */
export function beginStream(reply: FastifyReply): ServerResponse {
  const response = reply.hijack().raw;
  for (const [name, value] of Object.entries(reply.getHeaders())) response.setHeader(name, value ?? '');
  return response.writeHead(200, {
    'content-type': 'text/event-stream',
    'cache-control': 'no-cache',
    'x-accel-buffering': 'no',
  });
}

/** Left to itself, Node holds a write back until all that the commit has set going has run. */
function writeNow(response: ServerResponse, bytes: Buffer): boolean {
  response.cork();
  const hasRoom = response.write(bytes);
  response.uncork();
  return hasRoom;
}

function frame(item: Item): string {
  return `event: ${item.type}\n${'id' in item ? `id: ${item.id}\n` : ''}data: ${JSON.stringify(item)}\n\n`;
}
