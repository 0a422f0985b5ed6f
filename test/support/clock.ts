import { mkdtempSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const DAY = 86_400_000;

/** A clock for the servers that are given `env`. It is right until `setAhead` is called, which takes effect at once. */
export function wrongClock() {
  const file = join(mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'clock-')), 'ahead');
  const setAhead = (ms: number) => {
    writeFileSync(`${file}.next`, String(ms));
    renameSync(`${file}.next`, file);
  };
  setAhead(0);
  const NODE_OPTIONS = `--require ${join(import.meta.dirname, 'wrong-clock.cjs')}`;
  return { env: { NODE_OPTIONS, CUTTLE_TEST_CLOCK: file }, setAhead };
}
