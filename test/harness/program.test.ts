import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join, resolve } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { cli } from '../support/cli.js';
import { bash, Conversation, gate, message, ofType, text } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { procFile } from '../support/processes.js';
import { API_KEY, isRoot, MODEL_KEY, ON_HOST } from '../support/server.js';
import { ASK } from '../support/team.js';

const UNRULY = resolve('test/harness/modules/unruly.py');
const under = (harness: string, more = {}) => ({ metadata: { 'cuttle.harness': harness }, ...more });
const reportIn = (events) => JSON.parse(ofType(events, 'agent.message').at(-1).content[0].text);
const errorIn = (events) => ofType(events, 'session.error')[0]?.error;

function plant(folder: string, files: Record<string, string>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, { mode: 0o755 });
  }
}

const jailsOf = ({ process: { pid } }) =>
  procFile(pid, `task/${pid}/children`)
    .split(' ')
    .filter((child) => child && procFile(child, 'cmdline').includes('--hostname\0harness'));

describe('a harness that is a program', () => {
  const elsewhere = join(process.env.CUTTLE_TEST_SCRATCH, 'programs');
  const harnesses = {
    unruly: { command: ['python3', UNRULY], max_calls: 200, max_idle_requests: 5 },
    hasty: { command: ['python3', UNRULY], silence_seconds: 0.2 },
    absent: { command: ['no-such-interpreter'] },
    venv: { command: [join(elsewhere, '.venv/bin/python'), join(elsewhere, 'unruly.py')] },
    script: { command: [join(elsewhere, 'src/main.js')] },
  };
  const cuttle = useDeployment({ config: { harnesses } });

  beforeAll(() => {
    plant(elsewhere, {
      'package.json': '{"type": "module"}',
      'node_modules/word/index.js': 'module.exports = require("../.pnpm/word.js")',
      'node_modules/.pnpm/word.js': 'module.exports = "From a package."',
      'src/main.js': `#!/usr/bin/env node
        import word from 'word';
        const event = { type: 'agent.message', content: [{ type: 'text', text: JSON.stringify(word) }] };
        console.log(JSON.stringify({ method: 'emitEvent', params: { event } }));
        console.log(JSON.stringify({ id: 1, result: null }));`,
    });
    copyFileSync(UNRULY, join(elsewhere, 'unruly.py'));
    execFileSync('python3', ['-m', 'venv', '--without-pip', join(elsewhere, '.venv')]);
  });

  test('has the whole interface, and is told what was wrong with a call', async () => {
    const conversation = await cuttle.converse([], under('unruly'));
    const { run, context, again, last, found, ran, aside, errors } = reportIn(
      await conversation.turn('tour'),
    );
    expect(run).toMatchObject({
      version: 1,
      session: { id: conversation.id },
      model: { window: expect.any(Number) },
    });
    expect(run.hands.tools.map(({ name }) => name)).toContain('bash');
    expect(context.hands).toEqual(run.hands);
    expect(last).toEqual([again]);
    expect(found).toMatchObject({ events: [{ content: text('tour') }], more: false });
    expect([ran.text.trim(), ran.isError]).toEqual(['hi', false]);
    expect(aside.content).toMatchObject(text('Done.'));
    expect(errors.map(({ code, message }) => `${code} ${message}`)).toEqual(
      [
        /-32601 .*getEvents/,
        /-32602 to:/,
        /-32602 request.messages:/,
        /-32000 .*can emit only/,
        /-32000 .*other input/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test('pays once for what it asked at the model address, and leaves a log that another harness goes on from', async () => {
    const script = [
      { calls: [{ name: 'dice', input: {} }, bash('echo >> f; wc -l < f')] },
      { calls: [{ name: ASK.name, input: {} }] },
    ];
    const agent = await cuttle.agent([{ text: '' }, { text: '' }, { text: '' }, { text: 'Carried on.' }]);
    const conversation = await cuttle.converse(script, under('unruly', { tools: [...agent.tools, ASK] }));
    const [{ id }] = ofType(await conversation.turn('sdk'), 'agent.custom_tool_use');
    await expect.poll(() => jailsOf(cuttle.server)).toEqual([]);
    await conversation.send({
      type: 'user.custom_tool_result',
      custom_tool_use_id: id,
      content: text('yes'),
    });
    expect(errorIn(await conversation.until())).toBeUndefined();
    expect(conversation.requests()).toHaveLength(3);
    expect(ofType(await conversation.history(), 'agent.tool_use')).toHaveLength(1);

    const fork = await cuttle.client.post(`/v1/sessions/${conversation.id}/fork`, {
      body: { agent: agent.id },
    });
    const forked = await new Conversation(cuttle.client, fork.id).open();
    onTestFinished(() => forked.close());
    await forked.turn('And now?');
    expect(agent.requests()[0].messages[2].content[0]).toMatchObject({
      type: 'tool_result',
      content: text('Six.'),
    });
  });

  test('pays once for a request that it gives up on and tries again', async () => {
    const { open, opened } = gate();
    let count = 0;
    const conversation = await cuttle.converse(
      () => opened.then(() => ({ text: `${++count}` })),
      under('unruly'),
    );
    await conversation.send(message('impatient'));
    await conversation.until('agent.message');
    open();
    expect(reportIn(await conversation.until())).toEqual(['1', '1', '2']);
    expect(conversation.requests()).toHaveLength(2);
  });

  test('is stopped when it keeps asking the model, and no tool is called', async () => {
    const conversation = await cuttle.converse([], under('unruly'));
    expect(errorIn(await conversation.turn('ramble')).message).toMatch(/over 5 model.*max_idle_requests/);
    expect(conversation.requests()).toHaveLength(6);
  });

  test('can have the provider fetch only the URLs that the session was sent', async () => {
    const conversation = await cuttle.converse([], under('unruly'));
    const url = 'https://example.invalid/given.png';
    const events = await conversation.turn([
      ...text('urls'),
      { type: 'image', source: { type: 'url', url } },
    ]);
    expect(errorIn(events)).toBeUndefined();
    expect(conversation.requests().map((request) => JSON.stringify(request).match(/https:[^"]+/g))).toEqual([
      [url],
      [url],
      [url],
      null,
    ]);
    expect(reportIn(events)).toMatchObject({ code: -32_602, message: expect.stringContaining('no URL') });
  });

  test.each([
    ['crash', /unruly stopped. It ended with exit code 1 .*ZeroDivisionError/s],
    ['leave', /exit code 0 before it answered run/],
    ['refuse', /answered with an error: As told/],
    ['chat', /not a JSON-RPC message: "Hello there".*stderr/],
    ['stray', /It answered 7/],
    ['import', /harnesses.unruly.folders.*No module named/s],
    ['long', /a line of over 32 MB/],
    ['deep', /nest at most/],
    ['heavy', /at most 1,000,000 values/],
    ['calls', /over 200 calls.*max_calls/],
    ['deaf', /answers unread/],
    ['shout', /over 64 MB to its stderr/],
  ])('that is told "%s" ends its own turn with the cause', async (order, cause) => {
    const conversation = await cuttle.converse([], under('unruly'));
    expect(errorIn(await conversation.turn(order)).message).toMatch(cause);
    expect(jailsOf(cuttle.server)).toEqual([]);
  });

  test('is ended when it hangs, or is interrupted', async () => {
    const hasty = await cuttle.converse([], under('hasty'));
    expect(errorIn(await hasty.turn('hang')).message).toMatch(/did nothing for 0.2 seconds.*silence_seconds/);
    const conversation = await cuttle.converse([], under('unruly'));
    await conversation.send(message('hang'));
    await conversation.until('agent.message');
    expect(jailsOf(cuttle.server)).toHaveLength(1);
    await conversation.send({ type: 'user.interrupt' });
    expect(errorIn(await conversation.until())).toBeUndefined();
    await expect.poll(() => jailsOf(cuttle.server)).toEqual([]);
  });

  test("that dies of a model's error ends the turn with that error", async () => {
    const conversation = await cuttle.converse([{ error: { status: 400, message: 'No.' } }], under('unruly'));
    expect(errorIn(await conversation.turn('respond')).type).toBe('model_request_failed_error');
  });

  test('runs in a venv, and finds its interpreter and packages from a first line', async () => {
    const where = async (harness) =>
      reportIn(await (await cuttle.converse([], under(harness))).turn('where'));
    expect(await where('venv')).toBe(join(elsewhere, '.venv'));
    expect(await where('script')).toBe('From a package.');
  });

  test('is tried by the doctor', async () => {
    const config = join(elsewhere, 'cuttle.json');
    writeFileSync(
      config,
      JSON.stringify({ harnesses: { unruly: harnesses.unruly, absent: harnesses.absent } }),
    );
    const env = {
      ...ON_HOST,
      PATH: process.env.PATH,
      CUTTLE_CONFIG: config,
      CUTTLE_DATA_DIR: join(elsewhere, 'data'),
      CUTTLE_MODEL_BASE_URL: cuttle.model.url,
    };
    const { stdout } = await cli(env, 'doctor', '--json', '--model', 'scripted').catch((error) => error);
    expect(JSON.parse(stdout).filter(({ name }) => name === 'harness')).toMatchObject([
      { status: 'ok' },
      {
        status: 'failed',
        detail: expect.stringContaining('harnesses.absent.command: Cannot find no-such-interpreter'),
      },
    ]);
  });
});

describe.each(isRoot ? [false, true] : [false])(
  'beside its config file (as an ordinary user: %s)',
  (ordinaryUser) => {
    const config = {
      harnesses: { unruly: { command: ['python3', 'unruly.py'] } },
      jails: { memory_mb: 128, processes: 32 },
    };
    const cuttle = useDeployment({
      config,
      ordinaryUser,
      env: { GOOGLE_APPLICATION_CREDENTIALS: 'lib/account.json' },
    });
    beforeAll(() => copyFileSync(UNRULY, join(cuttle.server.folder, 'unruly.py')));

    test('a program sees its own files, and none that is secret', async () => {
      const { folder } = cuttle.server;
      const secrets = [
        '.env',
        '.ssh/id',
        'api-key',
        'cuttle.yaml~',
        'lib/prod.env.bak',
        'github-token.txt',
        'lib/deep/prod.env',
        'lib/tls.pem',
        'lib/account.json',
        'backup/cuttle.db',
        'backup/blobs/a',
        'data/canary',
      ];
      plant(folder, {
        ...Object.fromEntries(secrets.map((path) => [path, 'CANARY'])),
        'lib/helper.py': 'Its own.',
        ids: '',
      });
      const socket = createServer().listen(join(folder, 'lib/socket'));
      onTestFinished(() => void socket.close());
      await once(socket, 'listening');

      const { seen, environments, writable } = reportIn(
        await (await cuttle.converse([], under('unruly'))).turn('look'),
      );
      expect(seen).toEqual({ 'unruly.py': expect.any(String), 'lib/helper.py': 'Its own.', ids: '' });
      expect(environments.join()).not.toMatch(new RegExp(`CUTTLE_|${API_KEY}|${MODEL_KEY}`));
      expect(writable).toBe(false);
    });

    test.each([
      ['fork', /too many processes.*jails.processes/],
      ['allocate', /out of memory.*jails.memory_mb/],
    ])('one that is told "%s" is ended at its limit', async (order, cause) => {
      const conversation = await cuttle.converse([], under('unruly'));
      expect(errorIn(await conversation.turn(order)).message).toMatch(cause);
      expect(jailsOf(cuttle.server)).toEqual([]);
    });
  },
);
