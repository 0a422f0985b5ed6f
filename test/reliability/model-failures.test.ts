import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  bash,
  CLOSE,
  forever,
  message,
  OPEN,
  ofType,
  REQUEST,
  text,
  typesOf,
} from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';

const model = { max_retries: 2, first_retry_seconds: 0.01 };
const cuttle = useDeployment({ config: { model, turns: { max_tool_rounds: 4 } } });
const RESCHEDULED = ['session.status_rescheduled', 'session.thread_status_rescheduled'];

const inOrder =
  (...steps) =>
  () =>
    steps.shift() ?? { text: 'Done.' };
const errorsIn = (events) =>
  ofType(events, 'session.error').map(({ error }) => `${error.type} ${error.retry_status.type}`);
const saidIn = (events) => ofType(events, 'agent.message').map(({ content }) => content[0].text);

test('a failed request is tried again, with the events of the API', async () => {
  const events = await (await cuttle.converse(inOrder({ error: { status: 500 } }))).turn('Go.');
  expect(typesOf(events)).toEqual([
    ...OPEN,
    'user.message',
    ...REQUEST(),
    'session.error',
    ...RESCHEDULED,
    ...OPEN,
    ...REQUEST('agent.message'),
    ...CLOSE,
  ]);
  expect(events[4].is_error).toBe(true);
  expect(errorsIn(events)).toEqual(['model_request_failed_error retrying']);
});

test.each([
  [
    429,
    3,
    [
      'model_rate_limited_error retrying',
      'model_rate_limited_error retrying',
      'model_rate_limited_error exhausted',
    ],
  ],
  [529, 3, ['model_overloaded_error exhausted']],
  [402, 1, ['billing_error exhausted']],
  [401, 1, ['model_request_failed_error exhausted']],
])('a lasting %i is tried %i times, and ends only the turn', async (status, tries, errors) => {
  const conversation = await cuttle.converse(inOrder(...Array(tries).fill({ error: { status } })));
  const events = await conversation.turn('Go.');
  expect(errorsIn(events)).toEqual(errors);
  expect(events.at(-1).stop_reason).toEqual({ type: 'retries_exhausted' });
  expect(saidIn(await conversation.turn('Again.'))).toEqual(['Done.']);
});

test('a broken stream is tried again, and what it had sent is not published', async () => {
  const broken = { text: 'Half', calls: [bash('true')], midStream: () => Promise.reject(new Error()) };
  const events = await (await cuttle.converse(inOrder(broken))).turn('Go.');
  expect(saidIn(events)).toEqual(['Done.']);
  expect(ofType(events, 'agent.tool_use')).toEqual([]);
});

test('a stalled stream is tried again, and one that pings is left alone', async () => {
  const own = await ownDeployment({ config: { model: { ...model, idle_timeout_seconds: 1.5 } } });
  const pinging = async ({ ping }) => {
    for (let count = 0; count < 25; count++) await sleep(100).then(ping);
  };
  const events = await (
    await own.converse(inOrder({ text: 'Stuck', midStream: forever }, { text: 'Slow.', midStream: pinging }))
  ).turn('Go.');
  expect(errorsIn(events)).toEqual(['model_request_failed_error retrying']);
  expect(saidIn(events)).toEqual(['Slow.']);
});

test('retry-after is waited out, across a restart too', async () => {
  const own = await ownDeployment({ config: { model } });
  const conversation = await own.converse(
    inOrder({ error: { status: 429, headers: { 'retry-after': '4' } } }),
  );
  await conversation.send(message('Go.'));
  const asked = (await conversation.until('span.model_request_start')).at(-1);
  const failed = (await conversation.until('session.status_rescheduled')).at(-1);
  expect((await conversation.retrieve()).status).toBe('rescheduling');
  await own.server.stop('SIGKILL');
  await own.server.start();

  await conversation.open({}, { headers: { 'Last-Event-ID': failed.id } });
  const [retried] = ofType(await conversation.until(), 'span.model_request_start');
  expect(Date.parse(retried.processed_at) - Date.parse(asked.processed_at)).toBeGreaterThan(3900);
});

test('an interrupt ends the wait for a retry', async () => {
  const conversation = await cuttle.converse(
    inOrder({ error: { status: 429, headers: { 'retry-after': '3000' } } }),
  );
  await conversation.send(message('Go.'));
  await conversation.until('session.thread_status_rescheduled');
  await conversation.send({ type: 'user.interrupt' });
  expect(typesOf(await conversation.until())).toEqual(['user.interrupt', ...CLOSE]);
  expect(saidIn(await conversation.turn('Again.'))).toEqual(['Done.']);
});

test('messages that were unread when the retries ran out wait for the next turn', async () => {
  let conversation;
  const steps = [() => conversation.send(message('Unread.')).then(() => ({ error: { status: 400 } }))];
  conversation = await cuttle.converse(() => steps.shift()?.() ?? { text: 'Done.' });
  await conversation.turn('Go.');
  await conversation.send({ type: 'system.message', content: text('Be brief.') });
  expect((await conversation.retrieve()).status).toBe('idle');
  expect(ofType(await conversation.turn('Again.'), 'user.message')).toMatchObject([
    message('Unread.'),
    message('Again.'),
  ]);
});

test('a turn that never stops calling tools is ended, and the next starts afresh', async () => {
  const conversation = await cuttle.converse(() => ({ calls: [bash('true')] }));
  for (const content of ['Go.', 'Go on.']) {
    const events = await conversation.turn(content);
    expect(ofType(events, 'agent.tool_result')).toHaveLength(4);
    expect(errorsIn(events)).toEqual(['tool_use_limit_reached_error exhausted']);
  }
});

test('a call that max_tokens cut off never runs, its whole sibling does, and the model is told', async () => {
  const conversation = await cuttle.converse(
    inOrder({ calls: [bash('echo whole'), bash('echo cut')], stopReason: 'max_tokens' }),
  );
  expect(ofType(await conversation.turn('Go.'), 'agent.tool_result')).toMatchObject([
    { content: text('whole') },
  ]);
  expect(conversation.requests()[1].messages[2].content[1].text).toMatch(/output limit.*bash.*did not run/);
});

test('a model that is cut off again and again is stopped', async () => {
  const conversation = await cuttle.converse(() => ({
    thinking: 'Hm.',
    calls: [bash('echo cut')],
    stopReason: 'max_tokens',
  }));
  expect(errorsIn(await conversation.turn('Go.'))).toEqual(['tool_use_limit_reached_error exhausted']);
  expect(conversation.requests()).toHaveLength(3);
});
