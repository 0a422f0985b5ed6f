import { expect, test } from 'vitest';
import { Conversation, ofType, text } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { image, pdf, png } from '../support/media.js';
import { exportOf, imported } from '../transfer/archives.js';
import { worker } from './worker.js';

const cuttle = useDeployment();
const ROOMY = { window: '200000' };
const shot = (width: number) => image(png(width, 1));
const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const shots = (from: number, to: number) =>
  range(from, to).map((width) => [...text(`Shot ${width}.`), shot(width)]);

/** The images of a request, each known by its width. */
const widthsIn = ({ messages }) =>
  ofType(
    messages.flatMap(({ content }) => content).flatMap((block) => block.content ?? block),
    'image',
  ).map(({ source }) => Buffer.from(source.data, 'base64').readUInt32BE(16));

test("past 20 images from tools the latest 5 stay, with a user's own, and a trimmed one can be fetched", async () => {
  const { conversation, work, records, recall, seen } = await worker(cuttle, ROOMY);
  await conversation.turn([shot(100)]);
  await work(shots(1, 20));
  expect([await records(), widthsIn(conversation.requests().at(-1))]).toEqual([[], [100, ...range(1, 20)]]);
  await work(shots(21, 22));
  expect([await records(), widthsIn(conversation.requests().at(-1))]).toEqual([
    ['images'],
    [100, ...range(17, 22)],
  ]);

  const [, from, to] = /Shot 1\..*?get_events with from: (\d+), to: (\d+)/.exec(seen());
  expect((await recall({ from: Number(from), to: Number(to) })).content[1]).toEqual(shot(1));
});

test('the images of one reply stay or go together', async () => {
  const { conversation, work } = await worker(cuttle, ROOMY);
  await work([range(1, 30).map(shot), ...shots(31, 34)]);
  expect(widthsIn(conversation.requests().at(-1))).toEqual(range(1, 34));
  await work(shots(35, 35));
  expect(widthsIn(conversation.requests().at(-1))).toEqual(range(31, 35));
});

test('with trim_results off, no image is trimmed', async () => {
  const { conversation, work } = await worker(cuttle, { ...ROOMY, trim_results: 'off' });
  await work([range(1, 20).map(shot), range(21, 25).map(shot)]);
  expect(widthsIn(conversation.requests().at(-1))).toEqual(range(1, 25));
});

test('the model, the log, the inspector, a fork and an import all have the bytes', async () => {
  const { conversation, work, log } = await worker(cuttle, ROOMY);
  const { data } = shot(2).source;
  const untidy = {
    type: 'image',
    source: { type: 'base64', media_type: 'image/gif', data: `data:image/gif;base64,${data}\n` },
  };
  await conversation.turn([pdf(), untidy]);
  await work([[shot(3)]]);
  const { messages } = conversation.requests().at(-1);
  expect(messages[0].content.slice(-2)).toEqual([pdf(), shot(2)]);
  expect(messages.at(-1).content[0].content).toEqual([shot(3)]);

  const events = await log();
  expect(ofType(events, 'user.message')[0].content).toEqual([pdf(), untidy]);
  const path = `/v1/sessions/${conversation.id}`;
  const start = ofType(events, 'span.model_request_start').at(-1);
  expect((await cuttle.client.get(`${path}/events/${start.id}/request`)).request.messages).toEqual(messages);

  const fork = await cuttle.client.post(`${path}/fork`, { body: {} });
  const copy = await imported(cuttle, await exportOf(cuttle, conversation.id));
  await cuttle.client.beta.sessions.delete(conversation.id);
  for (const { id } of [fork, copy]) {
    const later = await new Conversation(cuttle.client, id).open();
    await later.turn(`Again, ${id}.`);
    later.close();
    expect(JSON.stringify(cuttle.model.requests.at(-1))).toContain(`Again, ${id}.`);
    expect(widthsIn(cuttle.model.requests.at(-1))).toEqual([2, 3]);
  }
});
