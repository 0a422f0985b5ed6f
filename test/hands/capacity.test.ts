import { expect, test } from 'vitest';
import { Capacity } from '../../src/hands/sandbox/capacity.js';

test("a free place goes to a quiet workspace before a busy one's backlog, and then in order", async () => {
  const capacity = new Capacity(2, () => {});
  const admitted: string[] = [];
  const waits = ['busy 1', 'busy 2', 'busy 3', 'busy 4', 'quiet 1'].map(async (id) => {
    await capacity.acquire({ id, workspaceId: id.split(' ')[0] }, new AbortController().signal);
    admitted.push(id);
  });
  for (const id of ['busy 1', 'busy 2', 'quiet 1']) capacity.release(id);
  await Promise.all(waits);
  expect(admitted).toEqual(['busy 1', 'busy 2', 'quiet 1', 'busy 3', 'busy 4']);
});
