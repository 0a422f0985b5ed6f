import { once } from 'node:events';
import { createServer, globalAgent } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { timeSlice } from '../../src/base/time-slices.js';
import { answerTo, eventsIn } from '../../src/model/providers/exchange.js';
import { all } from '../support/conversation.js';

test('steps take turns, and the event loop goes round whenever a slice is spent', async () => {
  let clock = 0;
  const now = vi.spyOn(performance, 'now').mockImplementation(() => clock);
  onTestFinished(() => now.mockRestore());
  let steps = '';
  const mark = () => {
    steps += ' ';
    marking = setImmediate(mark);
  };
  let marking = setImmediate(mark);
  await Promise.all(
    [...'abcdefgh'].map(async (name) => {
      for (let step = 0; step < 3; step++) {
        await timeSlice();
        clock += 4;
        steps += name;
      }
    }),
  );
  clearImmediate(marking);
  expect(steps.replaceAll(' ', '')).toBe('abcdefgh'.repeat(3));
  expect(steps).not.toMatch(/\w{4}/);
});

test('an answer whose connection breaks while it waits for its turn is still read to its last event', async () => {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const answering = answerTo({
    url: new URL(`http://127.0.0.1:${server.address().port}`),
    headers: {},
    extraHeaders: {},
    secrets: [],
    idleTimeoutMs: 60_000,
    timeLimitMs: 60_000,
    signal: new AbortController().signal,
  });
  const [, response] = await once(server, 'request');
  response.write('data: first\n\n');
  const events = eventsIn(await answering)[Symbol.asyncIterator]();
  expect((await events.next()).value).toEqual(['first']);

  const [socket] = Object.values(globalAgent.sockets).flat();
  response.write('data: [DONE]\n\n', () => response.destroy());
  await once(socket, 'close');
  expect(await all({ [Symbol.asyncIterator]: () => events })).toEqual([['[DONE]']]);
});
