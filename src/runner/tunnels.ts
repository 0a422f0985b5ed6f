import type { ServerHttp2Stream } from 'node:http2';
import { createServer, type Socket } from 'node:net';
import { join } from './join.js';
import { PROXY_PORT, UNDATED } from './protocol.js';

const BATCH_BYTES = 128 * 1024;

/**
 * The sandbox has no network, so its proxy is a port here, forwarded over the server's channel. The server
 * keeps a few streams open, and each connection takes one. While no server is attached, connections wait.
 */
export class Tunnels {
  private readonly streams = new Set<ServerHttp2Stream>();
  private readonly sockets = new Set<Socket>();

  constructor() {
    createServer({ allowHalfOpen: true, noDelay: true, highWaterMark: BATCH_BYTES }, (socket) =>
      this.queue(
        this.sockets,
        socket.on('error', () => {}),
      ),
    )
      .on('error', () => {})
      .listen(PROXY_PORT, '127.0.0.1');
  }

  offer(stream: ServerHttp2Stream): void {
    this.queue(this.streams, stream);
  }

  private queue<End extends Socket | ServerHttp2Stream>(waiting: Set<End>, end: End): void {
    waiting.add(end);
    end.once('close', () => waiting.delete(end));
    const stream = [...this.streams].find(({ destroyed, closed }) => !destroyed && !closed);
    const [socket] = this.sockets;
    if (!stream || !socket) return;
    this.streams.delete(stream);
    this.sockets.delete(socket);
    stream.respond(UNDATED);
    stream.on('data', () => batchWrites(socket));
    join(socket, stream);
  }
}

/** HTTP/2 hands over 16 KB at a time. The frames of one read go out in one write. */
function batchWrites(socket: Socket): void {
  if (socket.writableCorked) return;
  socket.cork();
  process.nextTick(() => socket.uncork());
}
