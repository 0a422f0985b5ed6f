import { once } from 'node:events';
import { createServer, globalAgent } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { shortenNextSlice, timeSlice } from '../../src/base/time-slices.js';
import { answerTo, eventsIn } from '../../src/model/providers/exchange.js';
import { all } from '../support/conversation.js';

/** Eight jobs of three steps, which take 4 ms each. A space marks each turn of the event loop. */
async function stepsTaken(atEachTurn = () => {}) {
  let clock = 0;
  const now = vi.spyOn(performance, 'now').mockImplementation(() => clock);
  onTestFinished(() => now.mockRestore());
  let steps = '';
  const mark = () => {
    steps += ' ';
    atEachTurn();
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
  return steps;
}

test('steps take turns, and the event loop goes round whenever a slice is spent', async () => {
  const steps = await stepsTaken();
  expect(steps.replaceAll(' ', '')).toBe('abcdefgh'.repeat(3));
  expect(steps).toMatch(/\w{3}/);
  expect(steps).not.toMatch(/\w{4}/);
});

test('while connections keep arriving, the loop goes round after every step, and the steps still go on', async () => {
  await new Promise(setImmediate);
  const steps = await stepsTaken(shortenNextSlice);
  expect(steps.replaceAll(' ', '')).toBe('abcdefgh'.repeat(3));
  expect(steps.slice(steps.indexOf('d'))).not.toMatch(/\w{2}/);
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
