import { Duplex, Writable } from 'node:stream';

/** Far more than HTTP/2's flow control lets a runner send ahead. */
const MAX_UNREAD_BYTES = 32 * 1024 * 1024;

/** The channel to a runner, over an exec of the relay. What the relay prints is to be written to `output`. */
export function relayChannel(
  send: (bytes: Buffer, done: () => void) => void,
  hangUp: () => void,
): { channel: Duplex; output: Writable } {
  const channel = new Duplex({
    read() {},
    writev: (batch, done) => send(Buffer.concat(batch.map(({ chunk }) => chunk)), () => done()),
    destroy(error, done) {
      hangUp();
      done(error);
    },
  });
  // Reading never pauses: an engine that cannot pass output on may stop taking input, and each end would wait for the other.
  const output = sink((chunk) => {
    channel.push(chunk);
    if (channel.readableLength > MAX_UNREAD_BYTES) channel.destroy();
  });
  return { channel, output };
}

export function sink(take: (chunk: Buffer) => void): Writable {
  return new Writable({
    write(chunk, _, done) {
      take(chunk);
      done();
    },
  });
}
