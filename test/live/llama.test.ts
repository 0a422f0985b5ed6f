// Cuttle on a real model behind a real llama-server. These tests check the runtime, and ask nothing of the model's wit.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { historyWhenIdle } from '../cluster/nodes.js';
import { cli } from '../support/cli.js';
import { message, ofType } from '../support/conversation.js';
import { soleSandbox } from '../support/sandboxes.js';
import { API_KEY } from '../support/server.js';
import { MODEL_NAME, startLlama } from './llama-server.js';
import {
  COMMAND,
  checkLongSession,
  converse,
  cuttleOn,
  expectCleanEnd,
  recordingOf,
  textsIn,
  WINDOW,
} from './long-session.js';
import { PROTOCOLS } from './protocols.js';
import { startRelay } from './relay.js';

/** A digit is a token, so a command of this pattern takes the model at least this many. */
const SLOW_TOKENS = 900;
const SLOW_COMMAND = { pattern: `^echo [0-9]{${SLOW_TOKENS}}$` };
const HELD_COMMAND = 'echo >> runs; until [ -e go ]; do sleep 0.1; done; echo It ran $(wc -l < runs) time';

describe.each(PROTOCOLS)('over $name', (protocol) => {
  async function start(window = WINDOW) {
    const llama = await startLlama(window);
    const relay = await startRelay(llama, protocol);
    return { llama, relay, server: await cuttleOn(protocol.provider(relay.url)) };
  }

  test('a session calls a tool, reuses the prompt cache, survives an overflow, and counts as the server does', async () => {
    const { relay, server } = await start();
    const { exchanges, lookups } = relay;
    relay.force('bash', 'command', { const: COMMAND });
    await checkLongSession(server, exchanges);

    const [, afterCall, nextTurn] = exchanges;
    expect(afterCall.prompt).toContain('The answer is 42');
    expect(nextTurn.usage.cache_read_input_tokens).toBeGreaterThanOrEqual(
      afterCall.usage.input_tokens + afterCall.usage.cache_read_input_tokens,
    );
    const [summary, afterSummary] = exchanges.slice(-2);
    expect(summary.generated).toMatch(/\w/);
    expect(afterSummary.prompt).toContain(`<notes>\n${summary.generated.trim().slice(0, 20)}`);

    if (!process.env.CUTTLE_LIVE_RECORD) return;
    const recording = { model: MODEL_NAME, lookups, exchanges: exchanges.map(({ prompt, ...rest }) => rest) };
    writeFileSync(recordingOf(protocol), `${JSON.stringify(recording, null, 2)}\n`);
  });

  test('cuttle run reads a file in a sandbox, and prints the answer', async () => {
    const { relay, server } = await start(8192);
    const [file, fact] = [join(server.folder, 'door.txt'), 'The door code is 4711.'];
    writeFileSync(file, fact);
    relay.force('read', 'file_path', { const: '/mnt/session/uploads/door.txt' });

    const env = { CUTTLE_URL: server.url, CUTTLE_API_KEY: API_KEY, HOME: server.folder };
    const options = ['--model', 'local', '--file', file, '--output', join(server.folder, 'outputs')];
    const { stdout } = await cli(env, 'run', 'What is the door code?', ...options);
    expect(relay.exchanges[1].prompt).toContain(fact);
    expect(stdout).toMatch(/\w/);
    expect(stdout.trim()).toBe(relay.exchanges[1].generated.trim());
  });

  test('an interrupt stops the model in mid-response, and the session goes on', async () => {
    const { llama, relay, server } = await start();
    const conversation = await converse(server);
    relay.force('bash', 'command', SLOW_COMMAND);
    await conversation.send(message('Print a long number.'));
    await llama.generating();
    await conversation.send({ type: 'user.interrupt' });
    const interrupted = await conversation.until();
    expectCleanEnd(interrupted);
    expect(ofType(interrupted, 'agent.tool_use')).toEqual([]);
    await llama.idle();
    expect(await llama.predicted()).toBeLessThan(SLOW_TOKENS);

    const next = await conversation.turn('What is the capital of France?');
    expectCleanEnd(next);
    expect(textsIn(next, 'agent.message')).toEqual([relay.exchanges[0].generated]);
  });

  test('a turn survives kill -9 in mid-response and in mid-command, and the command runs once', async () => {
    const { llama, relay, server } = await start();
    const conversation = await converse(server);
    relay.force('bash', 'command', SLOW_COMMAND);
    await conversation.send(message('Run the command, and tell me what it says.'));
    conversation.close();
    await llama.generating();
    await server.stop('SIGKILL');

    relay.force('bash', 'command', { const: HELD_COMMAND });
    await server.start();
    const sandbox = await soleSandbox(server);
    await sandbox.made('runs');
    await server.stop('SIGKILL');
    await server.start();
    sandbox.touch('go');

    const history = await historyWhenIdle(conversation);
    expectCleanEnd(history);
    expect(textsIn(history, 'agent.tool_result')).toEqual(['It ran 1 time']);
    expect(relay.exchanges.at(-1).prompt).toContain('It ran 1 time');
    expect(textsIn(history, 'agent.message')).toEqual([relay.exchanges.at(-1).generated]);
  });
});
