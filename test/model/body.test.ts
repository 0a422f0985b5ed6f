import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { frozen } from '../../src/base/frozen.js';
import { bodyOf, StreamedText } from '../../src/model/providers/body.js';
import { fetchJson } from '../../src/model/providers/exchange.js';

const echo = createServer((request, response) => {
  text(request).then(
    (body) => response.end(`{"length":${request.headers['content-length']},"body":${body}}`),
    () => {},
  );
}).listen(0, '127.0.0.1');
await once(echo, 'listening');
afterAll(() => echo.close());

const post = (value, signal = new AbortController().signal) =>
  fetchJson({
    url: new URL(`http://127.0.0.1:${echo.address().port}`),
    body: bodyOf(value),
    headers: {},
    extraHeaders: {},
    secrets: [],
    idleTimeoutMs: 30_000,
    timeLimitMs: 30_000,
    signal,
  });

const streamed = (length, ...chunks) =>
  new StreamedText(length, async function* () {
    for (const chunk of chunks) yield Buffer.from(chunk);
  });

test('a body is sent with its length, and with streamed text in its place, each time', async () => {
  const long = 'A'.repeat(300_000);
  const messages = frozen([{ a: 'é\0', b: streamed(4, 'QU', 'JD'), c: streamed(300_000, long) }, { d: 1 }]);
  const body = { model: 'm', messages: [{ a: 'é\ufffd', b: 'QUJD', c: long }, { d: 1 }] };
  const expected = { body, length: Buffer.byteLength(JSON.stringify(body)) };
  expect(await post({ model: 'm', messages })).toEqual(expected);
  expect(await post({ model: 'm', messages })).toEqual(expected);
});

test.each([3, 5])('streamed text of 4 bytes that claims %i fails the request', async (length) => {
  await expect(post({ messages: [{ data: streamed(length, 'QUJD') }] })).rejects.toThrow(
    `does not have the ${length} bytes`,
  );
});

test('a request that is aborted as it is sent stops reading its streamed text', async () => {
  const [request, reading] = [new AbortController(), new AbortController()];
  const reason = new Error('Interrupted.');
  const endless = new StreamedText(2 ** 40, async function* () {
    try {
      for (let count = 0; ; count++) {
        if (count === 20) request.abort(reason);
        yield Buffer.alloc(65_536, 'A');
      }
    } finally {
      reading.abort();
    }
  });
  const stopped = once(reading.signal, 'abort');
  await expect(post({ messages: [{ data: endless }] }, request.signal)).rejects.toBe(reason);
  await stopped;
});

test('a message that can still change is written anew', async () => {
  const message = Object.freeze({ content: ['one'] });
  await post({ messages: [message] });
  message.content.push('two');
  expect((await post({ messages: [message] })).body.messages).toEqual([{ content: ['one', 'two'] }]);
});
