import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { DeadlineError, withDeadline } from '../../src/base/deadline.js';

const hang = (signal) => once(new EventTarget(), 'never', { signal });

test('a deadline still comes after a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const work = withDeadline(0.05, new AbortController().signal, hang);
  await Promise.all([expect(work).rejects.toThrow(DeadlineError), setImmediate().then(() => collect())]);
});

test("work that is stopped fails with the stop's reason", async () => {
  const stop = new AbortController();
  const work = withDeadline(600, stop.signal, hang);
  stop.abort(new Error('Interrupted.'));
  await expect(work).rejects.toBe(stop.signal.reason);
});
