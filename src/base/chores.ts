import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';

/** The first round waits only this long, so that a server that restarts often still does its chores. */
const FIRST_DELAY_MS = 60_000;

/** Does each chore again and again, off every request's path. One that fails is logged, and done next time. Returns the way to stop. */
export function startChores(
  everyMs: number,
  logger: Logger,
  chores: Record<string, () => Promise<void>>,
): () => void {
  const stop = new AbortController();
  const { signal } = stop;
  const loop = async (): Promise<void> => {
    for (let delay = Math.min(everyMs, FIRST_DELAY_MS); ; delay = everyMs) {
      await sleep(delay, undefined, { signal });
      for (const [chore, work] of Object.entries(chores)) {
        await work().catch((error: unknown) => logger.error({ chore, err: error }, 'chore failed'));
      }
    }
  };
  loop().catch(() => {});
  return () => stop.abort();
}
