import type { ClientHttp2Stream } from 'node:http2';
import { Duplex } from 'node:stream';

/**
 * The server's end of a tunnel, as a connection that an HTTP server can be given. It cannot be given the stream
 * itself: on the batches of strings and buffers that responses are written in, Node 20's HTTP/2 sends memory that it
 * has already freed. So each batch goes as one buffer.
 */
export function tunnelEnd(stream: ClientHttp2Stream, mayPass: () => boolean): Duplex {
  const connection: Duplex = new Duplex({
    read: () => stream.resume(),
    writev(batch, done) {
      const bytes: Buffer =
        batch.length === 1 ? batch[0]?.chunk : Buffer.concat(batch.map(({ chunk }) => chunk));
      if (bytes.length > 0) stream.write(bytes, done);
      else done();
    },
    final: (done) => stream.end(done),
    destroy(error, done) {
      if (!isComplete()) stream.destroy(error ?? undefined);
      done(error);
    },
  });
  const isComplete = (): boolean => stream.readableEnded && connection.writableEnded;
  stream
    .on('data', (chunk) => (mayPass() ? connection.push(chunk) || stream.pause() : connection.destroy()))
    .on('end', () => connection.push(null))
    .on('close', () => isComplete() || connection.destroy());
  return connection;
}
