// How the server speaks to the runner and the keeper in a container: over an exec of each.

import { createInterface } from 'node:readline';
import { Duplex, Writable } from 'node:stream';
import type { Keeper } from '../provider.js';

/** Far more than HTTP/2's flow control lets a runner send ahead. */
const MAX_UNREAD_BYTES = 32 * 1024 * 1024;
const STEP_MS = 120_000;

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

/** Speaks to the keeper's program over an exec. Each step waits for its answer, so nothing piles up on the way. */
export function keeperOver(channel: Duplex): Keeper {
  const lines = createInterface(channel).on('error', () => {});
  const answers = lines[Symbol.asyncIterator]();
  channel.once('close', () => lines.close());
  return {
    async take(step) {
      const timer = setTimeout(() => channel.destroy(), STEP_MS);
      channel.write(
        `${JSON.stringify({ ...step, data: 'data' in step ? step.data.toString('base64') : undefined })}\n`,
      );
      const { value, done } = await answers.next().finally(() => clearTimeout(timer));
      if (done) throw new Error("The sandbox's keeper of mounts stopped.");
      const answer: { text: string } | { error: string } = JSON.parse(value);
      if ('error' in answer) throw new Error(answer.error);
      return answer.text;
    },
    close: () => void channel.destroy(),
  };
}
