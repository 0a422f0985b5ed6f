import { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';

/**
 * A TCP connection over a WebSocket. Binary messages are its bytes. A text message ends one direction, which a
 * WebSocket's own close cannot do. Whoever owns the socket closes it.
 */
export function streamOver(socket: WebSocket): Duplex {
  let hasHeardEnd = false;
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (bytes: Buffer, _encoding, done) => socket.send(bytes, done),
    final: (done) => socket.send('end', done),
  });
  socket
    .on('message', (bytes, isBinary) => {
      hasHeardEnd ||= !isBinary;
      if (hasHeardEnd) stream.push(null);
      else if (!stream.push(bytes)) socket.pause();
    })
    .once('close', () => (hasHeardEnd && stream.writableEnded) || stream.destroy());
  return stream;
}
