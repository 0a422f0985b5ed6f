import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { carryStream, openStream } from '../../src/net/link-streams.js';

const signal = new AbortController().signal;

/** A stream to `far`, with each message handed over directly. */
function streamTo(far) {
  return openStream(
    ({ signal, onStep, onAsked }) => carryStream(far, { signal, report: onStep, listen: onAsked }),
    signal,
  );
}

test('one direction can end before the other, and a failure of either end reaches the other', async () => {
  expect(await text((await streamTo(new PassThrough())).end('there and back'))).toBe('there and back');

  const [failing, left] = [new PassThrough(), new PassThrough()];
  const near = await streamTo(failing);
  failing.destroy(new Error('It broke.'));
  await expect(text(near)).rejects.toThrow('It broke.');
  (await streamTo(left)).destroy();
  await expect(text(left)).rejects.toThrow();
  expect(await streamTo(undefined)).toBeUndefined();
});

test.each([
  [
    'sends more than its window',
    { type: 'bytes', base64: Buffer.alloc(600_000).toString('base64') },
    'too much',
  ],
  ['makes room that was never taken', { type: 'read', count: 1 }, 'broke the rules'],
])('a stream fails if the other end %s', async (_, step, message) => {
  let tell: (step: unknown) => unknown;
  const near = await openStream(({ onStep }) => {
    tell = onStep;
    tell({ type: 'opened' });
    return new Promise(() => {});
  }, signal);
  const failed = once(near, 'error');
  tell(step);
  tell(step);
  expect((await failed)[0].message).toContain(message);
});
