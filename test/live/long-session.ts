// A session that calls a tool and then outgrows its window. The live tests run it on llama-server, and the main suite
// on a recording of that run. Both hold Cuttle's log to llama-server's own account of each exchange.

import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { clientFor, TOOLSET } from '../support/client.js';
import { Conversation, ofType } from '../support/conversation.js';
import { TestServer } from '../support/server.js';

export const WINDOW = 2048;
/** The output of this is nowhere in its text. */
export const COMMAND = 'echo The answer is $((6 * 7))';

const COUNTS = ['input_tokens', 'cache_read_input_tokens', 'output_tokens'];
export const BASH_ONLY = {
  ...TOOLSET,
  default_config: { enabled: false },
  configs: [{ name: 'bash', enabled: true }],
};
const STORY = 'The boat left the harbour at dawn and came back with the evening tide. '.repeat(45);
/** Each digit is a token, which is several times what Cuttle guesses. So it sends this, and is refused. */
const DIGITS = '3141592653'.repeat(110);

export const recordingOf = (protocol) => join(import.meta.dirname, 'recordings', `${protocol.name}.json`);

/** A Cuttle that lasts for one test, and sends the model `local` to this provider. */
export function cuttleOn(provider: object, more = {}, env = {}) {
  const config = { providers: { llama: provider }, models: { local: { provider: 'llama' } }, ...more };
  const server = new TestServer({ config, env });
  onTestFinished(() => server.destroy());
  return server.start();
}

export async function converse(server: TestServer, fields: object = { tools: [BASH_ONLY] }) {
  const client = clientFor(server.url);
  const system = 'Answer in one short sentence.';
  const agent = await client.beta.agents.create({ name: 'live', model: 'local', system, ...fields });
  const environment = await client.beta.environments.create({ name: 'live' });
  const { id } = await client.beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const conversation = await new Conversation(client, id).open();
  onTestFinished(() => conversation.close());
  return conversation;
}

export const textsIn = (events, type: string) =>
  ofType(events, type).map(({ content }) => content.map(({ text }) => text).join(''));

export function expectCleanEnd(events) {
  expect(ofType(events, 'session.error')).toEqual([]);
  expect(events.at(-1).stop_reason).toEqual({ type: 'end_turn' });
}

/** The model's first response must be a call of `COMMAND`. `exchanges` grows as the model answers. */
export async function checkLongSession(server: TestServer, exchanges) {
  const conversation = await converse(server);

  const first = await conversation.turn('Run the command, and tell me the answer.');
  expectCleanEnd(first);
  expect(ofType(first, 'agent.tool_use')).toMatchObject([{ name: 'bash', input: { command: COMMAND } }]);
  expect(textsIn(first, 'agent.tool_result')).toEqual(['The answer is 42']);
  expect(textsIn(first, 'agent.message')).toEqual([exchanges[1].generated]);

  const second = await conversation.turn(`${STORY}When did the boat leave?`);
  expectCleanEnd(second);
  expect(textsIn(second, 'agent.message')).toEqual([exchanges[2].generated]);
  expect(ofType([...first, ...second], 'span.model_request_end')).toMatchObject(
    exchanges.map(({ usage }) => ({ model_usage: usage })),
  );

  const third = await conversation.turn(`${DIGITS}\nForget that number. What is the capital of France?`);
  expectCleanEnd(third);
  expect(exchanges[3]).toMatchObject({ status: 400, body: expect.stringContaining('exceed_context_size') });
  expect(ofType(third, 'agent.thread_context_compacted')).not.toEqual([]);
  expect(textsIn(third, 'agent.message')).toEqual([exchanges.at(-1).generated]);
  await expectUsage(conversation, exchanges);
}

export async function expectUsage(conversation: Conversation, exchanges) {
  const { usage } = await conversation.retrieve();
  for (const count of COUNTS)
    expect(usage[count], count).toBe(exchanges.reduce((sum, each) => sum + (each.usage?.[count] ?? 0), 0));
}
