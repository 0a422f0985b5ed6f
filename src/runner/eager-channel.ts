import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';

/**
 * The channel, with writes that finish at once. Node's HTTP/2 stops reading until a write has finished, so two ends
 * that both have much to send would wait for each other forever. The server's window bounds what is buffered here.
 */
export function eagerChannel(socket: Socket): Duplex {
  const channel = new Duplex({
    read: () => socket.resume(),
    writev(batch, done) {
      socket.cork();
      for (const { chunk } of batch) socket.write(chunk);
      socket.uncork();
      done();
    },
    final: (done) => socket.end(done),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  socket
    .on('data', (chunk) => channel.push(chunk) || socket.pause())
    .on('error', () => {})
    .on('close', () => channel.destroy());
  return channel;
}
