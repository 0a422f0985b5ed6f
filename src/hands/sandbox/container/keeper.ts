import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import type { Keeper } from '../provider.js';

const STEP_MS = 120_000;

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
