import { expect, test } from 'vitest';
import { diskSchedule } from '../../src/hands/sandbox/bubblewrap/watch.js';

const [MB, GB] = [2 ** 20, 2 ** 30];
const LIMIT = 10 * GB;

/** The bytes that had been written at each measuring, as `sandboxes` write `total` together, 8 MB between looks. */
function measurings({ free, total, sandboxes }) {
  const due = diskSchedule(LIMIT);
  const written = [];
  for (let bytes = 0; bytes <= total; bytes += 8 * MB)
    if (due(free - bytes, (written.at(-1) ?? 0) / sandboxes).measuring) written.push(bytes);
  return written;
}

test('sandboxes that are far from any limit are measured once for each tenth of it', () => {
  expect(measurings({ free: 100 * GB, total: 3 * GB, sandboxes: 50 })).toEqual([GB, 2 * GB, 3 * GB]);
});

test('a sandbox is measured within 128 MB of passing its limit', () => {
  const over = measurings({ free: 100 * GB, total: 12 * GB, sandboxes: 1 }).find((bytes) => bytes > LIMIT);
  expect(over - LIMIT).toBeLessThanOrEqual(128 * MB);
});

test('as the disk fills, growth is judged against a recent size', () => {
  const free = 5 * GB + 100 * MB;
  const written = measurings({ free, total: free, sandboxes: 50 });
  const scarce = written.findIndex((bytes) => free - bytes < 256 * MB);
  expect(written[scarce] - written[scarce - 1]).toBeLessThanOrEqual(128 * MB);
  expect(free - written[scarce]).toBeGreaterThanOrEqual(224 * MB);
});
