// Content that would fail every later request, were it sent as it is.

import { expect, test } from 'vitest';
import { ofType, text } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { image, pdf, png } from '../support/media.js';

const cuttle = useDeployment();
const tool = (name, schema = {}) => ({
  type: 'custom',
  name,
  description: 'A tool.',
  input_schema: { type: 'object', ...schema },
});
const errorsIn = (events) => ofType(events, 'session.error').map(({ error }) => error);

/** A provider that refuses, for reasons of its own, any request that holds `trace`. */
const refusing = (trace, message) => (request) =>
  JSON.stringify(request).includes(trace)
    ? { error: { status: 400, message } }
    : { thinking: 'Hm.', text: 'Fine.' };

test('media that only the provider can tell is bad is left out, and what it had accepted stays', async () => {
  const conversation = await cuttle.converse(refusing('gone.png', 'Unable to download the file.'));
  await conversation.turn([pdf()]);
  const events = await conversation.turn([
    ...text('See:'),
    { type: 'image', source: { type: 'url', url: 'https://example.com/gone.png' } },
  ]);
  expect(errorsIn(events)).toMatchObject([
    { type: 'media_rejected_error', event_id: events[2].id, content_index: 1 },
  ]);
  expect(events.at(-1).stop_reason.type).toBe('end_turn');

  await conversation.turn([image(png(1, 1))]);
  const shown = conversation
    .requests()
    .at(-1)
    .messages.filter(({ role }) => role === 'user');
  expect(shown.map(({ content }) => content.at(-1).type)).toEqual(['document', 'text', 'image']);
});

test.each([
  [403, 'organization_media_urls_disabled'],
  [400, 'organization_url_fetch_disabled'],
])('media by URL is left out where an organization allows none (%i %s)', async (status, error_code) => {
  const conversation = await cuttle.converse((request) =>
    JSON.stringify(request).includes('far.png')
      ? { error: { status, message: 'Turned off.', details: { error_code } } }
      : { text: 'Fine.' },
  );
  const events = await conversation.turn([
    { type: 'image', source: { type: 'url', url: 'https://example.com/far.png' } },
  ]);
  expect(errorsIn(events)).toMatchObject([{ type: 'media_rejected_error' }]);
  expect(errorsIn(await conversation.turn('And now?'))).toEqual([]);
});

test('a refusal that no trim can mend ends the turn', async () => {
  const conversation = await cuttle.converse(refusing('', 'Bad image, or thinking, in tools.99'));
  expect((await conversation.turn([pdf()])).at(-1).stop_reason.type).toBe('retries_exhausted');
  expect(conversation.requests().length).toBeLessThan(4);
});

test('a refusal for some other reason costs no media', async () => {
  const conversation = await cuttle.converse(
    refusing('Refuse this.', 'Not allowed immediately. See the documentation.'),
  );
  await conversation.turn([pdf(), ...text('Refuse this.')]);
  expect(conversation.requests()).toHaveLength(1);
});

test('thinking that the provider no longer takes is dropped', async () => {
  const conversation = await cuttle.converse(
    refusing('"signature"', 'Invalid `signature` in `thinking` block'),
  );
  await conversation.turn('One.');
  const events = await conversation.turn('Two.');
  expect(errorsIn(events)).toEqual([]);
  expect(ofType(events, 'agent.message')).toHaveLength(1);
});

test('when there is too much media the oldest goes first', async () => {
  const conversation = await cuttle.converse(() => ({ thinking: 'Hm.', text: 'Seen.' }));
  for (const width of [1, 2, 3]) await conversation.turn(Array(40).fill(image(png(width, 1))));
  const shown = conversation.requests()[2].messages.filter(({ role }) => role === 'user');
  expect(shown.map(({ content }) => ofType(content, 'image').length)).toEqual([0, 29, 40]);
});

test('only a tool whose schema is refused is left out, and both the client and the model are told', async () => {
  const tools = [tool('either', { oneOf: [] }), tool('good'), tool('disliked', { format: 'peculiar' })];
  const conversation = await cuttle.converse(
    refusing('peculiar', 'tools.1.custom.input_schema: JSON schema is invalid'),
    { tools },
  );
  const events = [...(await conversation.turn('One.')), ...(await conversation.turn('Two.'))];
  expect(errorsIn(events).map(({ message }) => message)).toEqual([
    expect.stringMatching(/either.*oneOf/),
    expect.stringContaining('disliked'),
  ]);
  const { tools: offered, system } = conversation.requests().at(-1);
  expect(offered.map(({ name }) => name)).toEqual(['good']);
  expect(system[0].text).toMatch(/either is not available.*disliked is not available/s);
});

test('huge results are capped, alone and together, and the model can read the rest', async () => {
  const conversation = await cuttle.converse(
    ({ messages }) => {
      if (messages.length === 1) return { calls: Array(5).fill({ name: 'dump' }) };
      const [, from, offset] =
        /from: (\d+), offset: (\d+)/.exec(messages.at(-1).content[0].content[0].text) ?? [];
      return messages.length < 6
        ? { calls: [{ name: 'get_events', input: { from: +from, offset: +offset } }] }
        : { text: 'Read.' };
    },
    { tools: [tool('dump')] },
  );
  const uses = ofType(await conversation.turn('Go.'), 'agent.custom_tool_use');
  const dumps = [`${'🦑'.repeat(70_000)}THE END`, 'short', ...Array(3).fill('x'.repeat(500_000))];
  await conversation.send(
    ...uses.map(({ id }, index) => ({
      type: 'user.custom_tool_result',
      custom_tool_use_id: id,
      content: text(dumps[index]),
    })),
  );
  const events = await conversation.until();

  const { messages } = conversation.requests().at(-1);
  const results = messages[2].content.map(({ content }) => content[0].text);
  expect(results.join('').length).toBeLessThan(301_000);
  expect(results[1]).toBe('short');
  const pages = [2, 4, 6].map((index) => messages[index].content[0].content[0].text).join('');
  expect([pages.match(/🦑/g).length, pages.includes('THE END')]).toEqual([70_000, true]);
  expect(ofType(events, 'agent.tool_use')).toEqual([]);
});
