import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RequestWriter } from '../../src/runtime/effects/request-writer.js';
import { digestOfText, readRequest, readRequestText } from '../../src/session/request-text.js';

const noise = (seed, bytes: number) =>
  createHash('shake256', { outputLength: bytes }).update(`${seed}`).digest('base64');
const user = (content) => ({ role: 'user', content });

/** A thread's log. `send` logs a request, checks that it reads back, and gives the size of its record. */
function thread() {
  const events = [];
  let [writer, horizon] = [new RequestWriter(), 0];
  const append = (event) => events.push(JSON.parse(JSON.stringify({ ...event, position: events.length })));
  return {
    hear(text: string) {
      append({ type: 'user.message', content: [{ type: 'text', text }] });
      return text;
    },
    restart() {
      writer = new RequestWriter();
    },
    summarise() {
      horizon = events.length;
    },
    send(messages, aside?) {
      const written = writer.write({ messages }, events.slice(horizon), horizon);
      append({ type: 'span.model_request_start', sent: { from: horizon, aside, ...written } });
      expect(readRequestText(events.slice(horizon, -1), events.at(-1).sent)).toBe(
        JSON.stringify({ messages }),
      );
      return JSON.stringify(written.text).length;
    },
  };
}

test('any request reads back, whatever came before it', () => {
  const passage = fc.oneof(
    fc.string({ unit: 'binary', size: 'medium' }),
    fc.nat(5).map((seed) => noise(seed, 900)),
    fc.nat(300).map((times) => '😀\n"\0'.repeat(times)),
  );
  const step = fc.tuple(
    fc.constantFrom('hear', 'add', 'drop', 'aside', 'restart', 'summarise'),
    passage,
    fc.nat(9),
  );
  const holds = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
    const [log, messages] = [thread(), []];
    for (const [kind, text, index] of steps) {
      if (kind === 'restart' || kind === 'summarise') log[kind]();
      if (kind === 'hear') log.hear(text);
      messages.splice(index, kind === 'drop' ? 2 : 0, user(text.slice(index)));
      log.send(messages, kind === 'aside' ? { model: 'any' } : undefined);
    }
  });
  fc.assert(holds, { seed: 1, numRuns: 60 });
});

test.each([
  ['grows', (said) => said.map(user)],
  ['keeps only its last messages', (said) => said.slice(-20).map(user)],
  ['is all one message', (said) => [user(said.map((text) => `Result: ${text}`).join('\n'))]],
  ['changes its first message', (said) => [user(`Step ${said.length}`), ...said.map(user)]],
])('a step stores little, with restarts and asides, if the conversation %s', (_, messagesOf) => {
  const [log, said] = [thread(), []];
  for (let step = 0; step < 50; step++) {
    said.push(log.hear(noise(step, 3000)));
    if (step % 7 === 0) log.restart();
    expect(log.send(messagesOf(said))).toBeLessThan(500);
    expect(log.send([user(`Judge this: ${said.at(-1)}`)], { model: 'any' })).toBeLessThan(500);
  }
});

test("a harness's own image is stored once, even if it comes back later", () => {
  const [log, image] = [thread(), noise('image', 300_000)];
  expect(log.send([user(image)])).toBeGreaterThan(image.length);
  log.send([user('Something else.')]);
  log.restart();
  expect(log.send([user('Again:'), user(image)])).toBeLessThan(200);
});

test('a request that points at itself, or at what is not there, gives nothing', () => {
  const sent = {
    digest: 'none',
    text: {
      base: 0,
      pieces: [
        [0, 9],
        [0, 9, 7],
      ],
    },
  };
  expect(readRequestText([], sent)).toBeUndefined();
  const loop = { ...sent, text: { base: 0, pieces: [[0, 9], ...Array(5000).fill('x')] } };
  expect(
    readRequestText([{ type: 'span.model_request_start', position: 0, sent: loop }], loop),
  ).toBeUndefined();
});

test('a request reads back after hundreds that each changed every message', () => {
  const [writer, events] = [new RequestWriter(), []];
  let request;
  for (let step = 0; step < 200; step++) {
    request = { messages: Array.from({ length: 200 }, (_, index) => user(`${step}: ${noise(index, 90)}`)) };
    const sent = { from: 0, ...writer.write(request, events, 0) };
    events.push({ type: 'span.model_request_start', position: step, sent });
  }
  expect(readRequestText(events, events.at(-1).sent)).toBe(JSON.stringify(request));
});

test('a small log whose pointers make millions of values is not parsed', async () => {
  const values = '[],'.repeat(1000);
  const events = [{ type: 'span.model_request_start', position: 0, sent: { text: { pieces: [values] } } }];
  const repeating = (times) => ({
    digest: digestOfText(`{"messages":[${values.repeat(times)}[]]}`),
    text: { base: 0, pieces: ['{"messages":[', ...Array(times).fill([0, values.length]), '[]]}'] },
  });
  expect((await readRequest(events, repeating(2))).messages).toHaveLength(2001);
  expect(Object.keys(await readRequest(events, repeating(3000)))).toEqual([]);
});
