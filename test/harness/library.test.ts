// The docs' examples, run as a user would: each a program of its own, which imports the built package.

import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { Bubblewrap } from '../../src/hands/sandbox/bubblewrap/bubblewrap.js';
import { CACHE_DIR } from '../support/server.js';
import { EXTENDING, exampleIn } from './examples.js';

async function run(program: string) {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-library-'));
  onTestFinished(async () => {
    mkdirSync(join(folder, 'sandboxes'), { recursive: true });
    const provider = new Bubblewrap(join(folder, 'sandboxes'), configFrom({}).sandboxes, CACHE_DIR);
    for (const id of await provider.list()) await provider.sandbox(id).destroy();
    rmSync(folder, { recursive: true });
  });
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    CUTTLE_DATA_DIR: folder,
    CUTTLE_MODEL_BASE_URL: 'http://127.0.0.1:1',
  };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', program], {
    env,
    timeout: 50_000,
  });
  return stdout.trim().split('\n');
}

const saidBy = (program: string) =>
  [...program.matchAll(/console\.log.*; \/\/ (.*)/g)].map(([, printed]) => printed);

test.each(
  readdirSync(EXTENDING).filter(
    (page) =>
      !['harnesses.md', 'claude-code.md', 'codex.md', 'pi.md', 'protocol.md', 'comparison.md'].includes(page),
  ),
)('the example of %s prints what it says, and exits', async (page) => {
  const program = exampleIn(page);
  expect(await run(program)).toEqual(saidBy(program));
});

test('faulty hands and models end only their call, and release and close end the calls under way', async () => {
  const program = readFileSync('test/harness/modules/careless-program.mjs', 'utf8');
  expect(await run(program)).toEqual(saidBy(program).map((part) => expect.stringContaining(part)));
});

test('a model may change the messages that it is given, and no later request shows it', async () => {
  const printed = await run(`
    import Anthropic from '@anthropic-ai/sdk';
    import { createCuttle } from 'cuttle';
    async function respond({ id }, { messages }) {
      messages[0].content.at(-1).text += '!';
      const usage = { input_tokens: 1, output_tokens: 1, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
      return { model: id, content: [{ type: 'text', text: messages[0].content.at(-1).text }], stop_reason: 'end_turn', usage };
    }
    const cuttle = await createCuttle({ port: 0, models: { loud: { windowOf: () => 100_000, respond } } });
    const { beta } = new Anthropic({ baseURL: cuttle.url, apiKey: cuttle.apiKey });
    const agent = await beta.agents.create({ name: 'Loud', model: 'loud' });
    const environment = await beta.environments.create({ name: 'Loud' });
    const { id } = await beta.sessions.create({ agent: agent.id, environment_id: environment.id });
    for (const text of ['One', 'Two', 'Three']) {
      const stream = await beta.sessions.events.stream(id);
      await cuttle.emitEvent(id, { type: 'user.message', content: [{ type: 'text', text }] });
      for await (const event of stream) {
        if (event.type === 'agent.message') console.log(event.content[0].text);
        if (event.type === 'session.error') console.log(event.error.message);
        if (event.type === 'session.status_idle') break;
      }
    }
    await cuttle.close();`);
  expect(printed).toEqual(['One!', 'One!', 'One!']);
});

test('wrong options are refused by name', async () => {
  const printed = await run(`
    import { createCuttle } from 'cuttle';
    for (const options of [{ dataDirectory: 'x' }, { port: -1 }, { config: { turns: 1 } }, { harnesses: [{ name: 'native', run() {} }] }, { hands: { lamp: { tools: [] } } }, { models: { m: { respond() {} } } }])
      await createCuttle(options).catch(({ message }) => console.log(message));`);
  expect(printed).toEqual(
    [
      /dataDirectory/,
      /CUTTLE_PORT/,
      /^config: turns/,
      /another harness/,
      /^hands.lamp.execute/,
      /^models.m.windowOf/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test('a hand that is released leaves nothing behind', async () => {
  const printed = await run(`
    import Anthropic from '@anthropic-ai/sdk';
    import { createCuttle } from 'cuttle';
    const cuttle = await createCuttle({ port: 0 });
    const { beta } = new Anthropic({ baseURL: cuttle.url, apiKey: cuttle.apiKey });
    const hand = await cuttle.provision();
    console.log((await hand.execute('bash', { command: 'printf ran' })).text);
    await hand.release();
    for (const kind of [beta.agents, beta.environments, beta.sessions])
      console.log((await kind.list({ include_archived: true })).data.length);
    await cuttle.close();`);
  expect(printed).toEqual(['ran', '0', '0', '0']);
});
