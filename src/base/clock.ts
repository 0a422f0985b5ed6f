/** Clocks that differ by no more than this merely disagree. Beyond it, one of them has been corrected. */
export const CLOCK_SLACK_MS = 5000;
const LOOK_MS = 1000;

/**
 * Tells of each jump of the machine's clock, either way. A timer counts the time that passes, so one that was set
 * for a time of day is wrong after a correction, and after the machine has slept. Returns the way to stop.
 */
export function onClockJump(listener: () => void): () => void {
  const offsetNow = (): number => Date.now() - performance.now();
  let offset = offsetNow();
  const looking = setInterval(() => {
    const before = offset;
    offset = offsetNow();
    if (Math.abs(offset - before) > CLOCK_SLACK_MS) listener();
  }, LOOK_MS).unref();
  return () => clearInterval(looking);
}
