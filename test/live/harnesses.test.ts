// Each harness on a real model behind a real llama-server. Their prompts are long, so each is run over one protocol.

import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { ofType } from '../support/conversation.js';
import { PI_ENV } from '../support/pi.js';
import { startLlama } from './llama-server.js';
import { BASH_ONLY, converse, cuttleOn, expectCleanEnd, expectUsage, textsIn } from './long-session.js';
import { PROTOCOLS } from './protocols.js';
import { startRelay } from './relay.js';

const EXAMPLES = {
  loop: { command: ['python3', resolve('examples/harnesses/loop.py')] },
  'openai-agents': { command: [process.execPath, resolve('examples/harnesses/openai-agents.mjs')] },
};
const BASH = { tool: 'bash', argument: 'command' };
const HARNESSES = [
  { harness: 'claude-code', over: 'chat-completions', shell: BASH },
  { harness: 'codex', over: 'messages', shell: { tool: 'exec_command', argument: 'cmd' } },
  { harness: 'pi', over: 'responses', shell: BASH },
  { harness: 'loop', over: 'responses', shell: BASH, toolset: BASH_ONLY },
  { harness: 'openai-agents', over: 'chat-completions', shell: BASH, toolset: BASH_ONLY },
];

/** All that SmolLM2 has. */
const FULL_WINDOW = 8192;
/** A request for a summary can fit in this, though no harness's prompt does. */
const TINY_WINDOW = 512;
const PROMPT = 'Run the command, and tell me what it says.';
const COMMAND = 'echo >> runs; echo It ran $(wc -l < runs) time';

describe.each(HARNESSES)('$harness over $over', ({ harness, over, shell, toolset = TOOLSET }) => {
  const protocol = PROTOCOLS.find(({ name }) => name === over);

  async function start(window: number) {
    const relay = await startRelay(await startLlama(window), protocol);
    const server = await cuttleOn(protocol.provider(relay.url), { harnesses: EXAMPLES }, PI_ENV);
    const agent = { metadata: { 'cuttle.harness': harness }, tools: [toolset] };
    return { relay, conversation: await converse(server, agent) };
  }

  test('the model runs a command once, answers from its result, and is counted as the server counts', async () => {
    const { relay, conversation } = await start(FULL_WINDOW);
    const { exchanges } = relay;
    relay.force(shell.tool, shell.argument, { const: COMMAND });
    const events = await conversation.turn(PROMPT);
    expectCleanEnd(events);
    expect(exchanges.map(({ status }) => status)).toEqual([200, 200]);
    expect(ofType(events, 'agent.tool_use')).toMatchObject([
      { name: 'bash', input: { command: expect.stringContaining(COMMAND) } },
    ]);
    expect(exchanges[1].prompt).toContain('It ran 1 time');
    expect(textsIn(events, 'agent.message')).toEqual([exchanges[1].generated]);
    await expectUsage(conversation, exchanges);
  });

  test('a window that is smaller than the prompt ends the turn with an error that says so', async () => {
    const { relay, conversation } = await start(TINY_WINDOW);
    const events = await conversation.turn(PROMPT);
    const message = expect.stringContaining(`${TINY_WINDOW} tokens`);
    expect(ofType(events, 'session.error')).toMatchObject([{ error: { message } }]);
    expect(relay.exchanges.length).toBeLessThan(10);
  });
});
