import { expect, test } from 'vitest';
import { text } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { filler, WINDOW, worker } from './worker.js';

const cuttle = useDeployment({ contextWindow: WINDOW });

/** A session in which these results have long been summarised away. */
async function forgetful(...results) {
  const agent = await worker(cuttle);
  await agent.work(results);
  await agent.work(Array(16).fill('ok'), { reply: { text: filler(2000) } });
  const positions = (await agent.log({ types: 'user.custom_tool_result' })).map(({ position }) => position);
  return { ...agent, positions };
}

const positionsIn = (page: string) =>
  [...page.matchAll(/^\[(\d+)\] /gm)].map(([, position]) => Number(position));

test('get_events is offered once something has left the context, and not before', async () => {
  const { conversation } = await forgetful('The secret word.');
  const offers = conversation.requests().map(({ tools }) => tools.some(({ name }) => name === 'get_events'));
  const first = conversation
    .requests()
    .findIndex((request) => JSON.stringify(request).includes('out of your context'));
  expect(offers).toEqual(offers.map((_, index) => index >= first));
  expect(first).toBeGreaterThan(0);
});

test('a search finds words in any case, script and form, and takes nothing for a wildcard', async () => {
  const facts = [
    [`${filler(1500)}The Launch code is 4417Z.${filler(1500)}`, 'CODE launch', '4417Z'],
    ['数据库的密码是蓝色的鲸鱼。', '密码', '鲸鱼'],
    [`${'ｶﾞ'.repeat(600)}明日のｻｰﾊﾞｰ移行は大阪で。`, 'サーバー', '大阪'],
    ['Встреча в МОСКВЕ, у cafe\u0301.', 'москве CAFÉ', 'Встреча'],
    ['It is 100% "done"\tin C:\\a_b!', '100% "done" c:\\a_b!', 'It is'],
    ['a\0nul and half \ud83d a pair', 'nul half', 'a pair'],
  ];
  const { recall, positions, seen } = await forgetful(...facts.map(([result]) => result));
  expect(seen()).not.toContain('4417Z');
  for (const [index, [, query, answer]] of facts.entries()) {
    const { text } = await recall({ query });
    expect([positionsIn(text), text]).toEqual([[positions[index]], expect.stringContaining(answer)]);
  }
  for (const query of ['l%nch', 'la_nch', 'custom_tool_use_id'])
    expect((await recall({ query })).text).toBe('There is nothing there.');
});

test('many matches come in pages, forward or backward, with none missed', async () => {
  const { recall, positions } = await forgetful(...Array(30).fill(`A needle. ${filler(100)}`));
  for (const start of [{}, { to: -1 }]) {
    const found = [];
    for (let slice = start; slice; ) {
      const { text } = await recall({ query: 'needle', ...slice });
      found.push(...positionsIn(text));
      const [, name, position] = /For more, ask again with (\w+): (\d+)/.exec(text) ?? [];
      slice = name && { [name]: Number(position) };
    }
    expect(found.sort((a, b) => a - b)).toEqual(positions.slice(0, 30));
  }
});

test('a slice is read by position and type, and `to` alone rewinds to just before it', async () => {
  const { recall, positions } = await forgetful('one', 'two', 'three', 'four');
  const types = ['user.custom_tool_result'];
  expect((await recall({ from: positions[1], to: positions[3], types, query: null })).text).toBe(
    `[${positions[1]}] user.custom_tool_result\ntwo\n[${positions[2]}] user.custom_tool_result\nthree`,
  );
  expect((await recall({ to: positions[2] })).text).toMatch(/\ntwo\n\[\d+\] agent.custom_tool_use\ndump$/);
});

test('a long event is read whole, in pages that fit the window', async () => {
  const long = Array.from({ length: 1200 }, (_, index) => `${index}🦑`).join('');
  const { recall, positions } = await forgetful(long);
  const pages = [];
  for (let offset = 0; !Number.isNaN(offset); ) {
    const [, page, note] = (await recall({ from: positions[0], to: positions[0] + 1, offset })).text.split(
      '\n',
    );
    pages.push(page);
    offset = Number(/offset: (\d+)/.exec(note ?? '')?.[1]);
  }
  expect([pages.join(''), pages.length > 2]).toEqual([long, true]);
});

test('paging through the whole log comes to an end, and misses nothing', async () => {
  const results = Array.from({ length: 8 }, (_, index) => `Fact ${index}. ${'語'.repeat(700)}`);
  const { recall, positions } = await forgetful(...results);
  const pages = [];
  for (let slice = { from: 0 }; slice && pages.length < 80; ) {
    const { text } = await recall(slice);
    pages.push(text);
    const [, from, offset = 0] =
      /\[For more, ask again with from: (\d+)(?:, offset: (\d+))?\]$/.exec(text) ?? [];
    slice = from && { from: Number(from), offset: Number(offset) };
  }
  expect(pages.length).toBeLessThan(80);
  expect(positionsIn(pages.join('\n'))).toEqual(expect.arrayContaining(positions));
  expect(pages.join('').match(/語/g)).toHaveLength(8 * 700);
});

test('a page that was trimmed can be read again, as its note says', async () => {
  const { recall, positions, log } = await forgetful('The secret word.');
  await recall({ from: positions[0], to: positions[0] + 1 });
  const [{ position }] = await log({ types: 'harness.result' });
  expect((await recall({ from: position, to: position + 1 })).text).toContain('The secret word.');
});

test('an image that was dropped can be seen again', async () => {
  const picture = image(png(2, 2));
  const { recall, positions } = await forgetful([...text('A chart.'), picture]);
  expect((await recall({ query: 'chart' })).text).toContain('with image');
  expect((await recall({ from: positions[0], to: positions[0] + 1 })).content[1]).toEqual(picture);
});

test('bad input is an error that the model can read', async () => {
  const { recall } = await forgetful();
  for (const input of [{ from: 'start' }, { search: 'a word' }, { query: { toString: 1 } }]) {
    expect(await recall(input)).toMatchObject({
      is_error: true,
      text: expect.stringContaining(Object.keys(input)[0]),
    });
  }
});

test('clients read the same log, internal records included', async () => {
  const { log, conversation, positions } = await forgetful('数据库的密码');
  const whole = await log();
  expect(whole.map(({ position }) => position)).toEqual([...whole.keys()]);
  expect(whole.map(({ type }) => type)).toEqual(
    expect.arrayContaining(['model.response', 'context.compacted']),
  );
  expect(await log({ from: 3, to: 7 })).toEqual(whole.slice(3, 7));
  expect(await log({ from: -5, to: -2 })).toEqual(whole.slice(-5, -2));
  expect(await log({ from: 7, to: 3 })).toEqual([]);
  expect(await log({ query: '密码' })).toEqual([whole[positions[0]]]);

  const page = (query) => cuttle.client.get(`/v1/sessions/${conversation.id}/log`, { query });
  for (const order of ['asc', 'desc']) {
    const expected = (await log()).slice(-8, -1);
    const query = { from: -8, to: -1, limit: 4, order };
    const first = await page(query);
    await conversation.turn('The log grows meanwhile.');
    const second = await page({ ...query, page: first.next_page });
    expect([...first.data, ...second.data]).toEqual(order === 'asc' ? expected : expected.reverse());
    expect(second.next_page).toBeNull();
  }
  await expectRefusal(log({ from: '1.5' }), 400, 'from');
  await expectRefusal(log({ query: 'x'.repeat(501) }), 400, 'query');
});
