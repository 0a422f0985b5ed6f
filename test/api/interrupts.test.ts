import { expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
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
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();
const INTERRUPT = { type: 'user.interrupt' };
const INTERRUPTED = 'Tool execution was interrupted before completion. Please retry.';

test('an interrupt cuts a request short, publishes none of it, and overtakes a waiting message', async () => {
  const steps = [{ text: 'Half a', midStream: forever }, { text: 'Afresh.' }];
  const conversation = await cuttle.converse(() => steps.shift());
  await conversation.open({ event_deltas: ['agent.message'] });
  await conversation.send(message('One.'));
  await conversation.until('event_delta');
  await conversation.open();
  await conversation.send(message('Two.'));
  await conversation.send(INTERRUPT, message('Three.'));

  const stopped = await conversation.until();
  expect(typesOf(stopped)).toEqual(['span.model_request_end', 'user.interrupt', ...CLOSE]);
  expect(stopped.at(-1).stop_reason).toEqual({ type: 'end_turn' });
  const resumed = await conversation.until();
  expect(typesOf(resumed)).toEqual([
    ...OPEN,
    'user.message',
    'user.message',
    ...REQUEST('agent.message'),
    ...CLOSE,
  ]);
  expect(conversation.requests()[1].messages).toMatchObject([
    { content: [{ text: 'One.' }, { text: 'Two.' }, { text: 'Three.' }] },
  ]);
});

test('an interrupt closes every open call, and the model later sees each with its result', async () => {
  const conversation = await cuttle.converse([
    { calls: [bash('true')] },
    { calls: [bash('sleep 600'), bash('touch second')] },
    // A process that has been killed is listed until it is reaped.
    { calls: [bash('while pgrep sleep > /dev/null; do sleep 0.02; done; ls; pgrep sleep')] },
  ]);
  await conversation.send(message('Go.'));
  await conversation.until('agent.tool_result');
  await conversation.until('span.model_request_end');
  await conversation.send(INTERRUPT);

  const stopped = await conversation.until();
  expect(typesOf(stopped)).toEqual(['agent.tool_result', 'agent.tool_result', 'user.interrupt', ...CLOSE]);
  const closed = { is_error: true, content: [{ text: expect.stringContaining(INTERRUPTED) }] };
  expect(stopped.slice(0, 2)).toMatchObject([closed, closed]);
  expect(ofType(await conversation.turn('What is left?'), 'agent.tool_result')[0].content).toEqual(
    text('[exit code 1]'),
  );
});

test('an interrupt settles the calls that wait on the client, with no model request', async () => {
  const tools = [
    { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } },
    { type: 'custom', name: 'look', description: 'Looks.', input_schema: { type: 'object' } },
  ];
  const conversation = await cuttle.converse([{ calls: [bash('true'), { name: 'look' }] }], { tools });
  const [asked] = (await conversation.turn('Go.')).at(-1).stop_reason.event_ids;
  await conversation.send(INTERRUPT);

  const events = await conversation.until();
  expect(typesOf(events)).toEqual([
    'agent.tool_result',
    'user.custom_tool_result',
    'user.interrupt',
    ...CLOSE,
  ]);
  expect(events[1]).toMatchObject({ is_error: true, content: text(INTERRUPTED) });
  expect(events.at(-1).stop_reason).toEqual({ type: 'end_turn' });

  await conversation.send({ type: 'user.tool_confirmation', tool_use_id: asked, result: 'allow' });
  expect(conversation.requests()).toHaveLength(1);
  expect(typesOf(await conversation.turn('Never mind.'))).toEqual([
    ...OPEN,
    'user.message',
    ...REQUEST('agent.message'),
    ...CLOSE,
  ]);
});

test('an interrupt does nothing to an idle session, nor to its next turn', async () => {
  const conversation = await cuttle.converse();
  await conversation.send(INTERRUPT);
  const events = await conversation.turn('Hello.');
  expect(typesOf(events)).toEqual([
    'user.interrupt',
    ...OPEN,
    'user.message',
    ...REQUEST('agent.message'),
    ...CLOSE,
  ]);
  await expectRefusal(
    conversation.send({ ...INTERRUPT, session_thread_id: 'sthr_01other' }),
    400,
    /session_thread_id/,
  );
});
