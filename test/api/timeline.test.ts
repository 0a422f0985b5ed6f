import { expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { bash, message, text } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { ASK, delegate, doing, team } from '../support/team.js';

const cuttle = useDeployment({ config: { model: { first_retry_seconds: 0.02 } } });

const timelineOf = (id: string, from = 0) => cuttle.client.get(`/v1/sessions/${id}/timeline?from=${from}`);
const told = (items, lane: string) =>
  items
    .filter((item) => item.lane === lane)
    .map(({ kind, name, outcome }) =>
      [kind, kind !== 'model' && kind !== 'retry' && name, outcome].filter(Boolean).join(' '),
    );

test('a turn shows its requests, provisioning and calls, with no content and no takeover', async () => {
  const steps = [
    { error: { status: 429 } },
    { calls: [bash('echo secret-output'), bash('false'), { name: 'absent', input: {} }] },
    { text: 'secret-answer', usage: { cache_read_input_tokens: 900, cache_creation_input_tokens: 70 } },
  ];
  const conversation = await cuttle.converse(() => steps.shift());
  await conversation.turn('secret-question');
  const timeline = await timelineOf(conversation.id);
  const { lanes, spans, marks, requests } = timeline;
  const brain = lanes[0].id;

  expect(lanes).toMatchObject([
    { kind: 'brain', name: 'tester' },
    { id: 'hand:main', kind: 'hand', name: 'main' },
  ]);
  expect(told(spans, brain)).toEqual(['model error', 'retry', 'model', 'model', 'running']);
  expect(told(spans, 'hand:main')).toEqual([
    'provision bash',
    'tool bash',
    'checkpoint',
    'tool bash error',
    'checkpoint',
  ]);
  expect(told(marks, brain)).toEqual(['message', 'fault', 'not_run']);
  const [provision, first, checkpoint, second] = spans.filter(({ lane }) => lane === 'hand:main');
  expect(provision.start).toBeLessThan(provision.end);
  expect(provision.end).toBe(first.start);
  expect(checkpoint.start).toBeGreaterThanOrEqual(first.end - 1);
  expect(checkpoint.end).toBeLessThanOrEqual(second.start);
  expect(second.queued_ms).toBeGreaterThanOrEqual(first.end - provision.start - 5);
  expect(timeline).toMatchObject({ open: [], has_more: false });
  expect(JSON.stringify(timeline)).not.toContain('secret');

  const { usage } = await conversation.retrieve();
  const sum = (field: string) => requests.reduce((total, request) => total + request[field], 0);
  expect([sum('fresh'), sum('cache_read'), sum('output')]).toEqual([
    usage.input_tokens,
    usage.cache_read_input_tokens,
    usage.output_tokens,
  ]);
  expect(requests.at(-1)).toMatchObject({ cache_read: 900, cache_write: 70 });
  expect(sum('cost')).toBeGreaterThan(0);
});

test('what the client owes is open until it answers, and pages from any position add up to the whole', async () => {
  const asking = { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } };
  const conversation = await cuttle.converse([{ calls: [bash('true'), { name: 'ask', input: {} }] }], {
    tools: [asking, ASK],
  });
  const { id } = conversation;
  const [command, question] = (await conversation.turn('Go.')).at(-1).stop_reason.event_ids;
  const before = await timelineOf(id);
  expect(told(before.open, 'client')).toEqual(['approval bash', 'answer ask']);

  const fork = await cuttle.client.post(`/v1/sessions/${id}/fork`, { body: {} });
  await conversation.send(
    { type: 'user.tool_confirmation', tool_use_id: command, result: 'deny' },
    { type: 'user.custom_tool_result', custom_tool_use_id: question, content: text('Yes.') },
  );
  await conversation.until();
  const [after, whole] = [await timelineOf(id, before.to), await timelineOf(id)];
  expect(told(after.spans, 'client')).toEqual(['approval bash denied', 'answer ask']);
  for (const list of ['lanes', 'spans', 'marks', 'requests'])
    expect([...before[list], ...after[list]]).toEqual(whole[list]);
  for (let from = 1; from <= whole.to; from += 3) {
    const { spans } = await timelineOf(id, from);
    expect(spans).toEqual(whole.spans.slice(whole.spans.length - spans.length));
  }

  const forked = await timelineOf(fork.id);
  expect(forked.marks.map(({ kind }) => kind)).toEqual(['message', 'fork']);
  expect(forked.requests).toEqual(before.requests);

  await expectRefusal(timelineOf(id, whole.to + 1), 400, `from: The log has only ${whole.to} events`);
  await expectRefusal(timelineOf(id, -1), 400, 'from');
});

test('each thread is a brain of its own, and they share the lane of a hand', async () => {
  const helper = await cuttle.agent(doing(bash('true')), { name: 'helper' });
  const { conversation, plan } = await team(cuttle, [helper]);
  plan(delegate('helper'));
  await conversation.send(message('Go.'));
  await conversation.until();
  const { lanes, spans, open } = await timelineOf(conversation.id);
  expect(lanes).toMatchObject([{ name: 'tester' }, { name: 'helper', role: 'member' }, { kind: 'hand' }]);
  expect(spans.find(({ kind }) => kind === 'tool')).toMatchObject({ lane: 'hand:main', thread: lanes[1].id });
  expect(told(spans, lanes[1].id)).toEqual(['model', 'model', 'running']);
  expect(open).toEqual([]);
});
