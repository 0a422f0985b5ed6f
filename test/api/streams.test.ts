import { accumulateManagedAgentsEvent } from '@anthropic-ai/sdk/lib/sessions/accumulate';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { expect, onTestFinished, test } from 'vitest';
import { all, Conversation, gate, message, OPEN, ofType, text, typesOf } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { delegate, team } from '../support/team.js';

const cuttle = useDeployment();

async function watch({ id }, event_deltas) {
  const watcher = await new Conversation(cuttle.client, id).open({ event_deltas });
  onTestFinished(() => watcher.close());
  return watcher;
}

test('previews carry the ids of their events, add up to the message, and are never stored', async () => {
  const conversation = await cuttle.converse([{ thinking: 'Hm.', text: ['Hel', 'lo ', '🦑'] }]);
  const watcher = await watch(conversation, ['agent.message', 'agent.thinking']);
  const plain = await conversation.turn('Hi.');
  const events = await watcher.until();

  expect(typesOf(events).slice(3, -3).join(' ')).toMatch(
    /^span.model_request_start event_start event_start (event_delta )+agent.thinking agent.message span.model_request_end$/,
  );
  expect(events.slice(4, 6).map(({ event }) => event)).toEqual(
    events.slice(-6, -4).map(({ type, id }) => ({ type, id })),
  );
  const previewed = events
    .slice(0, -6)
    .reduce((sum, event) => accumulateManagedAgentsEvent(sum, event), undefined);
  expect(previewed.content).toEqual(text('Hello 🦑'));
  expect(events.filter(({ id }) => id)).toEqual(plain);
  expect(await conversation.history()).toEqual(plain);
});

test('a burst of thousands of pieces is previewed whole, in fewer deltas', async () => {
  const pieces = Array.from({ length: 3000 }, (_, index) => `${index} `);
  const conversation = await cuttle.converse([{ text: pieces }]);
  const watcher = await watch(conversation, ['agent.message']);
  const deltas = (await watcher.turn('Count.')).filter(({ type }) => type === 'event_delta');
  expect(deltas.map(({ delta }) => delta.content.text).join('')).toBe(pieces.join(''));
  expect(deltas.length).toBeLessThan(pieces.length);
});

test('previews arrive while the model is still writing, and not on a stream opened midway', async () => {
  const { open, opened } = gate();
  const conversation = await cuttle.converse([{ text: ['One, ', 'two.'], midStream: () => opened }]);
  const early = await watch(conversation, ['agent.message']);
  await conversation.send(message('Count.'));
  expect((await early.until('event_delta')).at(-1).delta.content.text).toBe('One, ');
  const late = await watch(conversation, ['agent.message']);
  open();
  expect(typesOf(await early.until('agent.message'))).toEqual(['event_delta', 'agent.message']);
  expect(typesOf(await late.until('agent.message'))).toEqual(['agent.message']);
});

test('only the previews that were asked for are sent', async () => {
  const conversation = await cuttle.converse([{ thinking: 'Hm.', text: 'Yes.' }]);
  await conversation.open({ event_deltas: ['agent.thinking'] });
  const previews = (await conversation.turn('Hi.')).filter(({ id }) => !id);
  expect(previews).toMatchObject([{ event: { type: 'agent.thinking' } }]);
  await expectRefusal(watch(conversation, ['agent.tool_use']), 400, /^event_deltas/);
});

test('a stream replays nothing, and stays open across idles', async () => {
  const conversation = await cuttle.converse();
  await conversation.turn('One.');
  const watcher = await watch(conversation);
  const later = [...(await conversation.turn('Two.')), ...(await conversation.turn('Three.'))];
  expect([...(await watcher.until()), ...(await watcher.until())]).toEqual(later);
  expect(typesOf(later).slice(0, 2)).toEqual(OPEN);
});

test('the history pages, filters and runs both ways', async () => {
  const conversation = await cuttle.converse();
  const events = [...(await conversation.turn('One.')), ...(await conversation.turn('Two.'))];
  expect(await conversation.history({ limit: 4 })).toEqual(events);
  expect(await conversation.history({ limit: 4, order: 'desc' })).toEqual(events.toReversed());
  expect(await conversation.history({ limit: 1, types: ['agent.message'] })).toEqual(
    ofType(events, 'agent.message'),
  );
  const [from, to] = [events[3].processed_at, events[12].processed_at];
  expect(await conversation.history({ limit: 2, 'created_at[gt]': from, 'created_at[lte]': to })).toEqual(
    events.slice(4, 13),
  );
  expect(await conversation.history({ 'created_at[gte]': from, 'created_at[lt]': to })).toEqual(
    events.slice(3, 12),
  );
  expect(await conversation.history({ 'created_at[gte]': '2001-01-01T00:00:00+05:30' })).toEqual(events);
  expect(await conversation.history({ 'created_at[lt]': '9999-12-31T23:59:59-23:00' })).toEqual(events);
  await expectRefusal(conversation.history({ types: ['model.response'] }), 400, /^types/);
});

test('waiting messages are listed last, and taking them up between two pages skips no event', async () => {
  const { open, opened } = gate();
  const conversation = await cuttle.converse([{ text: 'One.', midStream: () => opened }]);
  await conversation.send(message('First.'));
  const logged = await conversation.until('span.model_request_start');
  const waiting = await conversation.send(message('a'), message('b'), message('c'));
  for (const limit of [1, 2, 5]) {
    expect(await conversation.history({ limit })).toEqual([...logged, ...waiting]);
    expect(await conversation.history({ limit, order: 'desc' })).toEqual([...logged, ...waiting].reverse());
  }

  const page = await cuttle.beta.sessions.events.list(conversation.id, { limit: logged.length + 1 });
  open();
  const later = await conversation.until();
  expect(await conversation.history({ page: page.next_page })).toEqual(later);
});

test("the log's stream has every record of every thread, once, and says whose each preview is", async () => {
  const helper = await cuttle.agent([{ text: 'Found.' }], { name: 'helper' });
  const { lead, session_id, threads } = await team(cuttle, [helper]);
  const log = `/v1/sessions/${session_id}/log`;
  await lead();
  const options = { query: { event_deltas: ['agent.message'] }, headers: { 'last-event-id': session_id } };
  const { body } = await cuttle.client.get(`${log}/stream`, options).asResponse();
  await lead(delegate('helper'));
  await cuttle.beta.sessions.archive(session_id);

  const frames = await all(
    body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()),
  );
  const items = frames.map(({ data }) => JSON.parse(data));
  const { data: records } = await cuttle.client.get(log);
  expect(items.filter((item) => 'position' in item)).toEqual(records);
  const [, child] = await threads();
  const own = records.filter(({ thread_id }) => thread_id === child.id);
  expect((await cuttle.client.get(`${log}?thread_id=${child.id}`)).data).toEqual(own);
  for (const { event, thread_id } of ofType(items, 'event_start'))
    expect(records.find(({ id }) => id === event.id).thread_id).toBe(thread_id);
  expect(ofType(items, 'event_start')).not.toEqual([]);
});
