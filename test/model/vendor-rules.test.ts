// A real server, in the situations where one vendor asks for what the others do not.

import { expect, test } from 'vitest';
import { bash, forever, gate, message, ofType, text } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { SIGNATURE } from './stand-ins/gemini-rules.js';
import { ENV, standInFor } from './stand-ins/index.js';

async function sessionAt(type: string, steps, provider = {}) {
  const standIn = await standInFor(type);
  standIn.steps.push(...steps);
  const config = {
    providers: { it: { ...standIn.provider, ...provider } },
    models: { mine: { provider: 'it', name: standIn.name } },
  };
  const cuttle = await ownDeployment({ config, env: ENV });
  return { cuttle, requests: standIn.requests, conversation: await cuttle.converse([], { model: 'mine' }) };
}

function expectAnswer(events) {
  expect(ofType(events, 'session.error')).toEqual([]);
  expect(ofType(events, 'agent.message').at(-1)).toMatchObject({ content: text('Done.') });
}

const TWO_STEPS = [
  { thinking: 'First.', calls: [bash('echo one'), bash('echo two')] },
  { thinking: 'Second.', text: 'Next.', calls: [bash('echo three')] },
];

test.each([
  ['GPT-6', 'openai-responses', {}],
  ['GPT-6, where the config names no protocol,', 'openai-responses', { api: undefined }],
  ['a deployment at Azure, whose URL has a version,', 'azure', {}],
  ['Grok', 'xai', {}],
])('%s uses tools, and is given back its reasoning with nothing stored', async (_, type, provider) => {
  const { conversation, requests } = await sessionAt(type, TWO_STEPS, provider);
  expectAnswer(await conversation.turn('Go.'));
  expect(requests.map(({ store }) => store)).toEqual([false, false, false]);
  const { input, tools } = requests.at(-1);
  const kinds = input.map(({ role, type, encrypted_content }) =>
    encrypted_content ? 'sealed' : (role ?? type),
  );
  expect(kinds.slice(kinds.indexOf('sealed')).join(' ')).toBe(
    'sealed function_call function_call function_call_output function_call_output ' +
      'sealed assistant function_call function_call_output',
  );
  // Unless it is told not to, OpenAI makes a schema strict, and so every optional parameter required.
  if (type !== 'xai') expect(new Set(tools.map(({ strict }) => strict))).toEqual(new Set([false]));
});

test.each(['google', 'gemini-as-openai'])(
  'Gemini 3 is given back the signature of each step: %s',
  async (type) => {
    const { conversation, requests } = await sessionAt(type, TWO_STEPS);
    expectAnswer(await conversation.turn('Go.'));
    expect(requests.map((request) => JSON.stringify(request).split(SIGNATURE).length - 1)).toEqual([0, 1, 2]);
  },
);

test.each(['deepseek', 'deepseek-as-openai'])(
  'DeepSeek goes on after a change of tools: %s',
  async (type) => {
    const { cuttle, conversation, requests } = await sessionAt(type, TWO_STEPS);
    expectAnswer(await conversation.turn('Go.'));
    const thoughts = requests.at(-1).messages.flatMap(({ reasoning_content }) => reasoning_content ?? []);
    expect(thoughts).toEqual(['First.', 'Second.']);

    const tools = [{ type: 'custom', name: 'ask', description: 'Asks.', input_schema: { type: 'object' } }];
    await cuttle.client.beta.sessions.update(conversation.id, { agent: { tools } });
    expectAnswer(await conversation.turn('Again.'));
    expect(requests.at(-1).tools).toMatchObject([{ function: { name: 'ask' } }]);
  },
);

test('DeepSeek, which cannot see, is asked again without the image', async () => {
  const { conversation } = await sessionAt('deepseek', []);
  const events = await conversation.turn([...text('See?'), image(png(2, 2))]);
  expect(ofType(events, 'agent.message')).toMatchObject([{ content: text('Done.') }]);
});

test.each(['mistral', 'mistral-as-openai'])('Mistral goes on after an interrupt: %s', async (type) => {
  const asked = gate();
  const held = () => {
    asked.open();
    return forever();
  };
  const { conversation, requests } = await sessionAt(type, [TWO_STEPS[0], { midStream: held }]);
  await conversation.send(message('Go.'));
  await asked.opened;
  await conversation.send({ type: 'user.interrupt' });
  await conversation.until();
  expectAnswer(await conversation.turn('Instead, stop.'));
  expect(JSON.stringify(requests.at(-1).messages)).toMatch(/"tool".*two.*Instead, stop\./);
});
