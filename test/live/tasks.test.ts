// A few real tasks for a real model. This spends money, so it takes only the keys that it is pointed at.

import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { readConfig } from '../../src/config/config.js';
import { clientFor, MODEL, TOOLSET } from '../support/client.js';
import { Conversation, ofType, text } from '../support/conversation.js';

import { image, png } from '../support/media.js';
import { TestServer } from '../support/server.js';

const { CUTTLE_MODEL_API_KEY, CUTTLE_MODEL_BASE_URL, CUTTLE_LIVE_CONFIG } = process.env;
const { CUTTLE_LIVE_MODEL: model = MODEL } = process.env;

const { providers } = await readConfig(CUTTLE_LIVE_CONFIG);
const keys = Object.values(providers).flatMap(({ api_key_env: name }) =>
  name ? [[name, process.env[name]]] : [],
);
const server = new TestServer({
  env: {
    ...Object.fromEntries(keys),
    CUTTLE_MODEL_API_KEY,
    CUTTLE_MODEL_BASE_URL,
    CUTTLE_CONFIG: CUTTLE_LIVE_CONFIG && resolve(CUTTLE_LIVE_CONFIG),
  },
});
beforeAll(() => server.start());
afterAll(() => server.destroy());

async function converse(tools) {
  const client = clientFor(server.url);
  const agent = await client.beta.agents.create({ name: 'live', model, tools });
  const environment = await client.beta.environments.create({ name: 'live' });
  const { id } = await client.beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const conversation = await new Conversation(client, id).open();
  onTestFinished(() => conversation.close());
  return conversation;
}

function answerIn(events) {
  expect(ofType(events, 'session.error')).toEqual([]);
  return ofType(events, 'agent.message')
    .at(-1)
    .content.map((block) => block.text)
    .join('');
}

test('it writes a program, runs it, changes it in a second turn, and the prompt cache is read', async () => {
  const conversation = await converse([TOOLSET]);
  const first = await conversation.turn(
    'Write primes.js, which prints the 1000th prime. Run it, and give me the digits.',
  );
  expect(answerIn(first)).toMatch(/7,?919/);
  const second = await conversation.turn('Edit it to print the 2000th, and run it again.');
  expect(answerIn(second)).toMatch(/17,?389/);
  expect(ofType(second, 'agent.tool_result').length).toBeGreaterThan(0);
  expect((await conversation.retrieve()).usage.cache_read_input_tokens).toBeGreaterThan(0);
});

test("it uses a custom tool's result", async () => {
  const code = String(randomInt(100_000, 999_999));
  const tool = {
    type: 'custom',
    name: 'door_code',
    description: "Gives today's door code.",
    input_schema: { type: 'object' },
  };
  const conversation = await converse([tool]);
  const [use] = ofType(await conversation.turn("What is today's door code?"), 'agent.custom_tool_use');
  await conversation.send({
    type: 'user.custom_tool_result',
    custom_tool_use_id: use.id,
    content: text(code),
  });
  expect(answerIn(await conversation.until())).toContain(code);
});

test('it sees an image and a document', async () => {
  const notes = {
    type: 'document',
    source: { type: 'text', media_type: 'text/plain', data: 'The boat is called Sepia.' },
  };
  const conversation = await converse([]);
  const answer = answerIn(
    await conversation.turn([
      image(png(200, 200)),
      notes,
      ...text('What colour is the image, and what is the boat called?'),
    ]),
  );
  expect(answer).toMatch(/black/i);
  expect(answer).toContain('Sepia');
});
